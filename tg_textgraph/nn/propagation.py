"""One step of message passing on the fast sparse product."""

from functools import partial
from typing import Optional

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, OptPairTensor, Size
from torch_geometric.utils import is_sparse

from tg_textgraph._errors import InputError
from tg_textgraph.ops import neighbour_sum
from tg_textgraph.ops.adjacency import to_edge_list
from tg_textgraph.ops.normalize import edge_coefficients


class Propagation(MessagePassing):
    r"""A graph convolution without weights, to build your own layers on.

    .. math::
        X' = D^{-1/2} (A + I) D^{-1/2} \, X

    It creates no message per edge, and supports the masks of PyG's explainers. The arguments and
    the forms of the graph are those of :class:`TextGCNConv`, and ``x`` holds dense features.

    Example:
        >>> Propagation()(torch.tensor([[2.0], [4.0]]), torch.tensor([[0, 1], [1, 0]]))
        tensor([[3.0000],
                [3.0000]])
    """

    SUPPORTS_FUSED_EDGE_INDEX = True
    _branches = 1

    def __init__(self, *, normalize: bool = True, add_self_loops: bool | None = None) -> None:
        super().__init__(aggr="sum")
        self.normalize = normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        # A subclass with its own `message` or `aggregate` gets one message per edge.
        steps = "message", "aggregate"
        self.fuse = all(getattr(type(self), step) is getattr(Propagation, step) for step in steps)

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        size: Size = None,
    ) -> Tensor:
        """Return each node's new row, from its own and its neighbours' rows of ``x``."""
        num_targets = _bipartite_targets(x, edge_index, size)
        x = x if isinstance(x, Tensor) else x[0]
        if num_targets is not None and self.add_self_loops:
            raise InputError("A bipartite graph has no self loops: pass add_self_loops=False.")
        edge_index, edge_weight = to_edge_list(edge_index, edge_weight)
        rows, kept = self._rows(x)
        return self._spread(rows, edge_index, edge_weight, num_targets, kept)

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight[:, None] * x_j

    def message_and_aggregate(
        self,
        edge_index: Tensor,
        x: Tensor,
        edge_weight: Optional[Tensor],  # noqa: UP045 (PyG's inspector cannot read "|")
        num_targets: Optional[int],  # noqa: UP045
        kept: Optional[Tensor],  # noqa: UP045
    ) -> Tensor:
        return neighbour_sum(
            x,
            *to_edge_list(edge_index, edge_weight),
            num_targets=num_targets,
            source_weight=kept,
            normalize=self.normalize,
            add_self_loops=self.add_self_loops,
            edge_mask=self._explainer_mask()
            if self.explain and self._edge_mask is not None
            else None,
        )

    def _explainer_mask(self) -> Tensor:
        """Return the explainer's mask, one factor per edge. Self loops are left unmasked."""
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        return mask.where(self._loop_mask, 1) if self.add_self_loops else mask

    def _rows(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the row that each node sends, and optional dropout factors for those rows."""
        if not x.is_floating_point():
            raise InputError("Propagation takes features, not node ids. Look the ids up first.")
        return x, None

    def _spread(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None,
        num_targets: int | None,
        kept: Tensor | None,
    ) -> Tensor:
        size = len(x), len(x) if num_targets is None else num_targets
        # GraphMaskExplainer puts a function of each edge's message on the layer itself.
        if not self.fuse or (self.explain and "explain_message" in vars(self)):
            x = x if kept is None else x * kept[:, None]
            edge_index, edge_weight = self._per_edge(x, edge_index, edge_weight, num_targets)
            if self.explain:
                # PyG gives a subclass its parent's generated `propagate`, which cannot explain, so
                # the generic one is called. The branches go one by one, because GraphMaskExplainer
                # expects messages as wide as the output.
                send = partial(MessagePassing.propagate, self, edge_index, size)
                parts = x.chunk(self._branches, dim=1)
                return torch.cat([send(x=part, edge_weight=edge_weight) for part in parts], dim=1)
        elif self.explain or torch.compiler.is_compiling():
            # `propagate` never fuses while explaining, and no EdgeIndex can be made in a trace.
            return self.update(
                self.message_and_aggregate(edge_index, x, edge_weight, num_targets, kept)
            )
        else:
            # `propagate` only fuses for edges tagged as sorted. Our product takes them in any
            # order.
            edge_index = EdgeIndex(edge_index.contiguous(), sparse_size=size, sort_order="col")
        # propagate_type: (x: Tensor, edge_weight: Optional[Tensor], num_targets: Optional[int],
        #                  kept: Optional[Tensor])
        return self.propagate(
            edge_index, x=x, edge_weight=edge_weight, num_targets=num_targets, kept=kept, size=size
        )

    def _per_edge(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, num_targets: int | None
    ) -> tuple[Tensor, Tensor]:
        """Return the edges, including the added self loops, and their final weights."""
        weights = x.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight
        weights, loops = edge_coefficients(
            edge_index, weights, len(x), num_targets, self.normalize, self.add_self_loops
        )
        if loops is None:
            return edge_index, weights
        # PyG's edge masks assume one loop per node, placed after all other edges.
        is_loop = edge_index[0] == edge_index[1]
        nodes = torch.arange(len(x), device=x.device)
        loops = loops.index_add(0, edge_index[0, is_loop], weights[is_loop])
        edge_index = torch.cat([edge_index[:, ~is_loop], nodes.expand(2, -1)], dim=1)
        return edge_index, torch.cat([weights[~is_loop], loops])


def _bipartite_targets(x: Tensor | OptPairTensor, edge_index: Adj, size: Size) -> int | None:
    """Return the number of targets of a bipartite graph, or ``None`` for one set of nodes."""
    is_pair = not isinstance(x, Tensor)
    rows = [None if part is None else part.size(0) for part in (x if is_pair else (x, None))]
    if size is not None:
        if len(size) != 2:
            raise InputError(f"size must be a pair (sources, targets), not {size}.")
        for side, count, stated in zip(("source", "target"), rows, size, strict=True):
            if count is not None and stated is not None and count != stated:
                raise InputError(f"size is {tuple(size)}, but x has {count} {side} rows.")
    num_sources, num_targets = rows
    if num_targets is None and size is not None:
        num_targets = size[1]
    if is_pair and num_targets is not None:
        return num_targets
    if is_sparse(edge_index):
        num_targets = edge_index.size(0)
        num_sources = edge_index.size(1)
    elif is_pair and isinstance(edge_index, EdgeIndex):
        num_targets = edge_index.num_cols
    return None if num_targets == num_sources else num_targets
