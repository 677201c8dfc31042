"""The sparse-dense product on CPUs.

A plain CSR loop waits for memory: each entry fetches a row of ``x`` from anywhere. Here
``x`` is cut into *panels* narrow enough for a row's sum to stay in vector registers, and
the matrix into *tiles* of columns few enough for their part of a panel to stay in cache.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from tg_textgraph._kernels import kernel, map_ranges, simd_kernel

# A vector is one cache line, which LLVM maps to the host's registers: one of AVX-512's 32,
# two of AVX2's 16 or four of NEON's 32. Seven vectors and a weight fit on all three.
_VECTOR_BYTES = 64
_PANEL_VECTORS = 7
_TILE_COLUMNS = 1024
# A row is loaded and stored once per tile, which pays only if it has entries there.
_ENTRIES_PER_TILE_ROW = 12


class Pattern:
    """Where the entries of a sparse matrix lie, sorted by tile and then by row.

    Every row is summed in one fixed order, so results do not depend on the thread count.
    """

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        self.shape = shape
        most_tiles = max(1, len(rows) // (_ENTRIES_PER_TILE_ROW * max(shape[0], 1)))
        tile_columns = max(_TILE_COLUMNS, -(-shape[1] // most_tiles))
        self.offsets, self.columns, order = _sort_into_tiles(
            rows.contiguous().numpy(), columns.contiguous().numpy(), *shape, tile_columns
        )
        self.order = torch.from_numpy(order)
        row_entries = np.diff(self.offsets).sum(axis=0)
        self.work = np.concatenate([[0], np.cumsum(row_entries + _ENTRIES_PER_TILE_ROW)])

    def arrange(self, values: Tensor) -> Tensor:
        """Put values given in the order of the entries into the form ``multiply`` takes."""
        return values.index_select(0, self.order)

    def multiply(self, values: Tensor, diagonal: Tensor | None, x: Tensor) -> Tensor:
        lanes = _VECTOR_BYTES // x.element_size()
        vectors = max(1, -(-x.size(1) // lanes))
        count = -(-vectors // _PANEL_VECTORS)
        vectors = -(-vectors // count)
        # torch aligns its buffers to cache lines; NumPy does not.
        panels = x.new_empty(count, x.size(0), vectors * lanes).numpy()
        out = x.new_empty(self.shape[0], x.size(1))
        source = x.contiguous().numpy()
        loops = (x.new_empty(0) if diagonal is None else diagonal).numpy()

        def multiply_rows(start: int, stop: int) -> None:
            sums = x.new_empty(stop - start, vectors * lanes).numpy()
            _multiply_rows(
                self.offsets, self.columns, values.numpy(), loops, panels,
                sums, out.numpy(), start, (0,) * vectors,
            )  # fmt: skip

        map_ranges(
            lambda start, stop: _pack(source, panels, start, stop),
            np.arange(x.size(0) + 1) * 4 * x.size(1),
        )
        map_ranges(multiply_rows, self.work * count * vectors * lanes)
        return out


def row_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """``(left[left_rows] * right[right_rows]).sum(1)``, without gathering the rows."""
    out = left.new_empty(len(left_rows))
    arrays = [t.contiguous().numpy() for t in (left, left_rows, right, right_rows, out)]
    step = 4096
    map_ranges(
        lambda start, stop: _row_dots(*arrays, start * step, min(stop * step, len(out))),
        np.arange(len(out) // step + 2) * step * max(left.size(1), 1),
    )
    return out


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
    for entry in range(start, stop):
        a, b, total = left[left_rows[entry]], right[right_rows[entry]], out.dtype.type(0)
        for lane in range(len(a)):
            total += a[lane] * b[lane]
        out[entry] = total


@kernel
def _sort_into_tiles(
    rows: np.ndarray, columns: np.ndarray, height: int, width: int, tile_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stable counting sort. Row r of tile t spans ``offsets[t, r]:offsets[t, r + 1]``."""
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
def _pack(x: np.ndarray, panels: np.ndarray, start: int, stop: int) -> None:
    """Copy rows of ``x`` into the panels, padded with zeros.

    Values under 1e-30 in float32 become zero. The gradients of a confident model are full
    of them, and their products are subnormal numbers, on which a CPU is many times slower.
    """
    width = panels.shape[2]
    negligible = x.dtype.type(np.finfo(x.dtype).tiny * 1e8)
    zero = x.dtype.type(0)
    for row in range(start, stop):
        for panel in range(len(panels)):
            source, target = x[row, panel * width : (panel + 1) * width], panels[panel, row]
            for lane in range(len(source)):
                target[lane] = zero if abs(source[lane]) < negligible else source[lane]
            target[len(source) :] = zero


@kernel
def _multiply_rows(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    diagonal: np.ndarray,
    panels: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
    first_row: int,
    vectors: tuple[int, ...],
) -> None:
    """Fill ``len(sums)`` rows of ``out``, with ``sums`` as scratch space for one panel."""
    height, width = sums.shape
    for index in range(len(panels)):
        panel = panels[index]
        if len(diagonal):
            for row in range(height):
                weight, own = diagonal[first_row + row], panel[first_row + row]
                for lane in range(width):
                    sums[row, lane] = weight * own[lane]
        else:
            sums[:] = 0
        for tile in range(len(offsets)):
            for row in range(height):
                start, stop = offsets[tile, first_row + row], offsets[tile, first_row + row + 1]
                if start < stop:
                    _add_rows(sums, row, panel, columns, values, start, stop, vectors)  # type: ignore[call-arg]
        for row in range(height):
            target = out[first_row + row, index * width : (index + 1) * width]
            for lane in range(len(target)):
                target[lane] = sums[row, lane]


@intrinsic
def _add_rows(
    _: Any, sums: Any, row: Any, panel: Any, columns: Any, values: Any,
    start: Any, stop: Any, vectors: Any,
) -> Any:  # fmt: skip
    """``sums[row] += values[start:stop] @ panel[columns[start:stop]]``, summed in registers.

    numba's vectoriser would store the sum after each entry, so this writes the loop in LLVM
    IR. The length of the tuple ``vectors`` gives the panel's width as a compile-time constant.
    """
    signature = types.void(sums, row, panel, columns, values, start, stop, vectors)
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

        sums_at, panel_at, columns_at, values_at = data(0), data(2), data(3), data(4)
        targets = row_vectors(sums_at, arguments[1])
        totals = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in targets]
        with cgutils.for_range(builder, arguments[6], start=arguments[5]) as loop:
            column = builder.sext(
                builder.load(builder.gep(columns_at, [loop.index])), cgutils.intp_t
            )
            value = builder.load(builder.gep(values_at, [loop.index]))
            weight = builder.insert_element(undefined, value, cgutils.int32_t(0))
            weight = builder.shuffle_vector(weight, undefined, first_lane)
            for total, at in zip(totals, row_vectors(panel_at, column), strict=True):
                term = builder.fmul(weight, builder.load(at, align=4), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for total, at in zip(totals, targets, strict=True):
            builder.store(builder.load(total), at, align=4)

    return signature, generate
