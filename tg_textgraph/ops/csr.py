"""The sparse-dense product in torch's own operators: cuSPARSE, for a GPU without Triton.

It has the interface of ``cpu``. It also runs on a CPU, where the tests compare the two.
"""

import warnings

import torch
from torch import Tensor

from tg_textgraph.ops import gathered

row_dots = gathered.row_dots


def matrix(offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return a CSR matrix of entries that are known to be in order and distinct."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta".
        return torch.sparse_csr_tensor(offsets, columns, values, shape, check_invariants=False)


class Pattern(gathered.Pattern):
    """The positions of a sparse matrix's entries, as CSR indices. Repeated entries are merged.

    The host would have to wait to learn how many are left. So each repeat leaves a zero behind, in
    spare rows below the matrix, and the number of entries stays the same.
    """

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        self.shape = height, width = shape
        cells, order = (rows.long() * width + columns).sort()
        is_first = cells.diff(prepend=cells[:1] - 1) != 0
        slots = is_first.cumsum(0) - 1
        spare_cells = torch.arange(len(cells), device=cells.device) + height * width
        cells = spare_cells.scatter_(0, slots, cells)
        self.height = height + len(cells) // max(width, 1) + 1
        row_starts = torch.arange(self.height + 1, device=cells.device) * width
        self.offsets = torch.searchsorted(cells, row_starts, out_int32=True)
        self.columns = (cells % width).int()
        self.slots = torch.empty_like(self.columns).scatter_(0, order, slots.int())

    def arrange(self, values: Tensor) -> Tensor:
        """Return the entries' values as the CSR matrix that ``multiply`` expects."""
        summed = values.new_zeros(len(self.columns)).index_add_(0, self.slots, values)
        return matrix(self.offsets, self.columns, summed, (self.height, self.shape[1]))

    def _sum(self, values: Tensor, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            out = values @ x.contiguous()
        # Autograd would forbid changing a view in place, as GCN2Conv does.
        return out[: self.shape[0]].clone(memory_format=torch.contiguous_format)
