"""The graph convolution of Text GCN."""

from typing import Optional

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, OptPairTensor
from torch_geometric.utils import is_sparse

from tg_textgraph._errors import InputError, check_integer, check_share
from tg_textgraph.ops import neighbour_sum
from tg_textgraph.ops.dropout import dropout
from tg_textgraph.ops.edges import to_edge_list
from tg_textgraph.ops.memo import memo
from tg_textgraph.ops.normalize import edge_coefficients


class TextGCNConv(MessagePassing):
    r"""The convolution from `"Graph Convolutional Networks for Text Classification"
    <https://arxiv.org/abs/1809.05679>`_.

    .. math::
        X' = D^{-1/2} (A + I) D^{-1/2} \, X \, W

    It computes what PyG's ``GCNConv`` does, without a message per edge. A graph is sorted and
    normalised when it is first seen, and again whenever its tensors change.

    Args:
        in_channels: The width of the input; for node ids, the number of nodes in the whole graph.
        out_channels: The width of the output.
        dropout: The share of inputs dropped in training. For node ids, whole nodes drop.
        bias: Whether to add a bias. The paper has none.
        normalize: Turn this off for weights that are normalised already.
        add_self_loops: Give a loop of weight 1 to each node without one. By default, only
            when normalising. Bipartite graphs need it off.

    Shapes:
        - **x:** integer node ids ``[N, 1]``, which stand for one-hot rows, or dense or sparse
          features ``[N, in_channels]``. For a bipartite graph, a pair of them.
        - **edge_index:** ``[2, E]``, an ``EdgeIndex``, or a transposed sparse matrix.
        - **edge_weight:** ``[E]``, optional.
        - **output:** ``[N, out_channels]``.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> TextGCNConv(3, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    SUPPORTS_FUSED_EDGE_INDEX = True
    _branches = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        bias: bool = False,
        normalize: bool = True,
        add_self_loops: bool | None = None,
    ) -> None:
        super().__init__(aggr="sum")
        check_integer("in_channels", in_channels, 1)
        check_integer("out_channels", out_channels, 1)
        check_share("dropout", dropout)
        self.in_channels = int(in_channels)
        self.out_channels = int(out_channels)
        self.dropout = dropout
        self.normalize = normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        # A subclass with its own `message` or `aggregate` gets one message per edge.
        steps = "message", "aggregate"
        self.fuse = all(getattr(type(self), step) is getattr(TextGCNConv, step) for step in steps)

        width = self._branches * out_channels
        self.weight = torch.nn.Parameter(torch.empty(in_channels, width))
        self.bias = torch.nn.Parameter(torch.empty(width)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights by Glorot's rule, and zero the bias."""
        super().reset_parameters()
        for branch in self.weight.detach().split(self.out_channels, dim=1):
            torch.nn.init.xavier_uniform_(branch)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self, x: Tensor | OptPairTensor, edge_index: Adj, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Each node's new row, from its own and its neighbours' rows of ``x``."""
        x, targets = (x, None) if isinstance(x, Tensor) else x
        num_targets = None if targets is None else targets.size(0)
        if is_sparse(edge_index) and edge_index.size(0) != edge_index.size(1):
            num_targets = edge_index.size(0)
        if num_targets is not None and self.add_self_loops:
            raise InputError("A bipartite graph has no self loops: pass add_self_loops=False.")
        edge_index, edge_weight = to_edge_list(edge_index, edge_weight)
        rows, kept = self._transform(x), None
        if self.training and self.dropout and not x.is_floating_point():
            kept = dropout(rows.new_ones(len(rows)), self.dropout, True)
        out = self._spread(rows, edge_index, edge_weight, num_targets, kept)
        return out if self.bias is None else out + self.bias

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
        """The factor per edge that PyG would put on its message. Added loops get none."""
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        return mask.where(self._loop_mask, 1) if self.add_self_loops else mask

    def _transform(self, x: Tensor) -> Tensor:
        """``dropout(X) @ W``, or for node ids a look-up, whose dropout the product applies."""
        if x.is_floating_point() and x.dim() == 2 and x.size(1) == self.in_channels:
            if x.layout == torch.strided:
                return dropout(x, self.dropout, self.training) @ self.weight
            entries, values = to_edge_list(x, None)
            if values is not None:
                values = dropout(values, self.dropout, self.training)
            return neighbour_sum(self.weight, entries, values, num_targets=x.size(0))
        if x.is_floating_point() or x.dim() == 0 or x.shape[1:] not in ((), (1,)):
            raise InputError(
                f"x must be integer node ids [N, 1] or float features [N, {self.in_channels}], "
                f"not {x.dtype} in the shape {list(x.shape)}."
            )
        return self._look_up(x.reshape(-1))

    def _look_up(self, ids: Tensor) -> Tensor:
        def is_every_node() -> bool:
            if len(ids) and (ids.min() < 0 or ids.max() >= self.in_channels):
                raise InputError(
                    f"x holds the node ids {int(ids.min())} to {int(ids.max())}, but in_channels "
                    f"is {self.in_channels}. Set it to the number of nodes in the whole graph."
                )
            return torch.equal(ids, torch.arange(self.in_channels).to(ids))

        # Remembering the answer spares a GPU from waiting for it at every step.
        if not torch.compiler.is_compiling() and memo([ids], self.in_channels, is_every_node):
            return self.weight
        return self.weight.index_select(0, ids)

    def _spread(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None,
        num_targets: int | None,
        kept: Tensor | None,
    ) -> Tensor:
        size = len(x), len(x) if num_targets is None else num_targets
        if not self.fuse:
            x = x if kept is None else x * kept[:, None]
            edge_index, edge_weight = self._per_edge(x, edge_index, edge_weight, num_targets)
        elif self.explain or torch.compiler.is_compiling():
            # `propagate` never fuses while explaining, and no EdgeIndex can be made in a trace.
            return self.update(
                self.message_and_aggregate(edge_index, x, edge_weight, num_targets, kept)
            )
        else:
            # This tag is what makes `propagate` fuse. Our product takes edges in any order.
            edge_index = EdgeIndex(edge_index.contiguous(), sparse_size=size, sort_order="col")
        # propagate_type: (x: Tensor, edge_weight: Optional[Tensor], num_targets: Optional[int],
        #                  kept: Optional[Tensor])
        return self.propagate(
            edge_index, x=x, edge_weight=edge_weight, num_targets=num_targets, kept=kept, size=size
        )

    def _per_edge(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, num_targets: int | None
    ) -> tuple[Tensor, Tensor]:
        """The edges, added loops included, with their final weights."""
        weights = x.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight
        weights, loops = edge_coefficients(
            edge_index, weights, len(x), num_targets, self.normalize, self.add_self_loops
        )
        if loops is None:
            return edge_index, weights
        # One loop per node, after all other edges: the order that PyG's edge masks assume.
        is_loop, nodes = edge_index[0] == edge_index[1], torch.arange(len(x), device=x.device)
        loops = loops.index_add(0, edge_index[0, is_loop], weights[is_loop])
        edge_index = torch.cat([edge_index[:, ~is_loop], nodes.expand(2, -1)], dim=1)
        return edge_index, torch.cat([weights[~is_loop], loops])
