"""The kinds of evidence that a document belongs to a topic.

Each clue is linear in a document's two vectors, so it is a matrix of weights, and so is any sum of
clues. The weights are ``[features + 1, topics]``. They act on the principal components of the
features, in which a ridge regression is a division, and their last row is a bias.
"""

import numpy as np
from scipy import linalg, sparse

from tg_textgraph.linear.matrix import BIAS, DENSE, Weights
from tg_textgraph.linear.softmax import softmax_regression
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit

Clues = dict[str, np.ndarray]

# The ridge penalty that whitens the names, for each document.
_NAME_RIDGE = 0.003
# The discriminant's penalty has a fixed part, and a part for each document.
_RIDGE = 3.0
_RIDGE_PER_DOCUMENT = 0.001
_REGRESSION_RIDGE = 10.0
# A topic's mean is shrunk as if it had so many more documents at the corpus's centre.
_SHRINKAGE = 2.0
_ENOUGH_LABELLED = 0.15


class ClueSpace:
    """The documents that a model of topics learns from, and the clues that they give.

    Args:
        vectors: The documents' vectors in the topic graph's two spaces.
        features: The documents' dense features, as the finished model reads them.
        known: ``[documents, topics]``, 1 where a document's own label names the topic.
    """

    def __init__(
        self, graph: TopicGraph, vectors: Vectors, features: np.ndarray, known: sparse.csr_array
    ) -> None:
        self.graph = graph
        self.vectors = vectors
        self.mean = features.mean(axis=0, dtype=np.float32)
        centred = (features - self.mean).astype(np.float32)
        squares, self.basis = linalg.eigh(centred.T @ centred)
        #: The documents' principal components, and a column of ones.
        self.x = np.hstack([centred @ self.basis, np.ones((len(centred), 1))], dtype=np.float32)
        #: The sum of the squares of each column of ``x``, as ``[features + 1, 1]``.
        self.squares = np.append(squares.clip(0), len(centred)).astype(np.float32)[:, None]
        self.labelled = np.flatnonzero(known.sum(axis=1))
        self.members = known[self.labelled].toarray()
        self.members /= self.members.sum(axis=1, keepdims=True)

    @property
    def label_trust(self) -> float:
        """A number that rises from 0 to 1 with the share of the documents that have labels."""
        return min(1, len(self.labelled) / len(self.x) / _ENOUGH_LABELLED) ** 0.5

    def given(self) -> Clues:
        """Return the clues from what the user gave: the topics' words, the tree and any labels.

        A plain similarity favours the names that are close to the whole corpus, whose topics are
        likely to be large. A centred one does not.
        """
        graph, encoder = self.graph.topic_vectors
        rank = graph.shape[1]
        by_graph = self._on_features(graph, start=0)
        clues = {
            "graph_name": self._plain(by_graph, graph @ self.mean[:rank]),
            "centred_graph_name": self.standard(by_graph),
        }
        if encoder.size:
            # The features are centred and of length 1, so this factor restores the plain cosine.
            mean = self.vectors.encoder.mean(axis=0)
            length = np.linalg.norm(self.vectors.encoder - mean, axis=1).mean()
            by_encoder = self._on_features(length * encoder, start=rank)
            centred = self._on_features(unit(encoder - encoder.mean(axis=0)), start=rank)
            clues |= {
                "name": self._plain(by_encoder, encoder @ mean),
                "centred_name": self.standard(centred),
                "whitened_name": self.standard(self.ridge(centred, _NAME_RIDGE * len(self.x))),
            }
        # The children that a user gives a topic are meant to cover it. Grown ones are only some.
        is_covered = [
            bool(node.children) and all(child.seed for child in node.children)
            for node in self.graph.topics.nodes
        ]
        return clues | {"covered": -self._bias(np.array(is_covered)), "labels": self._by_labels()}

    def learned(self, shares: np.ndarray) -> Clues:
        """Return the clues from a soft filing of the documents, ``[documents, topics]``."""
        sums = self.x.T @ shares
        sizes = sums[-1].copy()
        below = self.graph.topics.below
        regression = self.ridge(sums, _REGRESSION_RIDGE)
        # A topic gains from the regression of each ancestor's subtree, so few documents will do.
        by_ancestors = (
            regression @ below.T @ (below - sparse.eye_array(len(sizes), dtype=below.dtype))
        )
        sums[-1] = 0
        penalty = _RIDGE + _RIDGE_PER_DOCUMENT * len(self.x)
        means = sums / (sizes + _SHRINKAGE)
        discriminant = self.ridge(means, penalty)
        offsets = -(discriminant * means).sum(axis=0) / 2
        return {
            "centroid": self.standard(unit(sums.T).T),
            "discriminant": self.standard(discriminant),
            "discriminant_offset": self._bias(offsets / self.spread(discriminant)),
            "regression": self.standard(regression),
            "ancestors_regression": self.standard(by_ancestors),
            "size": self._bias(np.log(sizes + 1)),
        }

    def ridge(self, sums: np.ndarray, penalty: float) -> np.ndarray:
        """Return the weights of a ridge regression, given ``x.T @ targets``."""
        return sums / (self.squares + np.float32(penalty))

    def spread(self, weights: np.ndarray) -> float:
        """Return the standard deviation of the scores about each document's mean score."""
        variance = self.squares[:, 0] @ weights.var(axis=1) / len(self.x)
        return max(float(variance), 1e-12) ** 0.5

    def standard(self, weights: np.ndarray) -> np.ndarray:
        """Return the weights rescaled so that the scores have mean 0 and variance 1."""
        return (weights - weights.mean(axis=1, keepdims=True)) / self.spread(weights)

    def as_model(self, weights: np.ndarray) -> Weights:
        """Return the weights that give the same scores from the features themselves."""
        dense = self.basis @ weights[:-1]
        return {DENSE: dense, BIAS: weights[-1] - self.mean @ dense}

    def _on_features(self, vectors: np.ndarray, start: int) -> np.ndarray:
        """Return the weights of the topics' vectors, whose features begin at column ``start``."""
        weights = self.basis[start : start + vectors.shape[1]].T @ vectors.T
        return np.vstack([weights, np.zeros(len(vectors))], dtype=np.float32)

    def _bias(self, values: np.ndarray) -> np.ndarray:
        weights = np.zeros((self.x.shape[1], len(values)), np.float32)
        weights[-1] = values - values.mean()
        return weights

    def _plain(self, weights: np.ndarray, to_centre: np.ndarray) -> np.ndarray:
        """Return standard weights, with the names' similarities to the corpus's centre put back."""
        return self.standard(weights) + self._bias(to_centre / self.spread(weights))

    def _by_labels(self) -> np.ndarray:
        """Return the weights of a softmax regression on the labelled documents.

        They are scaled down where few of the documents or of the topics have labels.
        """
        topics = self.graph.topics
        weights = np.zeros((self.x.shape[1], len(topics)), np.float32)
        taught = self.members.any(axis=0)
        if taught.sum() > 1:
            # A document with several labels is a row for each, with a share of the weight.
            shares = self.members[:, taught]
            rows, classes = np.nonzero(shares)
            members = classes[:, None] == np.arange(taught.sum())
            x = self.x[self.labelled[rows], :-1]
            weights[:, taught] = softmax_regression(x, members, shares[rows, classes])
        leaves = topics.children.sum(axis=1) == 0
        return np.float32(self.label_trust * taught[leaves].mean() ** 2) * weights
