"""The inner loop of the CPU's sparse product, which keeps a row's sum in vector registers."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

#: A vector is one cache line, which LLVM maps to the host's registers: one of AVX-512's 32,
#: two of AVX2's 16 or four of NEON's 32.
VECTOR_BYTES = 64
#: A panel's row is prefetched this many entries early. An array of columns needs as many to spare.
AHEAD = 6


@intrinsic
def add_rows(
    _: Any, sums: Any, row: Any, panel: Any, columns: Any, values: Any,
    start: Any, stop: Any, halves: Any,
) -> Any:  # fmt: skip
    """Add ``values[start:stop] @ panel[columns[start:stop]]`` to ``sums[row]``, in registers.

    numba's vectoriser would store the sum after each entry, so this writes the loop in LLVM
    IR. The length of the tuple ``halves`` gives the panel's width, in half vectors, as a
    compile-time constant. An odd number is summed in vectors of half the size.
    """
    signature = types.void(sums, row, panel, columns, values, types.int64, stop, halves)
    vectors = len(halves) if len(halves) % 2 else len(halves) // 2
    lanes = len(halves) * VECTOR_BYTES * 4 // sums.dtype.bitwidth // vectors

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_data_type(sums.dtype), lanes)
        undefined = ir.Constant(vector, ir.Undefined)
        first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, lanes), [0] * lanes)

        def data(position: int) -> Any:
            array = context.make_array(signature.args[position])
            return array(context, builder, arguments[position]).data

        def row_vectors(matrix: Any, index: Any) -> list[Any]:
            first = builder.mul(index, index.type(vectors * lanes))
            offsets = [builder.add(first, index.type(i * lanes)) for i in range(vectors)]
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
            [cgutils.alloca_once_value(builder, zero) for _ in totals]
            for _ in range(min(8 // len(halves), 4) - 1)
        ]

        def panel_row(entry: Any) -> list[Any]:
            column = builder.load(builder.gep(columns_at, [entry]))
            return row_vectors(panel_at, builder.sext(column, cgutils.intp_t))

        def add(entry: Any, sums: list[Any]) -> None:
            if len(chains) == 1:
                for at in panel_row(builder.add(entry, entry.type(AHEAD))):
                    _prefetch(builder, at)
            value = builder.load(builder.gep(values_at, [entry]))
            weight = builder.insert_element(undefined, value, cgutils.int32_t(0))
            weight = builder.shuffle_vector(weight, undefined, first_lane)
            for total, at in zip(sums, panel_row(entry), strict=True):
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


def _prefetch(builder: Any, address: Any) -> None:
    """Ask for a cache line. The address need not be valid."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    for_reading, in_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(prefetch, [pointer, for_reading, in_every_cache, as_data])
