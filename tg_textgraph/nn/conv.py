"""The graph convolution of Text GCN."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import UninitializedParameter, is_lazy
from torch_geometric.typing import Adj, OptPairTensor, Size

from tg_textgraph._errors import InputError, check_integer, check_share
from tg_textgraph.nn.propagation import Propagation
from tg_textgraph.ops import neighbour_sum
from tg_textgraph.ops.adjacency import to_edge_list
from tg_textgraph.ops.dropout import dropout
from tg_textgraph.ops.memo import memo_of

LAZY = -1


class TextGCNConv(Propagation):
    r"""The convolution from `"Graph Convolutional Networks for Text Classification"
    <https://arxiv.org/abs/1809.05679>`_.

    .. math::
        X' = D^{-1/2} (A + I) D^{-1/2} \, X \, W

    It computes what PyG's ``GCNConv`` does, without a message per edge. A graph is sorted and
    normalised when it is first seen, and again whenever its tensors change.

    Args:
        in_channels: The width of the input, or for node ids the number of nodes in the whole graph.
            At -1 it is taken from the first input, which must then contain the highest id.
            Of a pair ``(sources, targets)`` only the first is used: targets add no features.
        out_channels: The width of the output.
        dropout: The share of inputs dropped in training. For node ids, whole nodes are dropped.
        bias: Whether to add a bias. The paper has none.
        normalize: Turn this off for weights that are normalised already.
        add_self_loops: Give a loop of weight 1 to each node without one. By default, only
            when normalising. Bipartite graphs need it off.

    Shapes:
        - **x:** integer node ids ``[N, 1]``, which stand for one-hot rows, or dense or sparse
          features ``[N, in_channels]``. For a bipartite graph, a pair of them.
        - **edge_index:** ``[2, E]``, an ``EdgeIndex``, or a transposed sparse matrix.
        - **edge_weight:** ``[E]``, optional.
        - **size:** ``(sources, targets)``, optional. It gives the number of targets that
          ``(x, None)`` leaves open. Without it, there are as many as the sources, as in PyG.
        - **output:** ``[N, out_channels]``, or one row for each target.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> TextGCNConv(3, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        *,
        dropout: float = 0.0,
        bias: bool = False,
        normalize: bool = True,
        add_self_loops: bool | None = None,
    ) -> None:
        super().__init__(normalize=normalize, add_self_loops=add_self_loops)
        if isinstance(in_channels, tuple | list) and len(in_channels) == 2:
            in_channels = in_channels[0]
        if in_channels != LAZY:
            check_integer("in_channels, unless it is -1,", in_channels, 1)
        check_integer("out_channels", out_channels, 1)
        check_share("dropout", dropout)
        self.in_channels = int(in_channels)
        self.out_channels = int(out_channels)
        self.dropout = dropout

        width = self._branches * out_channels
        self.weight: Any = (
            UninitializedParameter()
            if in_channels == LAZY
            else torch.nn.Parameter(torch.empty(in_channels, width))
        )
        self.bias = torch.nn.Parameter(torch.empty(width)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights by Glorot's rule, and zero the bias."""
        super().reset_parameters()
        if not is_lazy(self.weight):
            for branch in self.weight.detach().split(self.out_channels, dim=1):
                torch.nn.init.xavier_uniform_(branch)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        size: Size = None,
    ) -> Tensor:
        """Return each node's new row, from its own and its neighbours' rows of ``x``."""
        return self._finish(super().forward(x, edge_index, edge_weight, size))

    def _finish(self, sums: Tensor) -> Tensor:
        """Return the layer's output, from each node's sum over its neighbours."""
        return sums if self.bias is None else sums + self.bias

    def _rows(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.in_channels == LAZY:
            self._materialize(x.size(-1) if x.is_floating_point() else int(x.max()) + 1)
        rows = self._transform(x)
        if self.training and self.dropout and not x.is_floating_point():
            return rows, dropout(rows.new_ones(len(rows)), self.dropout, True)
        return rows, None

    def _transform(self, x: Tensor) -> Tensor:
        """Return ``dropout(X) @ W``, or for node ids the rows of ``W`` without any dropout."""
        if x.is_floating_point() and x.dim() == 2 and x.size(1) == self.in_channels:
            if x.layout == torch.strided:
                # With few outputs, MKL is twice as fast on a weight in the layout of `Linear`.
                weight = self.weight.T.contiguous().T if x.is_cpu else self.weight
                return dropout(x, self.dropout, self.training) @ weight
            entries, values = to_edge_list(x, None)
            if values is not None:
                values = dropout(values, self.dropout, self.training)
            return neighbour_sum(self.weight, entries, values, num_targets=x.size(0))
        if x.is_floating_point() or x.dim() == 0 or x.shape[1:] not in ((), (1,)):
            message = (
                f"x must be integer node ids [N, 1] or float features [N, {self.in_channels}], "
                f"not {x.dtype} in the shape {list(x.shape)}."
            )
            if self.explain:
                message += " An explainer that masks nodes needs features: use LSAFeatures."
            raise InputError(message)
        return self._look_up(x.reshape(-1))

    def _look_up(self, ids: Tensor) -> Tensor:
        def is_every_node() -> bool:
            if not len(ids):
                return False
            misplaced = (ids != torch.arange(len(ids), device=ids.device)).any()
            lowest, highest, is_misplaced = torch.stack([*ids.aminmax(), misplaced]).tolist()
            if lowest < 0 or highest >= self.in_channels:
                raise InputError(
                    f"x holds the node ids {lowest} to {highest}, but in_channels "
                    f"is {self.in_channels}. Set it to the number of nodes in the whole graph."
                )
            return len(ids) == self.in_channels and not is_misplaced

        # On a prepared graph, caching the answer saves a GPU synchronisation at every step.
        if not torch.compiler.is_compiling() and memo_of(ids).get(self.in_channels, is_every_node):
            return self.weight
        return self.weight.index_select(0, ids)

    @torch.inference_mode(False)
    def _materialize(self, in_channels: int) -> None:
        self.in_channels = in_channels
        self.weight.materialize((in_channels, self._branches * self.out_channels))
        self.reset_parameters()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # An uninitialised weight cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or is_lazy(self.weight))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        stored = state_dict.get(f"{prefix}weight")
        if self.in_channels == LAZY and stored is not None and not is_lazy(stored):
            self._materialize(len(stored))
        super()._load_from_state_dict(state_dict, prefix, *rest)
