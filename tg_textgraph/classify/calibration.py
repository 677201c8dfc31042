"""From scores to probabilities that mean what they say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True)
class Calibration:
    """A softmax (for several labels, a sigmoid) of a rising, piecewise linear map of the scores.

    A hinge loss packs the losing classes' scores closely and spreads out the winner's, so no
    single temperature suits it.

    Attributes:
        knots: The scores at which the slope changes.
        slopes: One more than there are knots.
    """

    knots: Sequence[float]
    slopes: Sequence[float]
    multi_label: bool
    intercept: float = 0.0

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slopes[-1] * scores.astype(np.float64) + self.intercept
        for knot, (below, above) in zip(self.knots, pairwise(self.slopes), strict=True):
            logits += (below - above) * np.minimum(scores - knot, 0)
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.logits(scores)
        return special.expit(logits) if self.multi_label else special.softmax(logits, axis=1)

    def loss(self, scores: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
        """The summed, weighted cross-entropy. ``members`` is 1 where a row is in a class."""
        logits = self.logits(scores)
        if self.multi_label:
            return -float((weights * special.log_expit(np.where(members, logits, -logits))).sum())
        return -float((weights * members * special.log_softmax(logits, axis=1)).sum())

    def fit(self, scores: np.ndarray, members: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Fit to held-out rows. The present values are the prior, which a few rows hardly move."""

        def shifted(change: np.ndarray) -> Calibration:
            slopes = np.multiply(self.slopes, np.exp(change[: len(self.slopes)])).tolist()
            intercept = self.intercept + float(change[len(self.slopes) :].sum())
            return replace(self, slopes=slopes, intercept=intercept)

        def objective(change: np.ndarray) -> float:
            return shifted(change).loss(scores, members, weights) + change @ change

        count = len(self.slopes) + self.multi_label
        return shifted(optimize.minimize(objective, np.zeros(count), bounds=[(-5, 5)] * count).x)


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 15) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in equal bins."""
    groups = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(groups, confidence - right)).sum() / len(right))
