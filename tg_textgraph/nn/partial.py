"""A convolution's output at some nodes, computed from the edges into those nodes alone."""

import copy
from itertools import pairwise

import torch
from torch import Tensor

from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.ops.normalize import inverse_root

_EDGES_AT_ONCE = 2**21


class PartialGraph:
    """A graph that gives a convolution a part of its edges, normalised by the whole's degrees."""

    def __init__(self, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> None:
        sources, targets = self.edge_index = edge_index
        self.edge_weight = torch.ones_like(targets).float() if edge_weight is None else edge_weight
        self.degrees = self.edge_weight.new_zeros(num_nodes).index_add(0, targets, self.edge_weight)
        self.lacks_loop = torch.ones_like(self.degrees)
        self.lacks_loop[targets[sources == targets]] = 0

    def rows(self, conv: TextGCNConv, x: Tensor, start: int, stop: int) -> Tensor:
        """Return ``conv(x, graph)[start:stop]``. ``x`` may end at the last node they read."""
        kept = ((start <= self.edge_index[1]) & (self.edge_index[1] < stop)).nonzero().view(-1)
        nodes = torch.arange(start, stop, device=x.device)
        sources, targets = (
            torch.cat([ends.index_select(0, kept), nodes]) for ends in self.edge_index
        )
        loops = self.lacks_loop * conv.add_self_loops
        weights = torch.cat([self.edge_weight.index_select(0, kept), loops[start:stop]])
        if conv.normalize:
            scale = inverse_root(self.degrees + loops)
            weights = scale.index_select(0, targets) * weights * scale.index_select(0, sources)
        if not x.is_floating_point():
            # The edges come straight from the table of node ids, which saves a copy of its rows.
            sources = x.reshape(-1).long().index_select(0, sources)
            x = torch.arange(conv.in_channels, device=x.device)
        plain = copy.copy(conv)  # It shares the weights.
        plain.normalize = plain.add_self_loops = False
        edge_index = torch.stack([sources, targets - start])
        return plain((x, nodes), edge_index, weights)

    def in_parts(self, conv: TextGCNConv, x: Tensor) -> Tensor:
        """Return ``conv(x, graph)``, with about two million of the edges prepared at a time."""
        parts = self.edge_index[1].bincount(minlength=len(x)).cumsum(0) // _EDGES_AT_ONCE
        bounds = [0, *parts.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        return torch.cat([self.rows(conv, x, *span) for span in pairwise(bounds)])
