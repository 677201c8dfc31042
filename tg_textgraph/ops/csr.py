"""The sparse-dense product in torch's own operators: cuSPARSE on a GPU.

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
    """The positions of a sparse matrix's entries, as CSR indices. Repeated entries are merged."""

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        self.shape = shape
        cells, slots = torch.unique(rows.long() * shape[1] + columns, return_inverse=True)
        row_starts = torch.arange(shape[0] + 1, device=rows.device) * shape[1]
        self.offsets = torch.searchsorted(cells, row_starts, out_int32=True)
        self.columns = (cells % shape[1]).int()
        self.slots = slots.int()

    def arrange(self, values: Tensor) -> Tensor:
        """Return the entries' values as the CSR matrix that ``multiply`` expects."""
        summed = values.new_zeros(len(self.columns)).index_add_(0, self.slots, values)
        return matrix(self.offsets, self.columns, summed, self.shape)

    def _sum(self, values: Tensor, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return (values @ x.contiguous()).contiguous()
