"""The finished runs of a comparison, each in a file that is named after all that decided it."""

import inspect
import json
import pickle
import sys
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib

from tg_textgraph._files import StrPath
from tg_textgraph._version import __version__
from tg_textgraph.classify.options import resolve
from tg_textgraph.storage.caches import warn_of_unsaved
from tg_textgraph.storage.files import check_writable, write_text
from tg_textgraph.text.corpus import Corpus

FORMAT_VERSION = 1


class RunStore:
    """The folder in which a comparison keeps its runs. With no folder, nothing is kept."""

    def __init__(self, folder: StrPath | None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser() / "runs"
        if self.folder:
            check_writable(self.folder)

    def path(self, *inputs: Any) -> Path | None:
        """Return the file for the run of these inputs, or ``None`` if the run cannot be kept.

        Ask for all paths before the first run, so that a source file which is edited meanwhile
        does not name the results of the code that was loaded earlier.
        """
        if self.folder is None:
            return None
        try:
            return self.folder / f"run-v{FORMAT_VERSION}-{run_key(inputs)}.json"
        except (OSError, TypeError, ValueError, pickle.PicklingError) as error:
            # Code with no source, or a value that cannot be hashed, could change unnoticed.
            warn_of_unsaved(self.folder, error)
            return None

    def run(self, path: Path | None, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the result that is kept at ``path``, or else do the work and keep its result."""
        if path is None:
            return work()
        with suppress(FileNotFoundError, ValueError):
            return json.loads(path.read_bytes())
        text = json.dumps(work(), default=lambda value: value.tolist())
        try:
            write_text(path, text)
        except OSError as error:
            warn_of_unsaved(path, error)
        return json.loads(text)


def run_key(inputs: Any) -> str:
    """Return a hash that changes with the inputs, the user's code in them, and this package."""
    return joblib.hash([__version__, _hashable(inputs, ())])


def _hashable(value: Any, enclosing: tuple[int, ...]) -> Any:
    """Return the value with a description in place of each part that joblib would hash by name.

    Those parts are the user's functions and classes, and the files that an estimator names.
    ``enclosing`` has the ids of the values that hold this one, which ends any cycle.
    """
    if isinstance(value, str | int | float | None):
        return value
    if id(value) in enclosing:
        return enclosing.index(id(value))

    def each(*parts: Any) -> list[Any]:
        return [_hashable(part, (*enclosing, id(value))) for part in parts]

    if isinstance(value, list | tuple):
        return each(*value)
    if isinstance(value, Mapping):
        return sorted(each(*value.items()), key=repr)
    if isinstance(value, Set):
        return sorted(each(*value), key=repr)
    if isinstance(value, partial):
        return each(value.func, value.args, value.keywords)
    if inspect.ismodule(value):
        return value.__name__
    if inspect.ismethod(value):
        return each(value.__func__, value.__self__)
    if inspect.isfunction(value):
        return each(*_function_parts(value))
    if inspect.isclass(value):
        name = f"{value.__module__}.{value.__qualname__}"
        if _is_library(value):
            return name
        own = {key: part for key, part in vars(value).items() if _is_setting_or_method(key, part)}
        return each(name, value.__bases__, own)
    if hasattr(value, "fingerprint"):  # It is an encoder.
        return each(value.fingerprint)
    if hasattr(value, "get_params"):
        return each(type(value), _parameters(value))
    is_record = isinstance(value, Corpus) or is_dataclass(value) or not _is_library(type(value))
    if is_record and hasattr(value, "__dict__"):
        return each(type(value), vars(value))
    return value


def _function_parts(function: FunctionType) -> list[Any]:
    """Return a function's name and the values that it reads, and the source of a user's own."""
    used = inspect.getclosurevars(function)
    name = f"{function.__module__}.{function.__qualname__}"
    parts: list[Any] = [name, function.__defaults__, function.__kwdefaults__, used.nonlocals]
    if _is_library(function):
        return parts
    lines, _ = inspect.findsource(function)  # These are the lines of its whole file.
    # The positions tell two lambdas on one line apart.
    return [*parts, "".join(lines), str(list(function.__code__.co_positions())), used.globals]


def _parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's parameters, with the factory and the encoder's files that they name."""
    found = {k: v for k, v in estimator.get_params(deep=False).items() if k != "progress"}
    model = found.get("model")
    if isinstance(model, str) and ":" in model:
        found["model"] = resolve(model)
    encoder = found.get("encoder")
    if isinstance(encoder, str | Path) and Path(encoder).exists():
        files = [Path(encoder), *sorted(Path(encoder).glob("*"))]
        found["encoder"] = [(str(file), file.stat().st_mtime_ns) for file in files]
    return found


def _is_setting_or_method(name: str, value: Any) -> bool:
    """Return whether an attribute of a class is a plain value or a method that was written out."""
    if inspect.isfunction(value):  # A dataclass's generated methods have no source.
        return inspect.unwrap(value).__code__.co_filename != "<string>"
    return not name.startswith("__") and isinstance(value, str | int | float | list | tuple | dict)


def _is_library(code: Any) -> bool:
    """Return whether a function or a class belongs to Python or to an installed package."""
    module = code.__module__ or ""
    if module.partition(".")[0] in {"tg_textgraph", *sys.stdlib_module_names} - {"__main__"}:
        return True
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return bool({"site-packages", "dist-packages"} & set(file.parts))
