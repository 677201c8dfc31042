"""Writing files so that a reader sees the old content or the new, never a part."""

import csv
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tg_textgraph._errors import InputError

StrPath = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_writable(folder: StrPath) -> None:
    """Make the folder and try it, so that long work does not end with nowhere to go."""
    try:
        (place := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block ends without an error."""
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(path: StrPath, rows: Iterable[Iterable[object]]) -> None:
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, rows)


def write_rows(file: IO[str], rows: Iterable[Iterable[object]]) -> None:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: str) -> str:
        return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

    csv.writer(file).writerows([inert(str(cell)) for cell in row] for row in rows)
