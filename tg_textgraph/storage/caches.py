"""The folder of cached vectors and terms, which is private to its owner and bounded in size."""

import math
import os
import re
import shutil
import time
import warnings
from contextlib import suppress
from pathlib import Path

from tg_textgraph._errors import InputError
from tg_textgraph.storage.files import check_writable

_LIMIT_VARIABLE = "TG_TEXTGRAPH_CACHE_GIB"
_DEFAULT_GIB = 8
_LONGEST_UNUSED_SECONDS = 30 * 24 * 3600
# A folder that the user names may hold other files. Those are never changed or removed.
_ENTRY = re.compile(
    r"vectors-v\d+-[0-9a-f]{8}.*\.sqlite|(terms|statistics)-v\d+-[0-9a-f]{24}(-\d+)?"
)


def size_limit() -> int:
    """Return the number of bytes that the entries of one cache folder may take together."""
    given = os.environ.get(_LIMIT_VARIABLE) or _DEFAULT_GIB
    with suppress(ValueError):
        if 0 < float(given) < math.inf:
            return int(float(given) * 2**30)
    raise InputError(f"{_LIMIT_VARIABLE} must be a number of GiB, such as 20, not {given!r}.")


def open_folder(folder: Path) -> None:
    """Make a private folder if there is none, check that it can be written, and tidy it."""
    with suppress(OSError):  # The check reports it.
        folder.mkdir(0o700, parents=True, exist_ok=True)
    check_writable(folder)
    tidy(folder)


def mark_used(entry: Path) -> None:
    """Put an entry last in the order of removal."""
    with suppress(OSError):
        os.utime(entry)


def remove(entry: Path) -> None:
    """Delete an entry, if that is possible."""
    with suppress(OSError):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def tidy(folder: Path) -> None:
    """Make the entries private, and remove the expired ones and the oldest that pass the limit."""
    room = size_limit()
    entries = []
    for entry in folder.glob("*"):
        if _ENTRY.fullmatch(entry.name):
            with suppress(OSError):  # Another process has removed it, or another user owns it.
                files = list(entry.iterdir()) if entry.is_dir() else [entry]
                for path in {entry, *files}:
                    path.chmod(0o700 if path.is_dir() else 0o600)
                size = sum(file.stat().st_size for file in files)
                entries.append((entry.stat().st_mtime, size, entry))
    for used, size, entry in sorted(entries, reverse=True):
        if size > room or time.time() - used > _LONGEST_UNUSED_SECONDS:
            remove(entry)
        else:
            room -= size


def warn_of_unsaved(path: Path, error: Exception) -> None:
    """Say that work which only a rerun would use could not be kept."""
    cause = getattr(error, "strerror", None) or error
    warnings.warn(f"Cannot use {path} ({cause}). Going on without it.", stacklevel=3)
