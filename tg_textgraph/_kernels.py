"""Compiling numeric kernels and running them on threads.

Kernels are serial and release the GIL. numba's own parallel mode would reset torch's
thread count, and its OpenMP layer is unsafe after a fork.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
import torch
from numba.core.caching import FunctionCache

Result = TypeVar("Result")

# The rough number of multiply-adds above which another thread is worth starting.
_WORK_PER_THREAD = 2_000_000
# After each operation, torch's OpenMP threads spin for some milliseconds and would take the cores
# from a separate thread pool. So if torch has loaded GNU OpenMP, the kernels run on its threads. A
# forked process no longer has those threads, and uses a pool.
_OPENMP = getattr(ctypes.CDLL(None), "GOMP_parallel", None) if sys.platform == "linux" else None
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_PROCESS = os.getpid()


class _OptionalCache(FunctionCache):
    """numba's cache of machine code, changed so that a failure to write it is ignored."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Return the function as a numba kernel, compiled at its first call and cached if possible."""
    options |= {"nogil": True, "error_model": "numpy"}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found no writable cache folder.
        compiled._cache = _OptionalCache(function)  # noqa: SLF001
    return compiled


def simd_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a :func:`kernel` whose sums may be reordered to use vector instructions.

    The last bits of its results can therefore differ between processors.
    """
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def map_ranges(
    task: Callable[[int, int], Result], cumulative_work: np.ndarray, ranges_per_thread: int = 4
) -> list[Result]:
    """Return the results of ``task(start, stop)``, run in parallel on ranges of equal work.

    ``cumulative_work[i]`` is the work of all items before item ``i``, so it has one entry
    more than there are items. The results come back in the order of the ranges.
    """
    items = len(cumulative_work) - 1
    work = int(cumulative_work[-1])
    threads = min(torch.get_num_threads(), work // _WORK_PER_THREAD)
    if threads <= 1:
        return [task(0, items)]
    marks = np.linspace(0, work, threads * ranges_per_thread + 1)[1:-1]
    bounds = sorted({0, *np.searchsorted(cumulative_work, marks).tolist(), items})
    spans = list(pairwise(bounds))
    results: list[Any] = [None] * len(spans)
    numbers = iter(range(len(spans)))
    errors = []

    def work_off(_: object) -> None:
        try:
            for number in numbers:
                results[number] = task(*spans[number])
        except BaseException as error:  # An exception cannot pass through the C library's call.
            errors.append(error)

    if _OPENMP and os.getpid() == _PROCESS and os.environ.get("TG_TEXTGRAPH_OPENMP") != "0":
        _OPENMP(_CALLBACK(work_off), None, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            pool.map(work_off, range(threads))
    if errors:
        raise errors[0]
    return results
