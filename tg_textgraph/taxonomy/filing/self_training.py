"""One topic for each document: a linear model that starts from the topics' names, and self-trains.

Every score is linear in a document's two vectors, so each step yields a matrix of weights, and the
last is the saved model. Scores are in standard deviations about each document's mean.
"""

import numpy as np
from scipy import linalg, sparse, special

from tg_textgraph.linear.matrix import BIAS, DENSE, Weights
from tg_textgraph.linear.softmax import softmax_regression
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit

# docs/benchmarks.md says on which corpora these were chosen.
_FROM_CENTRED = 0.5
_FROM_WORD_GRAPH = 0.9
_FROM_RIDGE = 2.0
_SHARPNESS = 5.0
_RIDGE = 10.0
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 8
_INNER_PENALTY = 0.5
_LABEL_WEIGHT = 5.0
_FROM_LABELS = 2.0
_ENOUGH_LABELLED = 0.15
_FINAL_SHARPNESS = 3.0
# Accuracy is about this many times the share of documents on which the two spaces agree.
_ACCURACY_PER_AGREEMENT = 1.8
_NOWHERE_SHARPNESS = 10.0


class SelfTraining:
    """The documents that a model of topics learns from, and the steps of that learning.

    The steps work on centred features with a last column of ones, so their weights are
    ``[features + 1, topics]``.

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
        self.x = np.hstack([features - self.mean, np.ones((len(features), 1))], dtype=np.float32)
        self.gram = self.x.T @ self.x
        self.labelled = np.flatnonzero(known.sum(axis=1))
        self.members = known[self.labelled].toarray()
        self.members /= self.members.sum(axis=1, keepdims=True)

    def fit(self, misfit: np.ndarray | None) -> Weights:
        """Return the weights of the logits of "no topic" and then of each topic.

        ``misfit`` is positive for the documents that fit no topic. Without it, all fit one.
        """
        topics = self.graph.topics
        named = self._by_name()
        ridge_share = _FROM_RIDGE / max(map(len, topics.paths)) ** 0.5
        # With few documents a topic, further rounds would only confirm their mistakes.
        rounds = np.clip(np.log2(len(self.x) / len(topics)), _FEWEST_ROUNDS, _MOST_ROUNDS)
        weights = named
        for _ in range(int(rounds)):
            shares = special.softmax(_SHARPNESS * (self.x @ weights), axis=1)
            if misfit is not None:
                shares[misfit > 0] = 0
            shares[self.labelled] = _LABEL_WEIGHT * self.members
            sums = self.x.T @ shares
            centroids = np.vstack([unit(sums[:-1].T).T, np.zeros((1, len(topics)), np.float32)])
            # A topic gains from every ancestor's regression, so few documents a leaf will do.
            by_subtree = self._ridge(sums @ topics.below.T) @ topics.below
            weights = self._standard(named + self._standard(centroids))
            weights = self._standard(weights + ridge_share * self._standard(by_subtree))
        weights = self._sharpness(self.x @ weights) * weights + self._by_labels()
        weights = np.hstack([self._nowhere(weights, misfit), weights])
        return {DENSE: weights[:-1], BIAS: weights[-1] - self.mean @ weights[:-1]}

    def _by_name(self) -> np.ndarray:
        """Return weights that score a document by its similarity to each topic's own vectors."""
        graph, encoder = self.graph.topic_vectors
        rank = graph.shape[1]
        by_graph, by_encoder, by_centred = np.zeros((3, len(self.gram), len(graph)), np.float32)
        by_graph[:rank] = graph.T
        by_graph[-1] = graph @ self.mean[:rank]
        # The encoder's features are centred and of length 1. These weights give the earlier cosine.
        mean = self.vectors.encoder.mean(axis=0)
        spread = np.linalg.norm(self.vectors.encoder - mean, axis=1).mean()
        by_encoder[rank:-1] = spread * encoder.T
        by_encoder[-1] = encoder @ mean
        by_centred[rank:-1] = unit(encoder - encoder.mean(axis=0)).T
        named = self._standard(
            _FROM_WORD_GRAPH * self._standard(by_graph)
            + self._standard(by_encoder)
            + _FROM_CENTRED * self._standard(by_centred)
        )
        # The children that a user gives a topic are meant to cover it, so the topic itself is
        # penalised. Grown children are only some of its kinds.
        for number, node in enumerate(self.graph.topics.nodes):
            if node.children and all(child.seed for child in node.children):
                named[-1, number] -= _INNER_PENALTY
        return named

    def _sharpness(self, scores: np.ndarray) -> float:
        """Return the factor on the scores that makes their softmax about as sure as it is right.

        Self-training is sure even where it is wrong. So the accuracy is estimated from how often
        the graph's vectors and the encoder's vectors pick the same topic.
        """
        if not self.vectors.encoder.size:
            return _FINAL_SHARPNESS
        rows = slice(None, None, len(scores) // 2000 + 1)
        topics = self.graph.topic_vectors
        by_graph = (self.vectors.graph[rows] @ topics.graph.T).argmax(axis=1)
        by_encoder = (self.vectors.encoder[rows] @ topics.encoder.T).argmax(axis=1)
        trust = min(1.0, _ACCURACY_PER_AGREEMENT * float(np.mean(by_graph == by_encoder)))
        choices = _FINAL_SHARPNESS * np.linspace(0.3, 1, 29)
        sure = np.array(
            [special.softmax(c * scores[rows], axis=1).max(axis=1).mean() for c in choices]
        )
        return float(choices[np.abs(sure - trust * sure[-1]).argmin()])

    def _by_labels(self) -> np.ndarray:
        """Return the weights of a softmax regression on the labelled documents.

        They are scaled down where few of the documents or of the topics have labels.
        """
        topics = self.graph.topics
        weights = np.zeros((len(self.gram), len(topics)), np.float32)
        taught = self.members.any(axis=0)
        if taught.sum() > 1:
            # A document with several labels is a row for each, with a share of the weight.
            shares = self.members[:, taught]
            rows, classes = np.nonzero(shares)
            members = classes[:, None] == np.arange(taught.sum())
            x = self.x[self.labelled[rows], :-1]
            weights[:, taught] = softmax_regression(x, members, shares[rows, classes])
        leaves = topics.children.sum(axis=1) == 0
        enough = min(1, len(self.labelled) / len(self.x) / _ENOUGH_LABELLED)
        return np.float32(_FROM_LABELS * enough**0.5 * taught[leaves].mean() ** 2) * weights

    def _nowhere(self, weights: np.ndarray, misfit: np.ndarray | None) -> np.ndarray:
        """Return the weights of "no topic", which outscores all topics where ``misfit`` is > 0."""
        column = np.zeros((len(weights), 1), np.float32)
        if misfit is None or not (misfit > 0).any():
            column[-1] = -1e4
            return column
        all_topics = special.logsumexp(self.x @ weights, axis=1)
        wanted = all_topics + _NOWHERE_SHARPNESS * misfit.clip(-2, 2)
        column[:] = self._ridge(self.x.T @ (wanted - wanted.mean())[:, None], 1.0)
        column[-1] += wanted.mean()
        return column

    def _ridge(self, sums: np.ndarray, penalty: float = _RIDGE) -> np.ndarray:
        """Return the weights of a ridge regression, given ``x.T @ targets``."""
        ridged = self.gram + penalty * np.eye(len(self.gram), dtype=np.float32)
        return linalg.solve(ridged, sums, assume_a="pos")

    def _standard(self, weights: np.ndarray) -> np.ndarray:
        """Return the weights rescaled so that the scores have mean 0 and variance 1."""
        weights = weights - weights.mean(axis=1, keepdims=True)
        variance = np.vdot(weights, self.gram @ weights) / (len(self.x) * weights.shape[1])
        return weights / max(float(variance), 1e-12) ** 0.5
