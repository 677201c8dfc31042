"""The trained default model: a word graph, and weights for its nodes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tg_textgraph._errors import check_stored
from tg_textgraph.graph import WordGraph
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix, Weights


@dataclass(frozen=True)
class LinearModel:
    """A fitted graph, which gives texts their features, and the weights that score those."""

    graph: WordGraph
    weights: Weights

    @classmethod
    def of(cls, graph: WordGraph, weights: Weights) -> Self:
        """Return a model whose weights are in single precision, as they will be when saved."""
        rounded = {name: block.astype(np.float32, copy=False) for name, block in weights.items()}
        return cls(graph, rounded)

    @classmethod
    def from_state(cls, graph: WordGraph, state: dict[str, Any]) -> Self:
        """Restore a :meth:`state_dict`. ``graph`` is an unfitted graph with the same options."""
        graph.load_state_dict(state["graph"])
        weights = state["model"]
        classes = len(weights[BIAS])
        expected = {kind: (size, classes) for kind, size in graph.sizes.items()}
        shapes = {name: weights[name].shape for name in weights.keys() - {DENSE, BIAS}}
        check_stored(weights=shapes in ({}, expected) and weights[DENSE].shape[1] == classes)
        return cls.of(graph, weights)

    def state_dict(self) -> dict[str, Any]:
        """Return the arrays and plain values that a bundle stores."""
        return {"graph": self.graph.state_dict(), "model": self.weights}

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
        return {
            "documents": len(matrix),
            "words": sizes.get("word", 0),
            "topics": sizes.get("topic", 0),
            "phrases": sizes.get("phrase", 0),
            "pieces": sizes.get("piece", 0),
            "doc_word_edges": edges.get("word", 0),
            "word_word_edges": self.graph.num_word_edges_,
            "doc_topic_edges": edges.get("topic", 0),
        }
