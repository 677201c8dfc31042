"""The matrix form of the default model, which prediction and every solver share.

Documents' class scores are their feature matrix times the weights, plus a bias. The matrix has a
sparse block of columns for each type of node in the word graph, and one dense block.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import matmul
from typing import Self

import numpy as np
from scipy import sparse

from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.options import Texts

DENSE = "dense"
BIAS = "bias"
#: The block of the edges from a graph of documents. Its weights are the nodes' messages.
NEIGHBOUR = "neighbour"

#: The weights by block: ``[nodes, classes]`` under each node type, ``[columns, classes]`` under
#: ``DENSE``, and ``[classes]`` under ``BIAS``. A node type that is left out has weights of zero.
Weights = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class FeatureMatrix:
    """The features of some documents, with one row for each document.

    Attributes:
        factors: By node type, the sparse matrices whose product is its block of columns. Pieces
            have two factors, documents by words and words by pieces, which together are much
            smaller than their product. Every other type has one factor.
        nodes: By node type, the number in the whole graph of the node behind each column.
        dense: The sum of each document's word vectors, followed by the encoder's vector.
        usable: Whether each document has a known word, or a known part of one.
    """

    factors: dict[str, list[sparse.csr_array]]
    nodes: dict[str, np.ndarray]
    dense: np.ndarray
    usable: np.ndarray

    @classmethod
    def of(cls, graph: WordGraph, texts: Texts, vectors: np.ndarray | None = None) -> Self:
        """Return the features of texts in a fitted graph, with an encoder's ``vectors`` if any."""
        blocks = graph.blocks(texts)
        factors = {}
        for (kind, relation, target), edges in blocks.edges.items():
            if relation == "in" and target == "document":
                factors[kind] = [edges]
            elif relation == "in":
                factors[kind] = [blocks.edges[target, "spells", "document"], edges]
        dense = blocks.x if vectors is None else np.hstack([blocks.x, vectors])
        return cls(factors=factors, nodes=blocks.nodes, dense=dense, usable=blocks.usable)

    def __len__(self) -> int:
        return len(self.dense)

    def select(self, rows: np.ndarray) -> Self:
        """Return the features of the documents at these positions."""
        factors = {kind: [first[rows], *rest] for kind, (first, *rest) in self.factors.items()}
        return replace(self, factors=factors, dense=self.dense[rows], usable=self.usable[rows])

    def block(self, kind: str) -> sparse.csr_array:
        """Return the columns of one node type as a single matrix, ``[documents, nodes]``."""
        return reduce(matmul, self.factors[kind])

    def scores(self, weights: Weights) -> np.ndarray:
        """Return the class scores, ``[documents, classes]``.

        They are summed in double precision, so that a document's probabilities do not depend on
        which other documents are scored with it.
        """
        scores = self.dense @ weights[DENSE].astype(np.float64) + weights[BIAS]
        for kind, factors in self.factors.items():
            if kind in weights:
                scores += factors[0] @ self.messages(kind, weights)
        return scores

    def messages(self, kind: str, weights: Weights) -> np.ndarray:
        """Return the class scores that each column of a node type's first factor sends.

        For pieces, those columns are words, and each sends the sum of its pieces' weights.
        """
        sent = weights[kind][self.nodes[kind]].astype(np.float64)
        for factor in reversed(self.factors[kind][1:]):
            sent = factor @ sent
        return sent
