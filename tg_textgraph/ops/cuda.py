"""The sparse-dense product on NVIDIA GPUs, in Triton. It has the interface of ``cpu``.

A common word's row is hundreds of times as long as a document's, and one program for it would
finish long after the others. So the entries are cut into *runs* of equal length. A first pass sums
each run that lies within one row, and a second adds those sums to the row's other entries.
Nothing is added atomically, so the same input always gives the same bits.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from tg_textgraph.ops import gathered

_RUN = 256
_MOST_LANES = 64
_GATHERED_AT_ONCE = 2048
_WARPS = 2


class Pattern(gathered.Pattern):
    """The positions of a sparse matrix's entries, sorted by row. The host waits for none of it."""

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        self.shape = shape
        rows, order = rows.int().sort(stable=True)
        self.order = order.int()
        self.columns = columns.index_select(0, order).int()
        every_row = torch.arange(shape[0] + 1, dtype=torch.int32, device=rows.device)
        self.offsets = torch.searchsorted(rows, every_row, out_int32=True)
        runs = rows[: len(rows) // _RUN * _RUN].view(-1, _RUN)
        #: The row that holds all of each run, or -1.
        self.run_rows = runs[:, 0].where(runs[:, 0] == runs[:, -1], -1)

    def arrange(self, values: Tensor) -> Tensor:
        """Return the entries' values, reordered as :meth:`multiply` expects them."""
        return values.index_select(0, self.order)

    def multiply(
        self,
        values: Tensor,
        diagonal: Tensor | None,
        x: Tensor,
        before: Tensor | None = None,
        after: Tensor | None = None,
    ) -> Tensor:
        """Return ``after * ((A + diagonal) @ (before * x))``, skipping factors of 0."""
        width = x.size(1)
        out = x.new_empty(self.shape[0], width)
        if not out.numel():
            return out
        run_sums = values.new_empty(len(self.run_rows), width)
        shared = self.columns, values, x.contiguous(), before, after, run_sums
        lanes = min(triton.next_power_of_2(width), _MOST_LANES)
        # The compiler loads several numbers at once only if it knows that rows are aligned.
        alignment = math.gcd(width, 8)
        sizes = width // alignment, alignment, _RUN, min(_GATHERED_AT_ONCE // lanes, 128), lanes
        panels = triton.cdiv(width, lanes)
        with torch.cuda.device_of(x):
            if len(run_sums):
                _sum_runs[len(run_sums), panels](self.run_rows, *shared, *sizes, num_warps=_WARPS)
            _sum_rows[len(out), panels](
                self.offsets, diagonal, out, *shared, *sizes, num_warps=_WARPS
            )
        return out


row_dots = gathered.row_dots


@triton.jit
def _add_entries(
    totals: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    before: tl.tensor,
    width: tl.tensor,
    lanes: tl.tensor,
) -> tl.tensor:
    """Return ``totals`` with the entries' weighted rows of ``x`` added, each to any one row."""
    while start < stop:
        entries = start + tl.arange(0, totals.shape[0])
        live = entries < stop
        sources = tl.load(columns + entries, live, 0).to(tl.int64)
        weights = tl.load(values + entries, live, 0)
        if before is not None:
            factors = tl.load(before + sources, live, 0)
            weights *= factors
            live = factors != 0
        rows = tl.load(x + sources[:, None] * width + lanes, live[:, None] & (lanes < width), 0)
        totals += weights[:, None] * rows.to(totals.dtype)
        start += totals.shape[0]
    return totals


@triton.jit(do_not_specialize=["units"])
def _sum_runs(
    run_rows: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    before: tl.tensor,
    after: tl.tensor,
    run_sums: tl.tensor,
    units: tl.tensor,
    ALIGNMENT: tl.constexpr,
    RUN: tl.constexpr,
    ENTRIES: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Write one panel of one run's sum, if a row that is wanted holds the whole run."""
    run = tl.program_id(0).to(tl.int64)
    row = tl.load(run_rows + run)
    if row < 0:
        return
    if after is not None and tl.load(after + row) == 0:
        return
    width = units * ALIGNMENT
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    totals = tl.zeros((ENTRIES, LANES), values.dtype.element_ty)
    totals = _add_entries(
        totals, run * RUN, (run + 1) * RUN, columns, values, x, before, width, lanes
    )
    tl.store(run_sums + run * width + lanes, tl.sum(totals, 0), lanes < width)


@triton.jit(do_not_specialize=["units"])
def _sum_rows(
    offsets: tl.tensor,
    diagonal: tl.tensor,
    out: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    before: tl.tensor,
    after: tl.tensor,
    run_sums: tl.tensor,
    units: tl.tensor,
    ALIGNMENT: tl.constexpr,
    RUN: tl.constexpr,
    ENTRIES: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Write one panel of one row: its entries before and after its runs, the runs, and its loop."""
    row = tl.program_id(0).to(tl.int64)
    width = units * ALIGNMENT
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    start = tl.load(offsets + row).to(tl.int64)
    stop = tl.load(offsets + row + 1).to(tl.int64)
    if after is not None:
        stop = tl.where(tl.load(after + row) == 0, start, stop)
    run = tl.cdiv(start, RUN)
    last_run = stop // RUN
    head = tl.where(run < last_run, run * RUN, stop)
    tail = tl.where(run < last_run, last_run * RUN, stop)

    totals = tl.zeros((ENTRIES, LANES), values.dtype.element_ty)
    totals = _add_entries(totals, start, head, columns, values, x, before, width, lanes)
    totals = _add_entries(totals, tail, stop, columns, values, x, before, width, lanes)
    while run < last_run:
        runs = run + tl.arange(0, ENTRIES)[:, None]
        totals += tl.load(run_sums + runs * width + lanes, (runs < last_run) & (lanes < width), 0)
        run += ENTRIES
    total = tl.sum(totals, 0)

    if diagonal is not None:
        loop = tl.load(diagonal + row)
        if before is not None:
            loop *= tl.load(before + row)
        total += loop * tl.load(x + row * width + lanes, lanes < width, 0).to(total.dtype)
    if after is not None:
        total *= tl.load(after + row)
    tl.store(out + row * width + lanes, total, lanes < width)
