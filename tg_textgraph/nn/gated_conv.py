"""The gated graph convolution of G-GCN-LDA."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tg_textgraph._errors import check_choice
from tg_textgraph.nn.conv import TextGCNConv

GATES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "bi-glu": lambda f, h: f * h,
    "gtu": lambda f, h: f.tanh() * h.sigmoid(),
    "glu-sigmoid": lambda f, h: f * h.sigmoid(),
    "glu-tanh": lambda f, h: f * h.tanh(),
    "glu-relu": lambda f, h: f * h.relu(),
}


class GatedGCNConv(TextGCNConv):
    r"""The gated convolution of Gao, Huang, Hu and Silamu's G-GCN-LDA.

    .. math::
        F = \mathrm{ReLU}(S X W_F), \quad H = \mathrm{ReLU}(S X W_H), \quad
        X' = \rho(F) \odot \delta(H)

    ``weight`` is :math:`[W_F \mid W_H]`, so both branches take one sparse product. The gate
    acts on nodes, never on edges. The output needs no further activation.

    Args:
        in_channels: As for :class:`TextGCNConv`.
        out_channels: The width of each branch, and of the output.
        gate: ``"bi-glu"`` (no :math:`\rho` or :math:`\delta`), ``"gtu"`` (tanh and sigmoid), or
            ``"glu-sigmoid"``, ``"glu-tanh"`` or ``"glu-relu"`` (that :math:`\delta` alone).
        gate_first: Apply the ReLU to the gate's output, not to its inputs. Without this, as in
            the paper, :math:`H` is never negative and ``"glu-relu"`` equals ``"bi-glu"``.
        **options: As for :class:`TextGCNConv`, whose shapes also hold here.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> GatedGCNConv(3, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    _branches = 2

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        *,
        gate: str = "bi-glu",
        gate_first: bool = False,
        **options: Any,
    ) -> None:
        check_choice("gate", gate, GATES)
        super().__init__(in_channels, out_channels, **options)
        self.gate = gate
        self.gate_first = gate_first

    def _finish(self, sums: Tensor) -> Tensor:
        branches = super()._finish(sums)
        gate = GATES[self.gate]
        if self.gate_first:
            return torch.relu(gate(*branches.chunk(2, dim=1)))
        return gate(*branches.relu().chunk(2, dim=1))
