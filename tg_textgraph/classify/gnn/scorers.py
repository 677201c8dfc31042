"""Scoring new documents with a module that was trained on a graph of documents and words.

A new document only receives edges. So the degrees and states of the graph's own nodes stay as
training left them, and no document affects another.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.classify.gnn import inputs, tensors
from tg_textgraph.classify.gnn.corpus_graph import CorpusGraph
from tg_textgraph.classify.gnn.frozen import FrozenGCN
from tg_textgraph.classify.scorer import Contributions, Outputs, Scorer, not_stored
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.links import Links

_GRADIENT_STEPS = 8


@dataclass(frozen=True)
class ModuleScorer(Scorer):
    """Any module, which is run on the whole graph with the new documents attached."""

    corpus: CorpusGraph
    network: torch.nn.Module
    #: The module's options that validation chose.
    tuned: dict[str, float]

    @property
    def graph(self) -> TextGraphBuilder:
        return self.corpus.builder

    @property
    def encoder_width(self) -> int:
        return self.corpus.facts["num_features"]

    @property
    def link_graph(self) -> LinkGraph | None:
        return self.graph.link_graph

    @torch.no_grad()
    def score(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Outputs:
        data, usable = self.corpus.attach(texts, vectors, links)
        scores = inputs.logits(self.network.eval(), data)[-len(texts) :]
        return Outputs.of_scores(scores.double().cpu().numpy(), usable)

    def words(self) -> list[str]:
        return self.graph.nodes_.words

    def module(self) -> torch.nn.Module:
        return self.network

    def training_graph(self) -> Data:
        return self.corpus.named(self.corpus.data, self.corpus.nodes, self.corpus.ids)

    def graph_of(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Data:
        data, _ = self.corpus.attach(texts, vectors, links)
        new = torch.arange(self.corpus.data.num_nodes, data.num_nodes)
        return self.corpus.named(data, new, [str(row) for row in range(len(texts))])

    def state_dict(self) -> dict[str, Any]:
        return {
            "graph": tensors.to_arrays(self.graph.private_state_dict()),
            "data": tensors.graph_arrays(self.corpus.data),
            "nodes": self.corpus.nodes.cpu().numpy(),
            "short": self.corpus.short,
            "ids": self.corpus.ids,
            "facts": self.corpus.facts,
            "tuned": self.tuned,
            "model": tensors.weight_arrays(self.network),
        }


@dataclass(frozen=True, kw_only=True)
class FrozenScorer(Scorer):
    """Text GCN or the gated GCN, which need only the states of the words and topics to predict."""

    name: str
    builder: TextGraphBuilder
    short: bool
    frozen: FrozenGCN
    #: The same model on its whole graph. A saved model does not keep it.
    whole: ModuleScorer | None = None

    @property
    def graph(self) -> TextGraphBuilder:
        return self.builder

    @property
    def encoder_width(self) -> int:
        return len(self.frozen.head)

    def score(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Outputs:
        edge_index, weights, loops = self._connect(texts)
        x = torch.from_numpy(vectors).to(weights.device)
        embeddings, scores = self.frozen(x, edge_index, weights, loops)
        return Outputs(
            scores=scores.cpu().numpy(),
            embeddings=embeddings.float().cpu().numpy(),
            usable=(loops < 1).cpu().numpy(),
        )

    def words(self) -> list[str]:
        return self.builder.nodes_.words

    def word_outputs(self) -> Outputs:
        count = len(self.words())
        scores = self.frozen.scores[:count].float().cpu().numpy()
        return Outputs(
            scores=scores - scores.mean(axis=1, keepdims=True),
            embeddings=self.frozen.embeddings[:count].float().cpu().numpy(),
            usable=np.ones(count, bool),
        )

    def topic_embeddings(self) -> np.ndarray:
        return self.frozen.embeddings[len(self.words()) :].float().cpu().numpy()

    def explain(
        self, text: Document, vector: np.ndarray, direction: np.ndarray, links: Links | None = None
    ) -> Contributions:
        """Return the integrated gradients from a document with no edge or vector to this one."""
        edge_index, weights, loops = self._connect([text])
        x = torch.from_numpy(vector).to(weights.device)

        def score(own_x: Tensor, own_weights: Tensor, own_loops: Tensor) -> Tensor:
            _, scores = self.frozen(own_x, edge_index, own_weights, own_loops)
            return scores[0] @ torch.from_numpy(direction).to(scores)

        by_vector = torch.zeros_like(x)
        by_edge = torch.zeros_like(weights)
        for step in range(_GRADIENT_STEPS):
            share = (step + 0.5) / _GRADIENT_STEPS
            with torch.enable_grad():
                scaled_x = (share * x).requires_grad_()
                scaled_weights = (share * weights).requires_grad_()
                x_gradient, weight_gradient = torch.autograd.grad(
                    score(scaled_x, scaled_weights, loops),
                    [scaled_x, scaled_weights],
                    materialize_grads=True,
                )
            by_vector += x * x_gradient / _GRADIENT_STEPS
            by_edge += weights * weight_gradient / _GRADIENT_STEPS
        # The weight of the document's own loop falls as words are added, so they share its effect.
        empty = score(torch.zeros_like(x), torch.zeros_like(weights), torch.ones_like(loops))
        rest = score(x, weights, loops) - empty - by_vector.sum() - by_edge.sum()
        by_edge += rest * weights / weights.sum().clamp(min=1e-12)

        names = self.builder.known_tokens([text]).words
        by_node = dict(zip(edge_index[0].tolist(), by_edge.tolist(), strict=True))
        words = {names[node]: value for node, value in by_node.items() if node < len(names)}
        topics = {node - len(names): value for node, value in by_node.items() if node >= len(names)}
        return Contributions(words, topics=topics, encoder=float(by_vector.sum()))

    def module(self) -> torch.nn.Module:
        return self._whole().module()

    def training_graph(self) -> Data:
        return self._whole().training_graph()

    def graph_of(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Data:
        return self._whole().graph_of(texts, vectors)

    def state_dict(self) -> dict[str, Any]:
        graph = tensors.to_arrays(self.builder.private_state_dict() | {"documents": []})
        return {"graph": graph, "short": self.short, "model": tensors.weight_arrays(self.frozen)}

    def _whole(self) -> ModuleScorer:
        if self.whole is None:
            raise not_stored(self.name)
        return self.whole

    def _connect(self, texts: list[Document]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the edges to the documents, their normalised weights, and those of the loops.

        The sources are the words and topics, which are numbered from 0.
        """
        device = self.frozen.scale.device
        edges = self.builder.document_edges(texts)
        edge_index = torch.from_numpy(np.stack([edges.col, edges.row])).long().to(device)
        edge_weight = torch.from_numpy(edges.data).double().to(device)
        weights, loops = self.frozen.normalize(edge_index, edge_weight, len(texts))
        return edge_index, weights, loops
