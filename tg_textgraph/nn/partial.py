"""A convolution's output at some nodes, computed from the edges into those nodes alone."""

from itertools import pairwise

import torch
from torch import Tensor

from tg_textgraph.nn.propagation import Propagation

_EDGES_AT_ONCE = 2**21


class PartialGraph:
    """A graph whose nodes keep their degrees when a convolution is given a part of its edges."""

    def __init__(self, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> None:
        sources, targets = self.edge_index = edge_index
        self.edge_weight = torch.ones_like(targets).float() if edge_weight is None else edge_weight
        self.degrees = self.edge_weight.new_zeros(num_nodes).index_add(0, targets, self.edge_weight)
        self.lacks_loop = torch.ones_like(self.degrees)
        self.lacks_loop[targets[sources == targets]] = 0

    def rows(self, conv: Propagation, x: Tensor, start: int, stop: int) -> Tensor:
        """Return ``conv(x, graph)[start:stop]``. ``x`` may end at the last node they read."""
        targets = self.edge_index[1]
        kept = ((start <= targets) & (targets < stop)).nonzero().view(-1)
        # Every other node gets a loop that weighs as much as the edges that it loses.
        nodes = torch.arange(len(x), device=x.device)
        others = torch.cat([nodes[:start], nodes[stop:]])
        loops = self.degrees + self.lacks_loop * conv.add_self_loops
        edge_index = torch.cat([self.edge_index[:, kept], others.expand(2, -1)], dim=1)
        return conv(x, edge_index, torch.cat([self.edge_weight[kept], loops[others]]))[start:stop]

    def in_parts(self, conv: Propagation, x: Tensor) -> Tensor:
        """Return ``conv(x, graph)``, with about two million of the edges prepared at a time."""
        parts = self.edge_index[1].bincount(minlength=len(x)).cumsum(0) // _EDGES_AT_ONCE
        bounds = [0, *parts.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        # A slice would keep its part's whole output alive.
        return torch.cat([self.rows(conv, x, *span).clone() for span in pairwise(bounds)])
