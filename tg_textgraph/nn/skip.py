"""The default model: a linear classifier of the NBSVM and SGC family, on a word graph."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.ops import neighbour_sum


class SkipGCN(torch.nn.Module):
    r"""A model that scores documents attached to a :class:`~tg_textgraph.graph.WordGraph`.

    .. math::
        \underbrace{A_w W_w + A_p W_p + A_t W_t}_{\text{skip}}
        + \underbrace{B \, (S \, W_s) + X W_x}_{\text{two hops}} + b

    The model is linear. A document aggregates its words, phrases and topics in one hop, and its
    words' character n-grams (:math:`S`) in two. As in SGC, propagation over the word-word edges
    is done beforehand, and comes in as the document features :math:`X`.

    Args:
        sizes: The number of nodes of each type: the graph's ``sizes``.
        in_channels: The width of ``data["document"].x``.
        out_channels: The number of classes.

    Example:
        >>> from tg_textgraph.graph import WordGraph
        >>> graph = WordGraph().fit(["red apple", "green apple", "fast car"])
        >>> data = graph.attach(["red car", "apple"])
        >>> SkipGCN(graph.sizes, data["document"].x.size(1), out_channels=3)(data).shape
        torch.Size([2, 3])
    """

    def __init__(self, sizes: Mapping[str, int], in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.convs: Any = torch.nn.ModuleDict(
            {kind: TextGCNConv(size, out_channels, normalize=False) for kind, size in sizes.items()}
        )
        self.weight = torch.nn.Parameter(torch.zeros(in_channels, out_channels))
        self.bias = torch.nn.Parameter(torch.zeros(out_channels))

    def reset_parameters(self) -> None:
        for conv in self.convs.values():
            conv.reset_parameters()
        torch.nn.init.zeros_(self.weight)
        torch.nn.init.zeros_(self.bias)

    def forward(self, data: HeteroData) -> Tensor:
        """Return each document's logits, ``[documents, out_channels]``."""
        x = data["document"].x.to(self.weight.dtype)
        out = x @ self.weight + self.bias
        for kind, conv in self.convs.items():
            target = "word" if kind == "piece" else "document"
            edges = data[kind, "in", target]
            nodes = data[kind].n_id, data["word"].n_id if kind == "piece" else x
            aggregated = conv(nodes, edges.edge_index, edges.edge_weight)
            if kind == "piece":
                onward = data["word", "spells", "document"]
                aggregated = neighbour_sum(
                    aggregated, onward.edge_index, onward.edge_weight, num_targets=len(x)
                )
            out = out + aggregated
        return out
