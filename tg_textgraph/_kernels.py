"""Compiling numeric kernels and running them on threads.

Kernels are serial and release the GIL. numba's own parallel mode would reset torch's
thread count, and its OpenMP layer is unsafe in a forked data-loader worker.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
import torch

Result = TypeVar("Result")

# Multiply-adds, roughly, that repay the cost of starting a thread.
_WORK_PER_THREAD = 2_000_000


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile at the first call, and keep the machine code on disk where that is possible."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no writable cache folder
        return numba.njit(**options)(function)


def simd_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered for vector units, so last bits vary by processor."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def map_ranges(
    task: Callable[[int, int], Result], cumulative_work: np.ndarray, ranges_per_thread: int = 2
) -> list[Result]:
    """Call ``task(start, stop)`` on ranges of items that take equal work, on torch's threads.

    ``cumulative_work[i]`` is the work of all items before item ``i``, so it has one entry
    more than there are items. The results come back in the order of the ranges.
    """
    items, work = len(cumulative_work) - 1, int(cumulative_work[-1])
    threads = min(torch.get_num_threads(), work // _WORK_PER_THREAD)
    if threads <= 1:
        return [task(0, items)]
    marks = np.linspace(0, work, threads * ranges_per_thread + 1)[1:-1]
    bounds = sorted({0, *np.searchsorted(cumulative_work, marks).tolist(), items})
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda span: task(*span), pairwise(bounds)))
