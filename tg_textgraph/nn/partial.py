"""A convolution's output at some nodes, computed from the edges into those nodes alone."""

from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from tg_textgraph.nn.conv import LAZY, TextGCNConv
from tg_textgraph.nn.gated_conv import GatedGCNConv
from tg_textgraph.ops import neighbour_sum
from tg_textgraph.ops.dropout import dropout
from tg_textgraph.ops.edges import check_edge_ends, check_edge_shapes
from tg_textgraph.ops.normalize import check_weights, inverse_root

_EDGES_AT_ONCE = 2**21


def is_plain(conv: torch.nn.Module) -> bool:
    """Return whether :class:`PartialGraph`, which never calls the layer, can stand in for it."""
    if type(conv) not in (TextGCNConv, GatedGCNConv):
        return False
    if conv.in_channels == LAZY or conv.explain or not conv.fuse:
        return False
    # An explainer leaves PyG's own `propagate` on the layer, which changes nothing.
    methods = {name for name in vars(conv) if callable(getattr(type(conv), name, None))}
    hooks = [value for name, value in vars(conv).items() if name.endswith("_hooks")]
    return methods <= {"propagate"} and not any(hooks)


class PartialGraph:
    """A graph that gives a convolution a part of its edges, normalised by the whole's degrees."""

    def __init__(self, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> None:
        check_edge_shapes(edge_index, edge_weight)
        check_edge_ends(edge_index, num_nodes, num_nodes)
        self.sources, self.targets = edge_index
        weights = torch.ones_like(self.targets) if edge_weight is None else edge_weight
        self.weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
        self.lacks_loop = self.weights.new_ones(num_nodes)
        self.lacks_loop[self.targets[self.sources == self.targets]] = 0

    @cached_property
    def degrees(self) -> Tensor:
        """The sum of each node's incoming weights, which are checked for normalising."""
        check_weights(self.weights)
        return torch.zeros_like(self.lacks_loop).index_add(0, self.targets, self.weights)

    def reach(self, stop: int) -> int:
        """Return how many of the first nodes a convolution reads, for the first ``stop`` rows."""
        read = self.sources * (self.targets < stop)
        return max(stop, int(read.max()) + 1) if len(read) else stop

    def rows(self, conv: TextGCNConv, x: Tensor, start: int, stop: int) -> Tensor:
        """Return ``conv(x, graph)[start:stop]``. ``x`` may end at the last node they read."""
        sources, targets, weights = self._edges_into(conv, start, stop)
        if _are_ids_of(conv, x):
            # The edges come straight from the table of node ids, which saves a copy of its rows.
            rows = conv.weight
            if conv.training and conv.dropout:
                factors = dropout(weights.new_ones(len(x)), conv.dropout, True)
                sources, targets, weights = _scale_sources(sources, targets, weights, factors)
            sources = x.reshape(-1).long().index_select(0, sources)
        else:
            rows = conv._transform(x)  # noqa: SLF001
        edge_index = torch.stack([sources, targets - start])
        sums = neighbour_sum(rows, edge_index, weights, num_targets=stop - start)
        return conv._finish(sums)  # noqa: SLF001

    def in_parts(self, conv: TextGCNConv, x: Tensor) -> Tensor:
        """Return ``conv(x, graph)``, with about two million of the edges prepared at a time."""
        parts = self.targets.bincount(minlength=len(x)).cumsum(0) // _EDGES_AT_ONCE
        bounds = [0, *parts.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        return torch.cat([self.rows(conv, x, *span) for span in pairwise(bounds)])

    def _edges_into(self, conv: TextGCNConv, start: int, stop: int) -> tuple[Tensor, ...]:
        """Return the sources, targets and final weights of these nodes' edges and added loops."""
        kept = ((start <= self.targets) & (self.targets < stop)).nonzero().view(-1)
        nodes = torch.arange(start, stop, device=kept.device)
        sources = torch.cat([self.sources.index_select(0, kept), nodes])
        targets = torch.cat([self.targets.index_select(0, kept), nodes])
        loops = self.lacks_loop * conv.add_self_loops
        weights = torch.cat([self.weights.index_select(0, kept), loops[start:stop]])
        if conv.normalize:
            scale = inverse_root(self.degrees + loops)
            weights = scale.index_select(0, targets) * weights * scale.index_select(0, sources)
        return sources, targets, weights


def _scale_sources(
    sources: Tensor, targets: Tensor, weights: Tensor, factors: Tensor
) -> tuple[Tensor, ...]:
    """Return the edges with each weight times its source's factor, less those whose factor is 0."""
    factors = factors.index_select(0, sources)
    kept = factors.nonzero().view(-1)
    return tuple(part.index_select(0, kept) for part in (sources, targets, weights * factors))


def _are_ids_of(conv: TextGCNConv, x: Tensor) -> bool:
    """Return whether ``x`` holds valid node ids. The layer refuses any other whole numbers."""
    if x.dtype not in (torch.int32, torch.int64) or x.shape[1:] not in ((), (1,)):
        return False
    return bool(((x >= 0) & (x < conv.in_channels)).all())
