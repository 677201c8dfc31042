"""Training the default model's convolution over documents.

The documents' vectors are smoothed over their graph by personalised PageRank, and a ridge
regression on the result gives each node its message: a score for each class. A labelled document
sends its own label instead. A document's score is the weighted mean of the messages that it gets.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import linalg
from sklearn.preprocessing import normalize

from tg_textgraph.graph.factorise import product_with
from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.linear.documents import NEAREST, DocumentGraph, Relations
from tg_textgraph.linear.matrix import FeatureMatrix
from tg_textgraph.linear.space import DocumentSpace
from tg_textgraph.text.links import Links

_MOST_ANCHORS = 10_000
_MOST_NEIGHBOURS = 30
# In a small corpus, a document's neighbours are at most this share of a class of average size.
_SHARE_OF_A_CLASS = 0.25
_RESTART = 0.2
_STEPS = 8
_RIDGE = 1.0
_ROWS_AT_ONCE = 8192
_COMPARED_EDGES = 100_000


class Convolution:
    """The graph of the training documents, and their vectors after smoothing over it.

    Args:
        labelled: A mask of the labelled documents, which are preferred as anchors.
        beliefs: The documents' labels, or else their probabilities by their texts alone.
    """

    def __init__(
        self,
        matrix: FeatureMatrix,
        *,
        rank: int,
        ids: list[str],
        links: Links,
        labelled: np.ndarray,
        beliefs: np.ndarray,
        seed: int,
    ) -> None:
        space = DocumentSpace.fit(matrix, rank, seed)
        parts = np.array_split(np.arange(len(matrix)), len(matrix) // _ROWS_AT_ONCE + 1)
        vectors = np.vstack([space(matrix.select(rows)) for rows in parts])
        anchors = _choose_anchors(matrix.usable, labelled, seed)
        few = int(_SHARE_OF_A_CLASS * len(anchors) / beliefs.shape[1])
        graph = DocumentGraph(
            space=space,
            ids=ids,
            anchors=anchors,
            vectors=vectors[anchors].astype(np.float16),
            neighbours=max(2, min(few, _MOST_NEIGHBOURS)),
            links=LinkGraph.fit(links) if links else None,
            strengths={},
        )
        relations = {NEAREST: graph.nearest(vectors, matrix.usable)}
        if graph.links is not None:
            relations |= graph.linked(graph.links.join(links))
        self.graph = replace(graph, strengths=relation_strengths(graph, relations, beliefs))
        #: ``[documents, nodes]``.
        self.adjacency = self.graph.adjacency(relations)
        #: The mean share of a document's edges that links and names give.
        total = sum(self.graph.strengths[name] * edges.sum() for name, edges in relations.items())
        nearest = self.graph.strengths[NEAREST] * relations[NEAREST].sum()
        self.linked_share = float(1 - nearest / total) if total else 0.0
        smoothed = self._smooth(vectors.astype(np.float32))
        self.smoothed = normalize(smoothed - smoothed.mean(axis=0))

    def messages(self, members: np.ndarray, weights: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return each node's message, ``[nodes, classes]``, in which 1 means yes and -1 no.

        Args:
            members: Each document's labels or pseudo-labels.
            weights: The weight of each document in the regression.
            known: A mask of the documents that send their own labels.
        """
        used = weights > 0
        x = np.hstack([self.smoothed, np.ones((len(self.smoothed), 1))], dtype=np.float64)
        weighted = x[used].T * weights[used]
        gram = weighted @ x[used] + _RIDGE * np.eye(x.shape[1])
        fitted = x @ linalg.solve(gram, weighted @ members[used], assume_a="pos")
        fitted[known] = members[known]
        return self.graph.of_every_node(2 * fitted - 1)

    def scores(self, messages: np.ndarray) -> np.ndarray:
        """Return the documents' scores. One that has no edge gets the mean message."""
        mean = messages.mean(axis=0)
        return self.adjacency @ (messages - mean) + mean

    def _smooth(self, vectors: np.ndarray) -> np.ndarray:
        multiply = product_with(self.adjacency.astype(np.float32))
        smoothed = vectors
        for _ in range(_STEPS):
            sent = torch.from_numpy(self.graph.of_every_node(smoothed).astype(np.float32))
            smoothed = (1 - _RESTART) * multiply(sent).numpy() + _RESTART * vectors
        return smoothed


def relation_strengths(
    graph: DocumentGraph, relations: Relations, beliefs: np.ndarray
) -> dict[str, float]:
    """Return each relation's squared correlation between the beliefs at the two ends of an edge.

    That needs no label, so it is precise even where labels are few. Edges that were drawn at random
    get almost nothing, and a relation that joins unlike documents gets 0.
    """
    centred = beliefs - beliefs.mean(axis=0)
    sent = graph.of_every_node(centred)
    sizes = np.zeros(len(graph))
    if graph.links is not None and graph.links.nodes:
        counts = [members.sum(axis=0) for members in graph.links.nodes.values()]
        sizes[len(beliefs) :] = np.concatenate(counts)
    strengths = {}
    for name, matrix in relations.items():
        edges = matrix.tocoo()
        sample = slice(None, None, edges.nnz // _COMPARED_EDGES + 1)
        rows, nodes, weights = edges.row[sample], edges.col[sample], edges.data[sample]
        own = centred[rows]
        others = sent[nodes]
        # A name's mean holds the document's own belief, which must not agree with itself.
        named = sizes[nodes] > 0
        others[named] -= own[named] / sizes[nodes[named], None]
        products = [
            weights @ np.einsum("ec,ec->e", a, b) for a, b in ((own, own), (others, others))
        ]
        covariance = max(weights @ np.einsum("ec,ec->e", own, others), 0)
        strengths[name] = float(min(covariance**2 / max(products[0] * products[1], 1e-24), 1))
    return strengths


def _choose_anchors(usable: np.ndarray, labelled: np.ndarray, seed: int) -> np.ndarray:
    """Return the usable rows, or a sample of them in which labelled rows fill up to half first."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(usable))
    is_preferred = labelled[rows] & (np.cumsum(labelled[rows]) <= _MOST_ANCHORS // 2)
    return np.sort(rows[np.argsort(~is_preferred, kind="stable")[:_MOST_ANCHORS]])
