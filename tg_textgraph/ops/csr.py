"""The sparse-dense product in torch's own operators: cuSPARSE on a GPU.

It mirrors ``cpu``, and also runs on a CPU, where the tests compare the two.
"""

import warnings

import torch
from torch import Tensor

_GATHERED_ELEMENTS = 2**24


class Pattern:
    """Where the entries of a sparse matrix lie, as CSR indices. Repeated entries share a slot."""

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        self.shape = shape
        cells, slots = torch.unique(rows.long() * shape[1] + columns, return_inverse=True)
        row_starts = torch.arange(shape[0] + 1, device=rows.device) * shape[1]
        self.offsets = torch.searchsorted(cells, row_starts, out_int32=True)
        self.columns = (cells % shape[1]).int()
        self.slots = slots.int()

    def arrange(self, values: Tensor) -> Tensor:
        """Put values given in the order of the entries into the form ``multiply`` takes."""
        summed = values.new_zeros(len(self.columns)).index_add_(0, self.slots, values)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is "in beta".
            return torch.sparse_csr_tensor(
                self.offsets, self.columns, summed, self.shape, check_invariants=False
            )

    def multiply(
        self,
        values: Tensor,
        diagonal: Tensor | None,
        x: Tensor,
        before: Tensor | None = None,
        after: Tensor | None = None,
    ) -> Tensor:
        x = x if before is None else x * before[:, None]
        with torch.autocast(x.device.type, enabled=False):
            out = (values @ x.contiguous()).contiguous()
        out = out if diagonal is None else out.addcmul_(diagonal[:, None], x)
        return out if after is None else out.mul_(after[:, None])


def row_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """``(left[left_rows] * right[right_rows]).sum(1)``, a bounded number of rows at a time."""
    step = max(1, _GATHERED_ELEMENTS // max(left.size(1), 1))
    chunks = zip(left_rows.split(step), right_rows.split(step), strict=True)
    return torch.cat([(left[a] * right[b]).sum(1) for a, b in chunks])
