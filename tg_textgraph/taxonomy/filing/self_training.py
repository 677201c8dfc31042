"""One topic for each document: a linear model that starts from the topics' names, and self-trains.

Every score is linear in a document's two vectors, so each step yields a matrix of weights, and the
last is the saved model. Scores are in standard deviations about each document's mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from tg_textgraph.classify.linear.softmax import fit_head
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit

# docs/benchmarks.md says on which corpora these were chosen.
_FROM_CENTRED, _FROM_WORD_GRAPH, _FROM_RIDGE = 0.5, 0.9, 2.0
_SHARPNESS, _RIDGE = 5.0, 10.0
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 8
_INNER_PENALTY = 0.5
_LABEL_WEIGHT = 5.0
_FROM_LABELS, _ENOUGH_LABELLED = 2.0, 0.15
_FINAL_SHARPNESS = 3.0
# Accuracy is about this many times the share of documents on which the two spaces agree.
_ACCURACY_PER_AGREEMENT = 1.8
_NOWHERE_SHARPNESS = 10.0


@dataclass
class SelfTraining:
    """``features`` are those of the classifier, and ``known`` marks the labelled rows' topics."""

    graph: TopicGraph
    vectors: Vectors
    features: np.ndarray
    known: sparse.csr_array

    def __post_init__(self) -> None:
        self.mean = self.features.mean(axis=0, dtype=np.float32)
        self.x = np.hstack(
            [self.features - self.mean, np.ones((len(self.features), 1))], dtype=np.float32
        )
        self.gram = self.x.T @ self.x
        self.labelled = np.flatnonzero(self.known.sum(axis=1))
        self.members = self.known[self.labelled].toarray()
        self.members /= self.members.sum(axis=1, keepdims=True)

    def fit(self, misfit: np.ndarray | None) -> dict[str, np.ndarray]:
        """The weights of the logits. The first class is nowhere: where ``misfit`` is above 0."""
        topics, named = self.graph.topics, self._by_name()
        ridge_share = _FROM_RIDGE / max(map(len, topics.paths)) ** 0.5
        weights, fitting = named, 1 if misfit is None else (misfit <= 0)[:, None]
        # With few documents a topic, further rounds would only confirm their mistakes.
        rounds = np.clip(np.log2(len(self.x) / len(topics)), _FEWEST_ROUNDS, _MOST_ROUNDS)
        for _ in range(int(rounds)):
            shares = special.softmax(_SHARPNESS * (self.x @ weights), axis=1) * fitting
            shares[self.labelled] = _LABEL_WEIGHT * self.members
            sums = self.x.T @ shares
            centroids = np.vstack([unit(sums[:-1].T).T, np.zeros((1, len(topics)), np.float32)])
            # A topic gains from every ancestor's regression, so few documents a leaf will do.
            by_subtree = self._ridge(sums @ topics.below.T) @ topics.below
            weights = self._standard(named + self._standard(centroids))
            weights = self._standard(weights + ridge_share * self._standard(by_subtree))
        weights = self._sharpness(self.x @ weights) * weights + self._by_labels()
        weights = np.hstack([self._nowhere(weights, misfit), weights])
        return {"weight": weights[:-1], "bias": weights[-1] - self.mean @ weights[:-1]}

    def _by_name(self) -> np.ndarray:
        graph, encoder = self.graph.topic_vectors
        rank, mean = graph.shape[1], self.vectors.encoder.mean(axis=0)
        blocks = np.zeros((3, len(self.gram), len(graph)), np.float32)
        by_graph, by_encoder, by_centred = blocks
        by_graph[:rank], by_graph[-1] = graph.T, graph @ self.mean[:rank]
        # The features are centred and of length 1. This is the cosine before that was done.
        spread = np.linalg.norm(self.vectors.encoder - mean, axis=1).mean()
        by_encoder[rank:-1], by_encoder[-1] = spread * encoder.T, encoder @ mean
        by_centred[rank:-1] = unit(encoder - encoder.mean(axis=0)).T
        parts = zip((_FROM_WORD_GRAPH, 1, _FROM_CENTRED), blocks, strict=True)
        named = self._standard(sum(share * self._standard(block) for share, block in parts))  # type: ignore[arg-type]
        # A user's children of a topic are meant to cover it. Grown ones are only some of its kinds.
        covered = [
            {child.seed for child in node.children} == {True} for node in self.graph.topics.nodes
        ]
        named[-1] -= _INNER_PENALTY * np.array(covered)
        return named

    def _sharpness(self, scores: np.ndarray) -> float:
        """Self-training is sure even where it is wrong. Two independent guesses tell more."""
        if not self.vectors.encoder.size:
            return _FINAL_SHARPNESS
        rows, topics = slice(None, None, len(scores) // 2000 + 1), self.graph.topic_vectors
        first, second = (
            (x[rows] @ t.T).argmax(axis=1) for x, t in zip(self.vectors, topics, strict=True)
        )
        trust = min(1.0, _ACCURACY_PER_AGREEMENT * float(np.mean(first == second)))
        choices = _FINAL_SHARPNESS * np.linspace(0.3, 1, 29)
        sure = np.array(
            [special.softmax(c * scores[rows], axis=1).max(axis=1).mean() for c in choices]
        )
        return float(choices[np.abs(sure - trust * sure[-1]).argmin()])

    def _by_labels(self) -> np.ndarray:
        """Softmax regression, which counts less where few documents or topics have labels."""
        topics, weights = (
            self.graph.topics,
            np.zeros((len(self.gram), self.known.shape[1]), np.float32),
        )
        taught = self.members.any(axis=0)
        if taught.sum() > 1:
            rows, classes = np.nonzero(self.members[:, taught])
            members = classes[:, None] == np.arange(taught.sum())
            row_weights = self.members[:, taught][rows, classes, None]
            weights[:, taught] = fit_head(
                self.x[self.labelled[rows], :-1], members, row_weights
            ).for_logits()
        leaves = topics.children.sum(axis=1) == 0
        enough = min(1, len(self.labelled) / len(self.x) / _ENOUGH_LABELLED)
        return np.float32(_FROM_LABELS * enough**0.5 * taught[leaves].mean() ** 2) * weights

    def _nowhere(self, weights: np.ndarray, misfit: np.ndarray | None) -> np.ndarray:
        """A regression on the logit that would beat all topics together, just where it should."""
        column = np.zeros((len(weights), 1), np.float32)
        if misfit is None or not (misfit > 0).any():
            column[-1] = -1e4
            return column
        wanted = special.logsumexp(self.x @ weights, axis=1) + _NOWHERE_SHARPNESS * misfit.clip(
            -2, 2
        )
        column[:] = self._ridge(self.x.T @ (wanted - wanted.mean())[:, None], 1.0)
        column[-1] += wanted.mean()
        return column

    def _ridge(self, sums: np.ndarray, penalty: float = _RIDGE) -> np.ndarray:
        ridged = self.gram + penalty * np.eye(len(self.gram), dtype=np.float32)
        return linalg.solve(ridged, sums, assume_a="pos")

    def _standard(self, weights: np.ndarray) -> np.ndarray:
        weights = weights - weights.mean(axis=1, keepdims=True)
        variance = np.vdot(weights, self.gram @ weights) / (len(self.x) * weights.shape[1])
        return weights / max(float(variance), 1e-12) ** 0.5
