"""A command's output files, which replace the earlier set whole or not at all.

The files are written to a hidden folder beside their places, and are moved in once all are there.
A record of checksums tells the files that a command wrote from those that a user made or edited.
"""

import hashlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.storage import bundle
from tg_textgraph.storage.files import check_writable, naming, write_text
from tg_textgraph.storage.migrate import OUTPUT_RECORD, current_version, migrate

RECORD = ".tg-textgraph.json"
_LOCK = ".tg-textgraph.lock"
# A set gets this name once it is written in full. The next command finishes a killed one's moves.
_READY = ".tg-textgraph.ready"
_EARLIER = ".earlier"

#: What each command writes to its folder. The first file is JSON, and shows whose the set is.
NAMES = {
    "train": (bundle.MANIFEST, "report.html"),
    "assign": (bundle.MANIFEST, "assignments.csv", "missing.csv", "taxonomy.html"),
    "taxonomy": ("taxonomy.json", "taxonomy.csv", "taxonomy.ttl", "taxonomy.html"),
    "compare": ("comparison.json", "comparison.tex"),
}
_KEYS = {
    bundle.MANIFEST: {"format", "format_version", "weights", "learner"},
    "taxonomy.json": {"format_version", "root"},
    "comparison.json": {"models", "reference", "seeds"},
}

#: By file name, the ``command`` that wrote it and its ``sha256``.
Record = dict[str, dict[str, str]]


