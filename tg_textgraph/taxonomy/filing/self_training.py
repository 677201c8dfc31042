"""One topic for each document: a linear model that starts from the topics' names, and self-trains.

Each round weighs the clues, files the documents, and draws new clues from that filing. What a clue
weighs depends on the round and on the corpus's traits, by a rule that ``benchmarks.filing.fit``
fitted on other corpora. The last round's sum of clues is the saved model.
"""

import json
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, special

from tg_textgraph.classify.hierarchy import descend
from tg_textgraph.linear.matrix import Weights
from tg_textgraph.taxonomy.filing.clues import Clues, ClueSpace
from tg_textgraph.taxonomy.filing.misfit import lead_over_chance
from tg_textgraph.taxonomy.filing.neighbours import Neighbours

SHIPPED = Path(__file__).parents[2] / "weights" / "filing.json"
#: The name of the one clue that is not linear: the topics of the nearest documents.
MESSAGES = "messages"

_NEIGHBOURS = 10
_MOST_FURTHER_ROUNDS = 5
# A topic's message is the logarithm of its share of the neighbours, plus this.
_LEAST_MESSAGE = 0.03
# The factors on standard scores that give a round's soft filing, and the trial of the last one.
_SHARPNESS = 6.0
_TRIAL_SHARPNESS = 3.0
# Below this range, a branch would win by its number of topics, and not by their scores.
_SHARPNESS_RANGE = (0.75, 30.0)
_LABEL_WEIGHT = 5.0
_NOWHERE_SHARPNESS = 10.0
_MEASURED_DOCUMENTS = 1000


class Rule(NamedTuple):
    """How to weigh the clues, and how often the result will be right.

    Attributes:
        rounds: For the first, the second, any further and the last round, the coefficients of the
            logarithm of each clue's weight on the corpus's traits. Weights of both signs would
            cancel, and go astray on a new corpus.
        accuracy: The coefficient of each of :meth:`SelfTraining.signs` in a logistic curve, which
            estimates the share of the documents that are filed rightly.
    """

    rounds: list[dict[str, list[float]]]
    accuracy: dict[str, float]

    @classmethod
    def shipped(cls, has_encoder: bool) -> Self:
        """Return the rule that comes with the package."""
        rules = json.loads(SHIPPED.read_text(encoding="utf-8"))
        return cls(**rules["with_encoder" if has_encoder else "without_encoder"])


