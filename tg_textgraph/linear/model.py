"""The trained default model: a word graph, perhaps a graph of documents, and weights for both."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tg_textgraph._errors import check_stored
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.options import Texts
from tg_textgraph.linear.documents import DocumentGraph
from tg_textgraph.linear.matrix import BIAS, DENSE, NEIGHBOUR, FeatureMatrix, Weights
from tg_textgraph.text.links import Links


@dataclass(frozen=True)
class LinearModel:
    """A fitted graph, which gives texts their features, and the weights that score those.

    If it has a graph of ``documents``, the weights include the message of each node in that.
    """

    graph: WordGraph
    weights: Weights
    documents: DocumentGraph | None = None

    @classmethod
    def of(cls, graph: WordGraph, weights: Weights, documents: DocumentGraph | None = None) -> Self:
        """Return a model whose weights are in single precision, as they will be when saved."""
        rounded = {name: block.astype(np.float32, copy=False) for name, block in weights.items()}
        return cls(graph, rounded, documents)

    @classmethod
    def from_state(cls, graph: WordGraph, state: dict[str, Any]) -> Self:
        """Restore a :meth:`state_dict`. ``graph`` is an unfitted graph with the same options."""
        graph.load_state_dict(state["graph"])
        weights = state["model"]
        documents = DocumentGraph.from_state(state["documents"]) if "documents" in state else None
        model = cls.of(graph, weights, documents)
        classes = len(weights[BIAS])
        expected = {kind: (size, classes) for kind, size in model.sizes.items()}
        shapes = {name: weights[name].shape for name in weights.keys() - {DENSE, BIAS}}
        check_stored(weights=shapes in ({}, expected) and weights[DENSE].shape[1] == classes)
        return model

    def state_dict(self) -> dict[str, Any]:
        """Return the arrays and plain values that a bundle stores."""
        state = {"graph": self.graph.state_dict(), "model": self.weights}
        if self.documents is not None:
            state["documents"] = self.documents.state_dict()
        return state

    def features(self, texts: Texts, vectors: np.ndarray, links: Links | None) -> FeatureMatrix:
        """Return the features of new documents, with their edges from the graph of documents."""
        matrix = FeatureMatrix.of(self.graph, texts, vectors)
        return matrix if self.documents is None else self.documents.join(matrix, links)

    def name(self, kind: str, node: int) -> str:
        """Return the text of a node of either graph."""
        if kind == NEIGHBOUR and self.documents is not None:
            return self.documents.name(node)
        return self.graph.name(kind, node)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of nodes of each type that has weights."""
        if self.documents is None:
            return self.graph.sizes
        return self.graph.sizes | {NEIGHBOUR: len(self.documents)}

    @property
    def rank(self) -> int:
        """The number of dense columns that come from the graph. The encoder's follow them."""
        return self.graph.vectors_.shape[1]

    def centred(self, scores: np.ndarray) -> np.ndarray:
        """Return the scores without the bias, and shifted so that each row's mean is zero."""
        scores = scores - self.weights[BIAS]
        return scores - scores.mean(axis=1, keepdims=True)

    def embeddings(self, matrix: FeatureMatrix, scores: np.ndarray) -> np.ndarray:
        """Return each document's summed word vectors beside its centred class scores."""
        centred = self.centred(scores)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
        return np.hstack([matrix.dense[:, : self.rank], centred], dtype=np.float32) / 2**0.5

    def graph_counts(self, matrix: FeatureMatrix) -> dict[str, int]:
        """Return the numbers of nodes and edges in the graph with these documents attached."""
        sizes = self.graph.sizes
        edges = {
            kind: int(np.count_nonzero(factors[0].data)) for kind, factors in matrix.factors.items()
        }
        counts = {
            "documents": len(matrix),
            "words": sizes.get("word", 0),
            "topics": sizes.get("topic", 0),
            "phrases": sizes.get("phrase", 0),
            "pieces": sizes.get("piece", 0),
            "doc_word_edges": edges.get("word", 0),
            "word_word_edges": self.graph.num_word_edges_,
            "doc_topic_edges": edges.get("topic", 0),
        }
        return counts | ({"neighbour_edges": edges[NEIGHBOUR]} if NEIGHBOUR in edges else {})
