"""Writing files so that a reader sees the old content or the new, never a part."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath, write_records, write_rows

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.EACCES)


def check_writable(folder: StrPath) -> None:
    """Make the folder and try it, so that long work does not end with nowhere to go."""
    try:
        place = Path(folder).expanduser()
        place.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make a disk's error inside the block name this path, if it names no file or a scratch one."""
    try:
        yield
    except OSError as error:
        is_unnamed = error.filename is None or str(error.filename).endswith(".part")
        if error.errno in _DISK_ERRORS and is_unnamed:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block ends without an error.

    A link's target is replaced, and not the link. A pipe or a device is written to as it is.
    """
    if (given := Path(path).expanduser()).exists() and not given.is_file():
        with naming(given), tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder, given.name))
            given.write_bytes(scratch.read_bytes())
        return
    target = Path(os.path.realpath(given))
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with naming(given):
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    """Write a UTF-8 file atomically, with its line ends as they are."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_table(path: StrPath, records: Iterable[Mapping[str, Any]], header: Sequence[str]) -> None:
    """Write records as JSON Lines if the name ends in ``.jsonl`` or ``.ndjson``, or else as CSV."""
    exact = Path(path).suffix.lower() in (".jsonl", ".ndjson")
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_records(file, records, header, exact)


def write_csv(path: StrPath, rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file atomically, with no cell that a spreadsheet would run as a formula."""
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, rows)
