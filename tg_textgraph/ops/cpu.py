"""The sparse-dense product on CPUs.

A plain CSR loop waits for memory: each entry fetches a row of ``x`` from anywhere. Here
``x`` is cut into *panels* narrow enough for a row's sum to stay in vector registers, and
the matrix into *tiles* of columns few enough for their part of a panel to stay in cache.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from tg_textgraph._kernels import kernel, map_ranges, simd_kernel
from tg_textgraph.ops.registers import AHEAD, VECTOR_BYTES, add_rows

_HOST = torch.cpu.get_capabilities()
# A panel's vectors and a weight must fit in the registers.
_PANEL_VECTORS = 14 if _HOST.get("avx512_f") else 7
# A tile's part of a panel takes half of a core's second-level cache. The size is capped, because
# some chips report a cache that several cores share.
_CACHE_BYTES = min(_HOST.get("l2_cache_size") or 2**20, 2**21)
_TILE_COLUMNS = _CACHE_BYTES // (2 * _PANEL_VECTORS * VECTOR_BYTES)
_TILE_ROWS = 4096
# A row is loaded and stored once per tile, so tiles are made wide enough to hold about this many
# entries of each row.
_ENTRIES_PER_TILE_ROW = 12
# Narrow input, such as class scores, is multiplied faster in wider tiles. Those need a second copy
# of the graph, so large graphs do not get them.
_NARROW_BYTES = 2 * VECTOR_BYTES
_MOST_ENTRIES_TO_COPY = 2**23
_ARRANGED_AT_ONCE = 256
# Entries whose row of x is zero are sieved out, some rows at a time, if enough rows of x are zero.
_SIEVED_ROWS = 32
_MOST_LIVE_TO_SIEVE = 0.7
# The C library reuses freed memory up to this size, and asks the system for new pages above it.
_LARGE_BYTES = 2**25


def tiling(x: Tensor, entries: int) -> dict[str, int]:
    """Return the keyword arguments of the :class:`Pattern` that multiplies ``x`` fastest."""
    narrow = x.size(-1) * x.element_size() <= _NARROW_BYTES and entries <= _MOST_ENTRIES_TO_COPY
    return {"tile_columns": 2 * _CACHE_BYTES // _NARROW_BYTES} if narrow else {}


class Pattern:
    """The positions of a sparse matrix's entries, sorted by tile and then by row.

    Every row is summed in one fixed order, so results do not depend on the thread count.
    """

    def __init__(
        self,
        rows: Tensor,
        columns: Tensor,
        shape: tuple[int, int],
        tile_columns: int = _TILE_COLUMNS,
    ) -> None:
        self.shape = shape
        most_tiles = max(1, len(rows) // (_ENTRIES_PER_TILE_ROW * max(shape[0], 1)))
        self.tile_columns = max(tile_columns, -(-shape[1] // most_tiles))
        self.offsets, self.columns, order = _sort_into_tiles(
            rows.contiguous().numpy(), columns.contiguous().numpy(), *shape, self.tile_columns
        )
        self.order = torch.from_numpy(order)
        row_entries = np.diff(self.offsets).sum(axis=0)
        self.work = np.concatenate([[0], np.cumsum(row_entries + _ENTRIES_PER_TILE_ROW)])

    def arrange(self, values: Tensor) -> Tensor:
        """Return the entries' values, reordered as :meth:`multiply` expects them."""
        return values.index_select(0, self.order)

    def arrange_heads(self, values: Tensor) -> Tensor:
        """Return :meth:`arrange` of each column of ``values``, as ``[heads, entries]``."""
        out = large_empty(values, values.size(1), len(values))
        arrays = values.detach().contiguous().numpy(), self.order.numpy(), out.numpy()
        map_entries(partial(_arrange_heads, *arrays), len(values), 8 * values.size(1))
        return out

    def multiply(
        self,
        values: Tensor,
        diagonal: Tensor | None,
        x: Tensor,
        before: Tensor | None = None,
        after: Tensor | None = None,
    ) -> Tensor:
        """Return ``after * ((A + diagonal) @ (before * x))``, skipping rows of zeros."""
        if x.dtype != values.dtype:
            return self.multiply(values, diagonal, x.to(values.dtype), before, after).to(x.dtype)
        out = large_empty(x, self.shape[0], x.size(1))
        lanes = VECTOR_BYTES // x.element_size()
        tensors = x.contiguous(), out, values, diagonal, before, after
        source, target, weights, loops, right, left = (
            (x.new_empty(0) if tensor is None else tensor).numpy() for tensor in tensors
        )
        total = -(-x.size(1) // lanes)
        # Wide rows are padded to whole cache lines, and narrow ones only to half a line.
        half = lanes // 2
        padded = total * lanes if total > 2 else -(-x.size(1) // half) * half
        space = large_empty(x, len(x) * min(total, _PANEL_VECTORS) * lanes).numpy()
        live = np.empty(len(x), bool)

        def multiply_panel(first: int, width: int) -> None:
            panel = space[: len(x) * width].reshape(len(x), width)
            pack = partial(_pack, source, first, right, panel, live)
            map_ranges(pack, np.arange(len(x) + 1) * 8 * width)
            matrix = self.offsets, self.columns, weights, self.tile_columns
            sum_rows = partial(_sum_rows, *matrix, panel, live)

            def multiply_rows(start: int, stop: int) -> None:
                scratch = x.new_empty(min(stop - start, _TILE_ROWS), width).numpy()
                for row in range(start, stop, _TILE_ROWS):
                    sums = scratch[: stop - row]
                    sum_rows(left[row:], sums, row, (0,) * (width // half))
                    _unpack(sums, loops, source, right, left[row:], target, row, first)

            map_ranges(multiply_rows, self.work * width)

        panels = -(-total // _PANEL_VECTORS)
        for start, stop in pairwise(total * i // max(panels, 1) for i in range(panels + 1)):
            multiply_panel(start * lanes, min(stop * lanes, padded) - start * lanes)
        return out


def row_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """Return ``(left[left_rows] * right[right_rows]).sum(-1)``, without gathering the rows."""
    if left.dim() == 2:
        return row_dots(left[:, None], left_rows, right[:, None], right_rows)[:, 0]
    out = large_empty(left, len(left_rows), left.size(1))
    arrays = [t.contiguous().numpy() for t in (left, left_rows, right, right_rows, out)]
    map_entries(partial(_row_dots, *arrays), len(out), left.shape[1:].numel())
    return out


def large_empty(like: Tensor, *shape: int) -> Tensor:
    """Return ``like.new_empty(shape)``, in huge pages if it is large.

    NumPy asks Linux for those and torch does not. They are much faster to fill and to gather from.
    """
    size = math.prod(shape) * like.element_size()
    if size < _LARGE_BYTES:
        return like.new_empty(shape)
    space = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -space.ctypes.data % VECTOR_BYTES  # NumPy does not align to cache lines.
    typed = space[start : start + size].view(like.new_empty(0).numpy().dtype)
    return torch.from_numpy(typed.reshape(shape))


def map_entries(task: Callable[[int, int], None], entries: int, work_per_entry: int) -> None:
    """Run ``task(start, stop)`` in parallel, on ranges that cover all entries."""
    step = 4096
    map_ranges(
        lambda start, stop: task(start * step, min(stop * step, entries)),
        np.arange(entries // step + 2) * step * max(work_per_entry, 1),
    )


@kernel
def _arrange_heads(
    values: np.ndarray, order: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    # The rows of a block stay in cache from its first head to its last.
    for first in range(start, stop, _ARRANGED_AT_ONCE):
        places = order[first : min(first + _ARRANGED_AT_ONCE, stop)]
        for head in range(len(out)):
            target = out[head, first:]
            for entry in range(len(places)):
                target[entry] = values[np.uint32(places[entry]), head]


@simd_kernel
def _row_dots(
    left: np.ndarray,
    left_rows: np.ndarray,
    right: np.ndarray,
    right_rows: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for entry in range(np.uint64(start), np.uint64(stop)):
        a = np.uint64(left_rows[entry])
        b = np.uint64(right_rows[entry])
        for head in range(left.shape[1]):
            total = out.dtype.type(0)
            for lane in range(left.shape[2]):
                total += left[a, head, lane] * right[b, head, lane]
            out[entry, head] = total


@kernel
def _sort_into_tiles(
    rows: np.ndarray, columns: np.ndarray, height: int, width: int, tile_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the offsets, the columns and the order of the entries after a stable sort by tile.

    Row ``r`` of tile ``t`` spans ``offsets[t, r]:offsets[t, r + 1]``.
    """
    offsets = np.zeros((width // tile_columns + 1, height + 1), np.int64)
    for entry in range(len(rows)):
        offsets[columns[entry] // tile_columns, rows[entry] + 1] += 1
    offsets = np.cumsum(offsets).reshape(offsets.shape)
    free = offsets.copy()
    sorted_columns = np.zeros(len(rows) + AHEAD, np.int32)
    order = np.empty(len(rows), np.int32)
    for entry in range(len(rows)):
        tile = columns[entry] // tile_columns
        slot = free[tile, rows[entry]]
        free[tile, rows[entry]] += 1
        sorted_columns[slot] = columns[entry]
        order[slot] = entry
    return offsets, sorted_columns, order


@kernel
def _pack(
    x: np.ndarray,
    first: int,
    factors: np.ndarray,
    panel: np.ndarray,
    live: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Copy rows of ``x``, from the column ``first`` on, into the panel, padded with zeros.

    ``live`` is set to whether each row has any other number. Values under 1e-30 in float32 become
    zero. The gradients of a confident model are full of them, and their products are subnormal
    numbers, on which a CPU is many times slower.
    """
    negligible = x.dtype.type(np.finfo(x.dtype).tiny * 1e8)
    zero = x.dtype.type(0)
    for row in range(start, stop):
        factor = factors[row] if len(factors) else x.dtype.type(1)
        source = x[row, first : first + (panel.shape[1] if factor else 0)]
        target = panel[row]
        is_live = False
        for lane in range(len(source)):
            value = zero if abs(source[lane]) < negligible else factor * source[lane]
            target[lane] = value
            is_live |= value != zero
        target[len(source) :] = zero
        live[row] = is_live


@kernel
def _sum_rows(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    tile_columns: int,
    panel: np.ndarray,
    live: np.ndarray,
    wanted: np.ndarray,
    sums: np.ndarray,
    first_row: int,
    halves: tuple[int, ...],
) -> None:
    """Write into ``sums`` the product of the panel with the matrix's rows from ``first_row`` on.

    ``live`` marks the panel's rows that are not zero: dropout makes such rows, and so does the
    gradient of a loss on few nodes. ``wanted`` marks the rows to compute, or is empty for all.
    """
    sums[:] = 0
    rows = np.flatnonzero(wanted[: len(sums)]) if len(wanted) else np.arange(len(sums))
    for tile in range(len(offsets)):
        bounds = offsets[tile, first_row : first_row + len(sums) + 1]
        marks = live[tile * tile_columns : (tile + 1) * tile_columns]
        live_columns = marks.sum()
        if not live_columns:
            continue
        # Sieving an entry costs about as much as adding two vectors.
        if len(halves) > 4 and not len(wanted) and live_columns < _MOST_LIVE_TO_SIEVE * len(marks):
            _add_live_entries(bounds, columns, values, panel, live, sums, halves)
            continue
        for row in rows:
            if bounds[row] < bounds[row + 1]:
                add_rows(sums, row, panel, columns, values, bounds[row], bounds[row + 1], halves)  # type: ignore[call-arg]


@kernel
def _add_live_entries(
    bounds: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    panel: np.ndarray,
    live: np.ndarray,
    sums: np.ndarray,
    halves: tuple[int, ...],
) -> None:
    """Add one tile to ``sums``, without the entries whose row of the panel is zero.

    Most rows have few entries in a tile, so one loop without a branch sieves many rows at once.
    """
    room = 0
    for first in range(0, len(sums), _SIEVED_ROWS):
        room = max(room, bounds[min(first + _SIEVED_ROWS, len(sums))] - bounds[first])
    kept_columns = np.empty(room + AHEAD, np.int32)
    kept_values = np.empty(room, values.dtype)
    places = np.empty(room + 1, np.int32)
    for first in range(0, len(sums), _SIEVED_ROWS):
        last = min(first + _SIEVED_ROWS, len(sums))
        # With unsigned indices, numba does not test for negative values.
        base = np.uint64(bounds[first])
        count = np.uint64(bounds[last]) - base
        kept = np.uint64(0)
        for entry in range(count):
            column = columns[base + entry]
            places[entry] = kept
            kept_columns[kept] = column
            kept_values[kept] = values[base + entry]
            kept += np.uint64(live[np.uint32(column)])
        places[count] = kept
        for row in range(first, last):
            start = np.int64(places[bounds[row] - bounds[first]])
            stop = np.int64(places[bounds[row + 1] - bounds[first]])
            if start < stop:
                add_rows(sums, row, panel, kept_columns, kept_values, start, stop, halves)  # type: ignore[call-arg]


@kernel
def _unpack(
    sums: np.ndarray,
    diagonal: np.ndarray,
    x: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    out: np.ndarray,
    first_row: int,
    first: int,
) -> None:
    """Write the sums plus each row's self-loop term into ``out``, from the column ``first`` on."""
    for row in range(len(sums)):
        node = first_row + row
        columns = slice(first, first + sums.shape[1])
        factor = after[row] if len(after) else out.dtype.type(1)
        target = out[node, columns]
        for lane in range(len(target)):
            target[lane] = factor * sums[row, lane]
        if len(diagonal):
            loop = factor * diagonal[node] * (before[node] if len(before) else out.dtype.type(1))
            own = x[node, columns]
            negligible = out.dtype.type(np.finfo(x.dtype).tiny * 1e8)
            for lane in range(len(target)):
                target[lane] += loop * (
                    out.dtype.type(0) if abs(own[lane]) < negligible else own[lane]
                )
