"""The baselines of the text graph literature, which also show how to build on our layers."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import Linear, global_max_pool, global_mean_pool
from torch_geometric.typing import Adj
from torch_geometric.utils import degree

from tg_textgraph._errors import check_integer, check_share
from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.nn.models import TextGCN
from tg_textgraph.nn.propagation import Propagation
from tg_textgraph.ops.adjacency import to_edge_list
from tg_textgraph.ops.dropout import dropout


class SGC(torch.nn.Module):
    r"""The linear model from `"Simplifying Graph Convolutional Networks"
    <https://arxiv.org/abs/1902.07153>`_.

    .. math::
        S^K X W + b

    It propagates the class scores, which are narrow, so it never stores :math:`S^K X`.

    Args:
        in_channels: ``data.num_nodes`` for node ids, or the width of the node features.
        out_channels: The number of classes.
        hops: The number of propagation steps, :math:`K`.

    Example:
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> SGC(3, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """

    def __init__(self, in_channels: int, out_channels: int, *, hops: int = 2) -> None:
        super().__init__()
        check_integer("hops", hops, 1, 100)
        self.conv = TextGCNConv(in_channels, out_channels)
        self.hops = torch.nn.ModuleList(Propagation() for _ in range(hops - 1))
        self.bias = torch.nn.Parameter(torch.zeros(out_channels))

    def reset_parameters(self) -> None:
        """Draw all weights anew."""
        self.conv.reset_parameters()
        torch.nn.init.zeros_(self.bias)

    def powers(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None) -> list[Tensor]:
        r"""Return :math:`S^k X W` for each :math:`k` from 1 to :math:`K`."""
        powers = [self.conv(x, edge_index, edge_weight)]
        for hop in self.hops:
            powers.append(hop(powers[-1], edge_index, edge_weight))
        return powers

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None = None) -> Tensor:
        """Return each node's logits, ``[N, out_channels]``."""
        return self.powers(x, edge_index, edge_weight)[-1] + self.bias


class SSGC(SGC):
    r"""S²GC, from `"Simple Spectral Graph Convolution"
    <https://openreview.net/forum?id=CYO5T-YjWZV>`_. It takes :class:`SGC`'s arguments.

    .. math::
        \frac{1}{K} \sum_{k=1}^K S^k X W + b

    The paper also mixes in a twentieth of each node's own input. A document's own input is only
    its id, so that term is left out.
    """

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None = None) -> Tensor:
        """Return each node's logits, ``[N, out_channels]``."""
        return torch.stack(self.powers(x, edge_index, edge_weight)).mean(0) + self.bias


