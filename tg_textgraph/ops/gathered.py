"""The sparse-dense product in ordinary dense operators, for devices without a CSR product.

It has the interface of ``cpu``. A bounded number of entries is gathered at a time, so that memory
does not grow with the number of edges times the width.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_GATHERED_ELEMENTS = 2**24


class Pattern:
    """The positions of a sparse matrix's entries, in the order in which they were given."""

    def __init__(self, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> None:
        # The indices are copied, because a cached result must not keep its edge list alive.
        self.rows = rows.clone()
        self.columns = columns.clone()
        self.shape = shape

    def arrange(self, values: Tensor) -> Tensor:
        return values.clone()

    def arrange_heads(self, values: Tensor) -> Iterable[Tensor]:
        return map(self.arrange, values.detach().unbind(1))

    def multiply(
        self,
        values: Tensor,
        diagonal: Tensor | None,
        x: Tensor,
        before: Tensor | None = None,
        after: Tensor | None = None,
    ) -> Tensor:
        rows = x.to(values.dtype) if before is None else x * before[:, None]
        out = self._sum(values, rows)
        out = out if diagonal is None else out.addcmul_(diagonal[:, None], rows)
        return (out if after is None else out.mul_(after[:, None])).to(x.dtype)

    def _sum(self, values: Tensor, x: Tensor) -> Tensor:
        out = x.new_zeros(self.shape[0], x.size(1))
        parts = (tensor.split(_rows_at_once(x)) for tensor in (self.rows, self.columns, values))
        for rows, columns, weights in zip(*parts, strict=True):
            out.index_add_(0, rows, x.index_select(0, columns).mul_(weights[:, None]))
        return out


def row_dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor) -> Tensor:
    """Return ``(left[left_rows] * right[right_rows]).sum(-1)``, computed in chunks."""
    step = _rows_at_once(left)
    chunks = zip(left_rows.split(step), right_rows.split(step), strict=True)
    return torch.cat([(left[a] * right[b]).sum(-1) for a, b in chunks])


def _rows_at_once(x: Tensor) -> int:
    return max(1, _GATHERED_ELEMENTS // max(x.shape[1:].numel(), 1))
