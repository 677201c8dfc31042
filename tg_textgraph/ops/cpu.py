"""The sparse-dense product on CPUs.

A plain CSR loop waits for memory: each entry fetches a row of ``x`` from anywhere. Here
``x`` is cut into *panels* narrow enough for a row's sum to stay in vector registers, and
the matrix into *tiles* of columns few enough for their part of a panel to stay in cache.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from tg_textgraph._kernels import kernel, map_ranges, simd_kernel

_HOST = torch.cpu.get_capabilities()
# A vector is one cache line, which LLVM maps to the host's registers: one of AVX-512's 32,
# two of AVX2's 16 or four of NEON's 32. A panel's vectors and a weight must fit.
_VECTOR_BYTES = 64
_PANEL_VECTORS = 14 if _HOST.get("avx512_f") else 7
# A tile's part of a panel takes half of a core's second-level cache. The size is capped, because
# some chips report a cache that several cores share.
_CACHE_BYTES = min(_HOST.get("l2_cache_size") or 2**20, 2**21)
_TILE_COLUMNS = _CACHE_BYTES // (2 * _PANEL_VECTORS * _VECTOR_BYTES)
_TILE_ROWS = 4096
# A row is loaded and stored once per tile, so tiles are made wide enough to hold about this many
# entries of each row.
_ENTRIES_PER_TILE_ROW = 12
# Narrow input, such as class scores, is multiplied faster in wider tiles. Those need a second copy
# of the graph, so large graphs do not get them.
_NARROW_BYTES = 2 * _VECTOR_BYTES
_MOST_ENTRIES_TO_COPY = 2**23
_ARRANGED_AT_ONCE = 256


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
        tile_columns = max(tile_columns, -(-shape[1] // most_tiles))
        self.offsets, self.columns, order = _sort_into_tiles(
            rows.contiguous().numpy(), columns.contiguous().numpy(), *shape, tile_columns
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
        """Return ``after * ((A + diagonal) @ (before * x))``, skipping factors of 0."""
        out = x.new_empty(self.shape[0], x.size(1))
        lanes = _VECTOR_BYTES // x.element_size()
        tensors = x.contiguous(), out, values, diagonal, before, after
        source, target, weights, loops, right, left = (
            (x.new_empty(0) if tensor is None else tensor).numpy() for tensor in tensors
        )
        total = -(-x.size(1) // lanes)
        # torch aligns its buffers to cache lines; NumPy does not.
        space = x.new_empty(len(x) * min(total, _PANEL_VECTORS) * lanes).numpy()

        def multiply_panel(first: int, vectors: int) -> None:
            width = vectors * lanes
            panel = space[: len(x) * width].reshape(len(x), width)
            map_ranges(
                partial(_pack, source, first, right, panel), np.arange(len(x) + 1) * 8 * width
            )
            # Skipping an entry costs about as much as adding two vectors, so only wider panels
            # skip.
            live = (right if vectors > 2 else right[:0]) != 0
            sum_rows = partial(_sum_rows, self.offsets, self.columns, weights, panel, live)

            def multiply_rows(start: int, stop: int) -> None:
                scratch = x.new_empty(min(stop - start, _TILE_ROWS), width).numpy()
                for row in range(start, stop, _TILE_ROWS):
                    sums = scratch[: stop - row]
                    sum_rows(left[row:], sums, row, (0,) * vectors)
                    _unpack(sums, loops, source, right, left[row:], target, row, first)

            map_ranges(multiply_rows, self.work * width)

        panels = -(-total // _PANEL_VECTORS)
        for start, stop in pairwise(total * i // max(panels, 1) for i in range(panels + 1)):
            multiply_panel(start * lanes, stop - start)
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
    """Return ``like.new_empty(shape)``, for an array with a number for each edge.

    NumPy asks Linux for huge pages and torch does not, so this is much faster to fill.
    """
    return torch.from_numpy(np.empty(shape, like.new_empty(0).numpy().dtype))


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
    sorted_columns = np.empty(len(rows), np.int32)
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
    x: np.ndarray, first: int, factors: np.ndarray, panel: np.ndarray, start: int, stop: int
) -> None:
    """Copy rows of ``x``, from the column ``first`` on, into the panel, padded with zeros.

    Values under 1e-30 in float32 become zero. The gradients of a confident model are full
    of them, and their products are subnormal numbers, on which a CPU is many times slower.
    """
    negligible = x.dtype.type(np.finfo(x.dtype).tiny * 1e8)
    zero = x.dtype.type(0)
    for row in range(start, stop):
        source = x[row, first : first + panel.shape[1]]
        target = panel[row]
        factor = factors[row] if len(factors) else x.dtype.type(1)
        for lane in range(len(source)):
            target[lane] = zero if abs(source[lane]) < negligible else factor * source[lane]
        target[len(source) :] = zero


@kernel
def _sum_rows(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    panel: np.ndarray,
    live: np.ndarray,
    wanted: np.ndarray,
    sums: np.ndarray,
    first_row: int,
    vectors: tuple[int, ...],
) -> None:
    """Write into ``sums`` the product of the panel with the matrix's rows from ``first_row`` on.

    ``live`` marks the columns to use and ``wanted`` the rows to compute. An empty array means all.
    """
    sums[:] = 0
    kept_columns = np.empty(len(live) + 1, np.int32)
    kept_values = np.empty(len(live) + 1, values.dtype)
    for tile in range(len(offsets)):
        for row in range(len(sums)):
            start = offsets[tile, first_row + row]
            stop = offsets[tile, first_row + row + 1]
            if start == stop or (len(wanted) and wanted[row] == 0):
                continue
            if stop - start > len(live):  # There is no mask, or there are repeated edges.
                _add_rows(sums, row, panel, columns, values, start, stop, vectors)  # type: ignore[call-arg]
                continue
            kept = np.uint64(0)  # With an unsigned index, numba does not test for negative values.
            for entry in range(np.uint64(start), np.uint64(stop)):
                kept_columns[kept] = columns[entry]
                kept_values[kept] = values[entry]
                kept += np.uint64(live[np.uint32(columns[entry])])
            _add_rows(sums, row, panel, kept_columns, kept_values, 0, np.int64(kept), vectors)  # type: ignore[call-arg]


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


@intrinsic
def _add_rows(
    _: Any, sums: Any, row: Any, panel: Any, columns: Any, values: Any,
    start: Any, stop: Any, vectors: Any,
) -> Any:  # fmt: skip
    """Add ``values[start:stop] @ panel[columns[start:stop]]`` to ``sums[row]``, in registers.

    numba's vectoriser would store the sum after each entry, so this writes the loop in LLVM
    IR. The length of the tuple ``vectors`` gives the panel's width as a compile-time constant.
    """
    signature = types.void(sums, row, panel, columns, values, types.int64, stop, vectors)
    lanes = _VECTOR_BYTES * 8 // sums.dtype.bitwidth

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_data_type(sums.dtype), lanes)
        undefined = ir.Constant(vector, ir.Undefined)
        first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, lanes), [0] * lanes)

        def data(position: int) -> Any:
            array = context.make_array(signature.args[position])
            return array(context, builder, arguments[position]).data

        def row_vectors(matrix: Any, index: Any) -> list[Any]:
            first = builder.mul(index, index.type(len(vectors) * lanes))
            offsets = [builder.add(first, index.type(i * lanes)) for i in range(len(vectors))]
            return [builder.bitcast(builder.gep(matrix, [i]), vector.as_pointer()) for i in offsets]

        sums_at = data(0)
        panel_at = data(2)
        columns_at = data(3)
        values_at = data(4)
        targets = row_vectors(sums_at, arguments[1])
        totals = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in targets]
        # Each addition must wait for the one before it, so a narrow row is summed in several
        # independent chains.
        zero = ir.Constant(vector, None)
        (start, stop) = arguments[5:7]
        chains = [totals] + [
            [cgutils.alloca_once_value(builder, zero) for _ in vectors]
            for _ in range(4 // len(vectors) - 1)
        ]

        def add(entry: Any, sums: list[Any]) -> None:
            column = builder.sext(builder.load(builder.gep(columns_at, [entry])), cgutils.intp_t)
            value = builder.load(builder.gep(values_at, [entry]))
            weight = builder.insert_element(undefined, value, cgutils.int32_t(0))
            weight = builder.shuffle_vector(weight, undefined, first_lane)
            for total, at in zip(sums, row_vectors(panel_at, column), strict=True):
                term = builder.fmul(weight, builder.load(at, align=4), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        step = stop.type(len(chains))
        rest = builder.sub(stop, builder.urem(builder.sub(stop, start), step))
        with cgutils.for_range_slice(builder, start, rest, step) as (entry, _):
            for offset, chain in enumerate(chains):
                add(builder.add(entry, entry.type(offset)), chain)
        with cgutils.for_range(builder, stop, start=rest) as loop:
            add(loop.index, totals)
        for at, *parts in zip(targets, *chains, strict=True):
            builder.store(reduce(builder.fadd, map(builder.load, parts)), at, align=4)

    return signature, generate
