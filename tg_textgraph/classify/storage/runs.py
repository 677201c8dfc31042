"""The finished runs of a comparison, each in a file named after all that decided it."""

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tg_textgraph import __version__
from tg_textgraph._files import StrPath
from tg_textgraph.classify.models import resolve
from tg_textgraph.storage.caches import warn_of_unsaved
from tg_textgraph.storage.files import check_writable, write_text

FORMAT_VERSION = 1


class RunStore:
    """With no folder, nothing is kept."""

    def __init__(self, folder: StrPath | None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser() / "runs"
        if self.folder:
            check_writable(self.folder)

    def run(self, work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
        if self.folder is None:
            return work(*arguments)
        digest = hashlib.sha256(json.dumps([__version__, _described(arguments)]).encode())
        path = self.folder / f"run-v{FORMAT_VERSION}-{digest.hexdigest()[:32]}.json"
        with suppress(FileNotFoundError, ValueError):
            return json.loads(path.read_bytes())
        text = json.dumps(work(*arguments), default=lambda value: value.tolist())
        try:
            write_text(path, text)
        except OSError as error:
            warn_of_unsaved(path, error)
        return json.loads(text)


def _described(value: Any, depth: int = 14) -> Any:
    """A form that is the same in every process.

    For code, it has the file, the bytecode, and
    the values and the other code of that file that the bytecode names.
    """

    def each(items: Any) -> list[Any]:
        return [_described(item, depth - 1) for item in items]

    if isinstance(value, str | int | float | None):
        return value
    if not depth:
        return type(value).__name__
    if hasattr(value, "fingerprint"):  # An encoder.
        return each([value.fingerprint])
    if isinstance(value, list | tuple):
        return each(value)
    if isinstance(value, Mapping | Set):
        return sorted(each(value.items() if isinstance(value, Mapping) else value), key=repr)
    if isinstance(value, partial):
        return each([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return each([value.__func__, value.__self__])
    if inspect.iscode(value):
        return [value.co_code.hex(), *each([value.co_consts, value.co_names])]
    if inspect.isclass(value):
        methods = [method for method in vars(value).values() if inspect.isfunction(method)]
        is_library = "site-packages" in str(getattr(inspect.getmodule(value), "__file__", ""))
        return [value.__qualname__, _source(value), *each([] if is_library else methods)]
    if inspect.isfunction(value):
        used = inspect.getclosurevars(value)
        named = {
            name: item
            for name, item in (dict(used.globals) | dict(used.nonlocals)).items()
            if name != "__class__"
            and not inspect.ismodule(item)
            and item is not value
            and (
                name in used.nonlocals
                or getattr(item, "__module__", value.__module__) == value.__module__
            )
        }
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, named]
        return [value.__qualname__, _source(value), *each(parts)]
    if hasattr(value, "get_params"):
        options = {k: v for k, v in value.get_params(deep=False).items() if k != "progress"}
        if isinstance(options.get("model"), str) and ":" in options["model"]:
            options["model"] = resolve(options["model"])
        if isinstance(encoder := options.get("encoder"), str | Path) and Path(encoder).exists():
            files = [Path(encoder), *sorted(Path(encoder).glob("*"))]
            options["encoder"] = [(str(file), file.stat().st_mtime_ns) for file in files]
        return each(
            [
                type(value).__qualname__
                if "tg_textgraph" in type(value).__module__
                else type(value),
                options,
            ]
        )
    if sparse.issparse(value):
        return each([value.tocoo().data, *value.tocoo().coords])
    if hasattr(value, "__array__"):
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    return each([type(value).__name__, getattr(value, "__dict__", None) or repr(value)])


def _source(code: Any) -> str:
    """A hash of its own text, and of the file around it if there is one."""
    digest = hashlib.sha256()
    for part in (code, inspect.getmodule(code) or code):
        with suppress(OSError, TypeError):
            digest.update(inspect.getsource(part).encode())
    return digest.hexdigest()
