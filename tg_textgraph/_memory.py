"""Checks that refuse work before it starts if it cannot fit in memory."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

from tg_textgraph._errors import InputError

_OVERRIDE = "TG_TEXTGRAPH_MEMORY_GIB"
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Return how many more bytes this process can allocate, within a container's limit too."""
    if given := os.environ.get(_OVERRIDE):
        with suppress(ValueError):
            if 0 < float(given) < math.inf:
                return int(float(given) * 2**30)
        raise InputError(f"{_OVERRIDE} must be a number of GiB, such as 12, not {given!r}.")
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            room.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - used.vms)
    return max(min(room), 0)


def check_memory(needed: float, work: str, remedies: str) -> None:
    if needed > (available := available_memory()):
        raise InputError(
            f"{work} needs about {needed / 2**30:.1f} GiB of memory, and "
            f"{available / 2**30:.1f} GiB is free. {remedies} If more is free than "
            f"the system says, set {_OVERRIDE}."
        )