class WideMLP(torch.nn.Module):
    """The bag-of-words model from `"Bag-of-Words vs. Graph vs. Sequence in Text Classification"
    <https://arxiv.org/abs/2109.03777>`_: one wide hidden layer on a bag of words.

    A document's bag of words is its incoming edges, each counted once, normalised to length 1. So
    the graph needs neither word-word edges nor weights.

    Args:
        in_channels: ``data.num_nodes`` for node ids, or the width of the node features.
        hidden_channels: The width of the hidden layer; 1,024 in the paper.
        out_channels: The number of classes.
        dropout: The dropout on the words and on the hidden layer.
    """

    def __init__(
        self, in_channels: int, hidden_channels: int, out_channels: int, *, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.conv = TextGCNConv(in_channels, hidden_channels, dropout=dropout, normalize=False)
        self.bias = torch.nn.Parameter(torch.zeros(hidden_channels))
        self.out = Linear(hidden_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw all weights anew."""
        self.conv.reset_parameters()
        torch.nn.init.zeros_(self.bias)
        self.out.reset_parameters()

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None = None) -> Tensor:
        """Return each node's logits, ``[N, out_channels]``."""
        edge_index, _ = to_edge_list(edge_index, None)
        lengths = degree(edge_index[1], len(x)).clamp(min=1).sqrt()
        hidden = self.bias.addcdiv(self.conv(x, edge_index), lengths[:, None]).relu()
        return self.out(dropout(hidden, self.conv.dropout, self.training))


class BertGCN(torch.nn.Module):
    r"""The graph half of `"BertGCN" <https://arxiv.org/abs/2105.05727>`_.

    ``x`` has an encoder's vector for each document, and zeros for each word. The output is the
    logarithm of

    .. math::
        \lambda \, \mathrm{softmax}(\mathrm{GCN}(X)) + (1 - \lambda) \, \mathrm{softmax}(X W)

    ``TextGraphClassifier("bert-gcn")`` trains it together with the encoder.

    Args:
        in_channels: The width of the encoder's vectors.
        hidden_channels: The width of the GCN's hidden layer.
        out_channels: The number of classes.
        graph_share: The weight of the GCN's prediction, :math:`\lambda`.
        multi_label: Mix sigmoids in place of softmaxes, and return their logits.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        graph_share: float = 0.7,
        multi_label: bool = False,
    ) -> None:
        super().__init__()
        check_share("graph_share", graph_share)
        self.gcn = TextGCN(in_channels, hidden_channels, out_channels, bias=True)
        self.head = Linear(in_channels, out_channels)
        self.multi_label = multi_label
        self.graph_share = graph_share

    def reset_parameters(self) -> None:
        """Draw all weights anew."""
        self.gcn.reset_parameters()
        self.head.reset_parameters()

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: Tensor | None = None) -> Tensor:
        """Return each node's logits, ``[N, out_channels]``."""
        logits = torch.stack([self.gcn(x, edge_index, edge_weight), self.head(x)])
        shares = x.new_tensor([self.graph_share, 1 - self.graph_share]).log()[:, None, None]
        if self.multi_label:
            yes, no = ((F.logsigmoid(side) + shares).logsumexp(0) for side in (logits, -logits))
            return yes - no
        return (logits.log_softmax(2) + shares).logsumexp(0)


class TextING(torch.nn.Module):
    """The model from `"Every Document Owns Its Structure" <https://arxiv.org/abs/2004.13826>`_.

    It reads a batch of :class:`~tg_textgraph.datasets.DocumentGraphDataset`. A GRU updates each
    word from its neighbours, and a gated mean and maximum pool the words.

    Args:
        in_channels: The width of the words' vectors; with ``embed``, the number of word ids.
        hidden_channels: The width of a word's state; 96 in the paper.
        out_channels: The number of classes.
        steps: The number of updates.
        dropout: The dropout on the words' vectors and on the pooled vector.
        embed: Whether ``x`` is word ids, whose vectors are then learned.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        steps: int = 2,
        dropout: float = 0.5,
        embed: bool = False,
    ) -> None:
        super().__init__()
        check_integer("steps", steps, 1, 100)
        check_share("dropout", dropout)
        self.embed = embed
        self.dropout = dropout
        self.first = (torch.nn.Embedding if embed else Linear)(in_channels, hidden_channels)
        torch.nn.init.xavier_uniform_(self.first.weight)
        self.steps = torch.nn.ModuleList(Propagation(add_self_loops=False) for _ in range(steps))
        self.gru = torch.nn.GRUCell(hidden_channels, hidden_channels)
        self.readout = Linear(hidden_channels, 1 + hidden_channels)
        self.out = Linear(hidden_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw all weights anew."""
        self.first.reset_parameters()
        torch.nn.init.xavier_uniform_(self.first.weight)
        for layer in (self.gru, self.readout, self.out):
            layer.reset_parameters()

    def forward(
        self,
        x: Tensor,
        edge_index: Adj,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> Tensor:
        """Return each graph's logits, ``[graphs, out_channels]``."""
        if self.embed:
            x = dropout(self.first(x[:, 0]), self.dropout, self.training).tanh()
        else:
            x = self.first(dropout(x, self.dropout, self.training)).tanh()
        for step in self.steps:
            x = self.gru(step(x, edge_index, edge_weight), x)
        x = self.readout(x)
        x = x[:, :1].sigmoid() * x[:, 1:].tanh()
        pooled = global_mean_pool(x, batch) + global_max_pool(x, batch)
        return self.out(dropout(pooled, self.dropout, self.training))
