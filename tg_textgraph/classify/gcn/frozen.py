"""A trained stack of convolutions, cut down to what new documents need."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

# Brings vectors of length 1 to where the papers' learning rates suit them.
_FEATURE_SCALE = 4.0


class WithHead(torch.nn.Module):
    """As in BertGCN, a linear head reads the encoder's vectors beside the convolutions.

    A document's own loop weighs too little for its vector to count otherwise.
    """

    def __init__(self, stack: Any, encoded: int) -> None:
        super().__init__()
        self.stack = stack
        self.head = torch.nn.Parameter(torch.zeros(encoded, stack.convs[-1].out_channels))

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        if not len(self.head):
            return self.stack(x, edge_index, edge_weight)
        x = x * _FEATURE_SCALE
        return self.stack(x, edge_index, edge_weight) + x @ self.head


class FrozenGCN(torch.nn.Module):
    """Each layer's input at the word and topic nodes, and the layers to read it with.

    Args:
        stack: A model that does not normalise. For node ids, it has a row for each of the
            ``nodes``, and a last one of zeros for any new document.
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
        return self.states[-1] if len(self.states) else self.scores

    @torch.no_grad()
    def freeze(self, model: WithHead, data: Data, shared: slice) -> tuple[Tensor, Tensor]:
        """Take over a trained model, and return every node's embedding and scores in its graph."""
        graph = data.edge_index, data.edge_weight
        x = data.x * _FEATURE_SCALE if len(self.head) else data.x
        for layer, conv in enumerate(list(model.stack.convs)[:-1]):
            x = model.stack.activate(conv(x, *graph))
            self.states[layer] = x[shared]
        scores = model(data.x, *graph)
        degree = torch.ones_like(scores[:, 0]).index_add_(0, data.edge_index[1], data.edge_weight)
        self.scores[:], self.scale[:] = scores[shared], degree[shared].rsqrt()
        self.head[:] = model.head

        weights = model.stack.state_dict()
        if not len(self.head):
            weights["convs.0.weight"] = torch.nn.functional.pad(
                weights["convs.0.weight"][shared], (0, 0, 0, 1)
            )
        self.stack.load_state_dict(weights)
        return x if len(self.states) else scores, scores

    def normalize(
        self, edge_index: Tensor, edge_weight: Tensor, documents: int
    ) -> tuple[Tensor, Tensor]:
        """The final weights of the edges to new documents, and of those documents' loops."""
        degree = edge_weight.new_ones(documents).index_add_(0, edge_index[1], edge_weight)
        return edge_weight * self.scale[edge_index[0]] * degree.rsqrt()[edge_index[1]], 1 / degree

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, loops: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The embeddings and scores of new documents with the features ``x``."""
        used, sources = edge_index[0].unique(return_inverse=True)
        own = torch.arange(len(x), device=x.device)
        edge_index = torch.stack(
            [torch.cat([sources, len(used) + own]), torch.cat([edge_index[1], own])]
        )
        edge_weight = torch.cat([edge_weight, loops])

        x = x * _FEATURE_SCALE
        if len(self.head):
            state, inputs = x, torch.nn.functional.pad(x, (0, 0, len(used), 0))
        else:
            state, inputs = x, torch.cat([used, torch.full_like(own, len(self.scale))])
        *hidden, last = self.stack.convs
        for conv, frozen in zip(hidden, self.states, strict=True):
            state = self.stack.activate(conv((inputs, own), edge_index, edge_weight))
            inputs = torch.cat([frozen[used], state])
        scores = last((inputs, own), edge_index, edge_weight) + x @ self.head
        return state if hidden else scores, scores
