"""A trained stack of convolutions, cut down to what new documents need."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError
from tg_textgraph.classify.gnn import inputs as arguments
from tg_textgraph.nn.partial import PartialGraph

# Brings vectors of length 1 to where the papers' learning rates suit them.
_FEATURE_SCALE = 4.0


class WithHead(torch.nn.Module):
    """A stack of convolutions, plus a linear head on the encoder's vectors, as in BertGCN.

    A document's own loop weighs too little for its vector to count otherwise.
    """

    def __init__(self, stack: Any, encoded: int, classes: int) -> None:
        super().__init__()
        self.stack = stack
        self.head = torch.nn.Parameter(torch.zeros(encoded, classes))

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        features: Tensor | None = None,
        edge_type: Tensor | None = None,
        node_type: Tensor | None = None,
        num_sampled_nodes: list[int] | None = None,
    ) -> Tensor:
        """Return the class scores. The vectors are ``x`` or, if that holds ids, ``features``."""
        if x.is_floating_point():
            x = vectors = x * _FEATURE_SCALE
        elif features is None:
            raise InputError("This model has an encoder: also pass features=graph.features.")
        else:
            vectors = features * _FEATURE_SCALE
        parts = {"edge_weight": edge_weight, "edge_type": edge_type, "node_type": node_type}
        graph = Data(x, edge_index, num_sampled_nodes=num_sampled_nodes, **parts)
        scores = arguments.logits(self.stack, graph)
        scored = num_sampled_nodes[0] if num_sampled_nodes else None
        return scores[:scored] + vectors[:scored] @ self.head


class FrozenGCN(torch.nn.Module):
    """Each layer's input at the word and topic nodes, and the layers to read it with.

    Args:
        stack: A model that does not normalise. For node ids, it has a row for each of the
            ``nodes``, and a last one for any new document.
        nodes: The number of words and topics.
        encoded: The width of the documents' features, or 0 for node ids.
    """

    head: Tensor
    scale: Tensor
    scores: Tensor
    states: Tensor

    def __init__(self, stack: Any, nodes: int, encoded: int) -> None:
        super().__init__()
        self.stack = stack
        *hidden, last = stack.convs
        self.register_buffer("head", torch.zeros(encoded, last.out_channels))
        self.register_buffer("scale", torch.zeros(nodes))
        self.register_buffer("scores", torch.zeros(nodes, last.out_channels))
        width = last.in_channels if hidden else 0
        self.register_buffer("states", torch.zeros(len(hidden), nodes, width))
        self.double().eval().requires_grad_(False)

    @property
    def embeddings(self) -> Tensor:
        """The last hidden state of each word and topic or, with one layer, its scores."""
        return self.states[-1] if len(self.states) else self.scores

    @torch.no_grad()
    def freeze(
        self, model: Any, data: Data, shared: slice, in_parts: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Take over a trained model, and return every node's embedding and scores in its graph.

        ``in_parts`` is for a graph that training never sorted whole: it saves that copy's memory.
        """
        graph = data.edge_index, data.edge_weight
        parts = PartialGraph(*graph, data.num_nodes) if in_parts else None

        def convolve(conv: Any, x: Tensor) -> Tensor:
            return parts.in_parts(conv, x) if parts else conv(x, *graph)

        stack = model.stack if len(self.head) else model
        x = vectors = data.x * _FEATURE_SCALE if len(self.head) else data.x
        *hidden, last = stack.convs
        for layer, conv in enumerate(hidden):
            x = stack.activate(convolve(conv, x))
            self.states[layer] = x[shared]
        scores = convolve(last, x)
        if len(self.head):
            scores = scores + vectors @ model.head
        degree = torch.ones_like(scores[:, 0]).index_add_(0, data.edge_index[1], data.edge_weight)
        self.scores[:] = scores[shared]
        self.scale[:] = degree[shared].rsqrt()

        weights = stack.state_dict()
        if len(self.head):
            self.head[:] = model.head
        else:  # A new document takes the row that attached documents share, or else zeros.
            table = torch.nn.functional.pad(weights["convs.0.weight"], (0, 0, 0, 1))
            weights["convs.0.weight"] = table[shared.start : shared.stop + 1]
        self.stack.load_state_dict(weights)
        return x if len(self.states) else scores, scores

    def normalize(
        self, edge_index: Tensor, edge_weight: Tensor, documents: int
    ) -> tuple[Tensor, Tensor]:
        """Return the normalised weights of the edges to new documents, and of their loops."""
        degree = edge_weight.new_ones(documents).index_add_(0, edge_index[1], edge_weight)
        return edge_weight * self.scale[edge_index[0]] * degree.rsqrt()[edge_index[1]], 1 / degree

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, loops: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the embeddings and scores of new documents with the features ``x``."""
        used, sources = edge_index[0].unique(return_inverse=True)
        own = torch.arange(len(x), device=x.device)
        edge_index = torch.stack(
            [torch.cat([sources, len(used) + own]), torch.cat([edge_index[1], own])]
        )
        edge_weight = torch.cat([edge_weight, loops])

        x = x * _FEATURE_SCALE
        state = x
        if len(self.head):
            inputs = torch.nn.functional.pad(x, (0, 0, len(used), 0))
        else:
            inputs = torch.cat([used, torch.full_like(own, len(self.scale))])
        *hidden, last = self.stack.convs
        for conv, frozen in zip(hidden, self.states, strict=True):
            state = self.stack.activate(conv((inputs, own), edge_index, edge_weight))
            inputs = torch.cat([frozen[used], state])
        scores = last((inputs, own), edge_index, edge_weight) + x @ self.head
        return state if hidden else scores, scores