class SelfTraining:
    """The state of a filing between its rounds.

    Args:
        misfit: It is positive for the documents that fit no topic. Without it, all fit one.
    """

    def __init__(self, space: ClueSpace, neighbours: Neighbours, misfit: np.ndarray | None) -> None:
        self.space = space
        self.edges = neighbours.others(_NEIGHBOURS)
        self.misfit = misfit
        self.fits = np.full(len(space.x), True) if misfit is None else misfit <= 0
        self._given = space.given()
        self._measured = slice(None, None, len(space.x) // _MEASURED_DOCUMENTS + 1)
        self.traits = self._traits()
        self.restart()

    @property
    def repeats(self) -> tuple[int, ...]:
        """How often each of a rule's rounds is run.

        With few documents a topic, further rounds would only confirm their mistakes.
        """
        doublings = np.log2(len(self.space.x) / len(self.space.graph.topics))
        return 1, 1, int(np.clip(doublings - 2, 0, _MOST_FURTHER_ROUNDS)), 1

    def restart(self) -> None:
        """Go back to before the first round."""
        #: The clues for the next round, and the documents' messages if there has been a round.
        self.clues: Clues = self._given
        self.messages: np.ndarray | None = None
        #: The latest round's sum of its linear clues, and its scores.
        self.weights = self.scores = np.zeros(0)
        self._first_topics = np.zeros(0, int)

    def fit(self, rule: Rule) -> Weights:
        """Return the weights of the logits of "no topic" and then of each topic."""
        for coefficients, repeats in zip(rule.rounds, self.repeats, strict=True):
            for _ in range(repeats):
                self.advance(coefficients)
        odds = sum(rule.accuracy[name] * value for name, value in self.signs().items())
        weights = self._sharpness(special.expit(odds)) * self.space.standard(self.weights)
        return self.space.as_model(np.hstack([self._nowhere(weights), weights]))

    def advance(self, coefficients: dict[str, list[float]]) -> None:
        """Score the documents by a weighted sum of the clues, and draw the next round's clues."""
        factors = {
            name: np.exp(self.traits @ own, dtype=np.float32) for name, own in coefficients.items()
        }
        self.weights = np.zeros_like(self.clues["labels"])
        for name, clue in self.clues.items():
            self.weights += factors[name] * clue
        self.scores = self.space.x @ self.weights
        if MESSAGES in factors:
            self.scores += factors[MESSAGES] * self.messages
        if self.messages is None:
            self._first_topics = self.scores.argmax(axis=1)
        spread = max(float(self.scores.var(axis=1).mean()), 1e-12) ** 0.5
        shares = special.softmax(_SHARPNESS / spread * self.scores, axis=1)
        shares[~self.fits] = 0
        shares[self.space.labelled] = self.space.members
        self.messages = np.log(self.edges @ shares + _LEAST_MESSAGE)
        shares[self.space.labelled] *= _LABEL_WEIGHT
        self.clues = self._given | self.space.learned(shares)

    def placed(
        self, sharpness: float = _TRIAL_SHARPNESS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a sample of the documents that fit, with each one's topic and confidence."""
        rows = np.flatnonzero(self.fits)[self._measured]
        logits = sharpness / self.space.spread(self.weights) * self.scores[rows]
        probabilities = np.pad(special.softmax(logits, axis=1), [(0, 0), (1, 0)])
        parents = self.space.graph.topics.class_parents
        classes, confidence = descend(probabilities, parents, greedy=True)
        return rows, classes - 1, confidence

    def signs(self) -> dict[str, float]:
        """Return what shows, without labels, how often the latest filing is right.

        Self-training is sure even where it is wrong, so these are mostly agreements between views.
        """
        first = self._first_topics
        last = self.scores.argmax(axis=1)
        edges = self.edges.tocoo()
        by_graph = (self.space.x @ self._given["centred_graph_name"]).argmax(axis=1)
        return {
            "constant": 1.0,
            "first_with_last": float(np.mean(first == last)),
            "graph_name_with_last": float(np.mean(by_graph == last)),
            "first_with_neighbours": float(
                edges.data @ (first[edges.row] == first[edges.col]) / len(first)
            ),
            "last_with_neighbours": float(
                edges.data @ (last[edges.row] == last[edges.col]) / len(last)
            ),
            "documents_a_topic": float(self.traits[1]),
            "topics": float(self.traits[2]),
            "specificity": float(self.traits[3]),
            "labels": float(self.traits[4]),
        }

    def _traits(self) -> np.ndarray:
        """Return 1, the documents a topic, the topics, the names' specificity, and the labels.

        A specific name is much closer to its documents than a common word is. Each trait is about 0
        for a usual corpus, and is held within the range that the rule was fitted on.
        """
        graph = self.space.graph
        documents = self.space.vectors.best[self._measured]
        specificity = 4.0
        if graph.words:
            leads = lead_over_chance(documents, graph.topic_vectors.best, graph.word_vectors.best)
            specificity = leads.mean()
        topics = len(graph.topics)
        traits = [
            1,
            (np.log(len(self.space.x) / topics) - 3) / 2,
            (np.log(topics) - 3.5) / 1.5,
            (specificity - 4) / 1.5,
            self.space.label_trust,
        ]
        return np.clip(traits, [1, -2, -1.2, -1.2, 0], [1, 2, 2.2, 2.4, 1])

    def _sharpness(self, accuracy: float) -> float:
        """Return the factor on standard scores at which the mean confidence is this accuracy."""
        if not self.fits.any():
            return _TRIAL_SHARPNESS

        def gap(sharpness: float) -> float:
            return float(self.placed(sharpness)[2].mean() - accuracy)

        lowest, highest = _SHARPNESS_RANGE
        if gap(lowest) >= 0:
            return lowest
        return highest if gap(highest) <= 0 else optimize.brentq(gap, lowest, highest, xtol=0.01)

    def _nowhere(self, weights: np.ndarray) -> np.ndarray:
        """Return the weights of "no topic", which outscores all topics where ``misfit`` is > 0."""
        if self.misfit is None or self.fits.all():
            column = np.zeros((len(weights), 1), np.float32)
            column[-1] = -1e4
            return column
        x = self.space.x
        all_topics = special.logsumexp(x @ weights, axis=1)
        wanted = all_topics + _NOWHERE_SHARPNESS * self.misfit.clip(-2, 2)
        column = self.space.ridge(x.T @ (wanted - wanted.mean())[:, None], 1.0)
        column[-1] += wanted.mean()
        return column