class Outputs:
    """The files of one run. Making it checks the folder, so make it before the long work.

    In a ``with`` block, write to the paths that :attr:`folder` and :meth:`file` give. When the
    block ends without an error, those files take the place of the command's earlier ones.
    """

    def __init__(self, command: str, folder: StrPath | None) -> None:
        self._command = command
        self._place = None if folder is None else Path(folder).expanduser().resolve()
        self._drafts: dict[Path, Path] = {}
        self._named: set[Path] = set()
        self._kept: set[Path] = set()
        if self._place:
            check_folder(self._place, command)

    @property
    def folder(self) -> Path:
        """The folder to write to, in place of the command's own."""
        assert self._place is not None
        return self._draft(self._place)

    def file(self, path: StrPath) -> Path:
        """Return the path to write to in place of one that the user named, unless it is a pipe."""
        given = Path(path).expanduser()
        if _is_stream(given):
            return given
        target = given.resolve()
        self._named.add(target)
        return self._draft(target.parent) / target.name

    def keep_earlier(self, name: str) -> None:
        """Set the earlier file of this name aside, even if nobody has edited it."""
        assert self._place is not None
        self._kept.add(self._place / name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._commit()
        except OSError as failure:
            error = failure
        finally:
            for draft in self._drafts.values():
                shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise self._with_final_name(error) from None

    def _draft(self, place: Path) -> Path:
        if place not in self._drafts:
            with naming(place):
                place.mkdir(parents=True, exist_ok=True)
                self._drafts[place] = Path(tempfile.mkdtemp(".part", ".tg-textgraph.", place))
        return self._drafts[place]

    def _with_final_name(self, error: OSError) -> OSError:
        for place, draft in self._drafts.items():
            if error.filename and Path(error.filename).parent == draft:
                error.filename = str(place / Path(error.filename).name)
        return error

    def _commit(self) -> None:
        with ExitStack() as stack:
            for place, draft in sorted(self._drafts.items()):
                stack.enter_context(FileLock(place / _LOCK))
                _finish_interrupted(place)
                self._write_record(place, draft)
            for place, draft in self._drafts.items():
                draft.rename(place / _READY)
                stack.callback(shutil.rmtree, place / _READY, ignore_errors=True)
            _install(self._drafts, self._kept)

    def _write_record(self, place: Path, draft: Path) -> None:
        files = _read_record(place)
        if place == self._place:
            self._kept |= {place / name for name in NAMES[self._command] if name not in files}
            files = {name: file for name, file in files.items() if file["command"] != self._command}
        for path in draft.iterdir():
            # A file that the user named belongs to no set, so a later run never removes it.
            command = "" if place / path.name in self._named else self._command
            files[path.name] = {"command": command, "sha256": _checksum(path)}
        record = {"format_version": current_version(OUTPUT_RECORD), "files": files}
        write_text(draft / RECORD, json.dumps(record, indent=1, sort_keys=True))


def check_folder(folder: StrPath, command: str) -> None:
    """Refuse a folder in which one of the command's names is taken by someone else's file."""
    check_writable(folder)
    place = Path(folder).expanduser()
    if (place / _READY).exists():
        with FileLock(place / _LOCK):
            _finish_interrupted(place)
    record = _read_record(place)
    first = NAMES[command][0]
    # Releases before 0.3 kept no record, and neither does Python's save.
    is_unrecorded_set = first not in record and _KEYS[first] <= _json_object(place / first).keys()
    for name in NAMES[command]:
        path = place / name
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a file of that name would be written there.")
        if _has_content(path) and name not in record and not is_unrecorded_set:
            raise InputError(
                f"{path} was not written by this command, and would be replaced. Move it, or "
                "choose another folder."
            )
    if first == bundle.MANIFEST and (place / first).exists():
        other = "assign" if command == "train" else "train"
        if first in record:
            is_others = record[first]["command"] == other
        else:
            is_others = (place / NAMES[other][1]).exists()
        if is_others:
            raise InputError(f"{place} holds a model from {other}. Choose another folder.")


def _finish_interrupted(place: Path) -> None:
    if (place / _READY / RECORD).exists():
        _install([place], kept=())
    shutil.rmtree(place / _READY, ignore_errors=True)


def _install(places: Iterable[Path], kept: Collection[Path]) -> None:
    """Move the earlier files out, and then the new ones in. An error undoes every move."""
    leaving: list[tuple[Path, Path]] = []
    arriving: list[tuple[Path, Path]] = []
    for place in places:
        leaving += _leaving(place, kept)
        arriving += _arriving(place)
    done = []
    try:
        for source, target in [*leaving, *arriving]:
            done.append((source, target))
            with naming(target if (source, target) in arriving else source):
                _move(source, target)
    except BaseException:
        for source, target in reversed(done):
            if target.is_file() and not source.exists():
                _move(target, source)
        raise
    for source, target in leaving:
        if target.parent.name != _EARLIER and source.suffix != ".safetensors":
            message = f"The earlier {source.name} may hold your edits, so it is kept as {target}."
            warnings.warn(message, stacklevel=2)


def _leaving(place: Path, kept: Collection[Path]) -> list[tuple[Path, Path]]:
    """Return the moves that clear the way. A file is deleted only if its checksum is recorded."""
    ready = place / _READY
    earlier = _read_record(place)
    replaced = {path.name for path in ready.iterdir()} - {RECORD, _EARLIER}
    outdated = earlier.keys() - _read_record(ready).keys()
    targets: dict[str, Path] = {}
    for name in sorted(replaced | outdated | {p.name for p in kept if p.parent == place}):
        path = place / name
        if not path.is_file():
            continue
        is_unedited = name in earlier and earlier[name]["sha256"] == _checksum(path)
        if (is_unedited and path not in kept) or not _has_content(path):
            targets.setdefault(name, ready / _EARLIER / name)
        elif name == bundle.MANIFEST:
            folder = _free_name(place / "model")
            targets |= {part: folder / part for part in bundle.file_names(place)}
        else:
            targets.setdefault(name, _free_name(path))
    return [((place / name).resolve(), target) for name, target in targets.items()]


def _arriving(place: Path) -> list[tuple[Path, Path]]:
    """Return the moves that bring the new files in, ending with a manifest and then the record."""
    new = [path for path in (place / _READY).iterdir() if path.name != _EARLIER]
    new.sort(key=lambda path: (path.name == RECORD, path.name == bundle.MANIFEST, path.name))
    for path in new:
        if (place / path.name).is_file():
            shutil.copymode(place / path.name, path)
    return [(path, (place / path.name).resolve()) for path in new]


def _move(source: Path, target: Path) -> None:
    if _is_stream(target):
        target.write_bytes(source.read_bytes())
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-reviewed-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _read_record(folder: Path) -> Record:
    """Return the well-formed entries of a folder's record. A file without one is never deleted."""
    record = _json_object(folder / RECORD)
    if "format_version" in record:  # A record that is missing or damaged has no entries.
        record = migrate(OUTPUT_RECORD, record, folder / RECORD)
    files = record.get("files")
    if not isinstance(files, dict):
        return {}
    return {
        name: file
        for name, file in files.items()
        if name == Path(name).name and isinstance(file, dict) and {"command", "sha256"} <= set(file)
    }


def _json_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if path.is_file() and isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()
