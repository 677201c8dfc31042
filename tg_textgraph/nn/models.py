"""Stacks of convolutions that give each node a row of class scores."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import Adj

from tg_textgraph._errors import check_integer
from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.nn.gated_conv import GatedGCNConv
from tg_textgraph.nn.partial import PartialGraph, is_plain
from tg_textgraph.ops.adjacency import to_edge_list


class _Stack(torch.nn.Module):
    """A sequence of convolutions. Subclasses choose the layers and the activation."""

    def __init__(self, convs: Iterable[TextGCNConv]) -> None:
        super().__init__()
        self.convs: Any = torch.nn.ModuleList(convs)

    def reset_parameters(self) -> None:
        for conv in self.convs:
            conv.reset_parameters()

    def forward(
        self,
        x: Tensor,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        num_sampled_nodes: list[int] | None = None,
    ) -> Tensor:
        """Return each node's logits, ``[N, out_channels]``.

        With a sampled batch's ``num_sampled_nodes``, only its input nodes' logits are returned, and
        on a CPU each layer leaves out the nodes that those do not depend on.
        """
        # While PyG traces a model, every argument is a placeholder.
        counts = num_sampled_nodes if isinstance(num_sampled_nodes, list | tuple) else None
        if counts and self._can_trim(x):
            return self._trimmed(x, edge_index, edge_weight, counts[0])
        out = self.convs[-1](self.embed(x, edge_index, edge_weight), edge_index, edge_weight)
        return out[: counts[0]] if counts else out

    def _can_trim(self, x: Tensor) -> bool:
        # A GPU would wait to check each smaller graph, and a compiler would trace each anew.
        if not x.is_cpu or torch.compiler.is_compiling():
            return False
        # The steps of a subclass may read any node.
        steps = self.embed, self.activate
        are_ours = all(getattr(step, "__module__", None) == __name__ for step in steps)
        return are_ours and all(map(is_plain, self.convs))

    def _trimmed(
        self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None, num_scored: int
    ) -> Tensor:
        graph = PartialGraph(*to_edge_list(edge_index, edge_weight), len(x))
        stops = [num_scored]
        while len(stops) < len(self.convs):
            stops.append(graph.reach(stops[-1]))
        for layer, conv in enumerate(self.convs):
            x = self.activate(x) if layer else x
            x = graph.rows(conv, x, 0, stops.pop())
        return x

    def embed(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None = None) -> Tensor:
        """Return the output of the last hidden layer, ``[N, hidden_channels]``."""
        for conv in list(self.convs)[:-1]:
            x = self.activate(conv(x, edge_index, edge_weight))
        return x

    def activate(self, x: Tensor) -> Tensor:
        """Return a hidden convolution's output after the activation."""
        return x


class TextGCN(_Stack):
    r"""The model from `"Graph Convolutional Networks for Text Classification"
    <https://arxiv.org/abs/1809.05679>`_. With two layers, its logits are

    .. math::
        S \, \mathrm{ReLU}(S X W_0) \, W_1

    Args:
        in_channels: ``data.num_nodes`` for node ids, or the width of the node features.
        hidden_channels: The width of each hidden layer; 200 in the paper.
        out_channels: The number of classes.
        num_layers: The number of convolutions.
        dropout: The dropout on each layer's input.
        **options: Passed to every :class:`TextGCNConv`.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> TextGCN(3, 16, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 2,
        dropout: float = 0.5,
        **options: Any,
    ) -> None:
        check_integer("num_layers", num_layers, 1)
        widths = [in_channels, *[hidden_channels] * (num_layers - 1), out_channels]
        super().__init__(
            TextGCNConv(width_in, width_out, dropout=dropout, **options)
            for width_in, width_out in pairwise(widths)
        )

    def activate(self, x: Tensor) -> Tensor:
        return x.relu()


class GatedGCN(_Stack):
    r"""Gao, Huang, Hu and Silamu's G-GCN. With two layers, its logits are

    .. math::
        S \, (\rho(F) \odot \delta(H)) \, W_2

    with :math:`F` and :math:`H` from a :class:`GatedGCNConv`. On a graph with topic nodes, it
    is their G-GCN-LDA.

    Args:
        in_channels: ``data.num_nodes`` for node ids, or the width of the node features.
        hidden_channels: The width of each hidden layer.
        out_channels: The number of classes.
        num_layers: The number of convolutions, at least 2. All but the last are gated.
        dropout: The dropout on each layer's input.
        gate: See :class:`GatedGCNConv`.
        gate_first: See :class:`GatedGCNConv`.
        **options: Passed to every convolution.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> GatedGCN(3, 16, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 2,
        dropout: float = 0.5,
        gate: str = "bi-glu",
        gate_first: bool = False,
        **options: Any,
    ) -> None:
        check_integer("num_layers", num_layers, 2)
        options["dropout"] = dropout
        gated = [
            GatedGCNConv(width, hidden_channels, gate=gate, gate_first=gate_first, **options)
            for width in [in_channels, *[hidden_channels] * (num_layers - 2)]
        ]
        super().__init__([*gated, TextGCNConv(hidden_channels, out_channels, **options)])
