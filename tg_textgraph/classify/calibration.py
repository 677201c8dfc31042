"""From scores to probabilities that mean what they say."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
        nonempty: For several labels, whether every document is known to have at least one.
        held_out: The scores and the classes of the rows that it was fitted to. They are not stored.
    """

    knots: Sequence[float]
    slopes: Sequence[float]
    multi_label: bool
    intercept: float = 0.0
    nonempty: bool = False
    held_out: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slopes[-1] * scores.astype(np.float64) + self.intercept
        for knot, (below, above) in zip(self.knots, pairwise(self.slopes), strict=True):
            logits += (below - above) * np.minimum(scores - knot, 0)
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.logits(scores)
        if not self.multi_label:
            return special.softmax(logits, axis=1)
        return np.minimum(special.expit(logits) / self._chance_of_any(logits), 1)

    def loss(self, scores: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
        """The summed, weighted cross-entropy. ``members`` is 1 where a row is in a class."""
        return float((weights * self._loss(self.logits(scores), members)[0]).sum())

    def brier(self, scores: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
        """Likewise the squared error, which follows accuracy more closely."""
        return float((weights * (self.probabilities(scores) - members) ** 2).sum())

    def fit(self, scores: np.ndarray, members: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Fit to held-out rows. The present values are the prior, which a few rows hardly move."""
        if self.nonempty:  # One weight a row, since its classes now depend on each other.
            weights = weights.mean(axis=1, keepdims=True)
        # The logits are a weighted sum of these parts, so the gradient has a closed form.
        alone = np.eye(len(self.slopes)).tolist()
        parts = np.stack([Calibration(self.knots, one, False).logits(scores) for one in alone])

        def shifted(change: np.ndarray) -> Calibration:
            slopes = np.multiply(self.slopes, np.exp(change[: len(self.slopes)])).tolist()
            intercept = self.intercept + float(change[len(self.slopes) :].sum())
            return replace(self, slopes=slopes, intercept=intercept)

        def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
            new = shifted(change)
            loss, errors = self._loss(np.tensordot(new.slopes, parts, 1) + new.intercept, members)
            errors *= weights
            gradient = np.append(np.tensordot(parts, errors) * new.slopes, errors.sum())
            return (weights * loss).sum() + change @ change, gradient[: len(change)] + 2 * change

        start = np.zeros(len(self.slopes) + self.multi_label)
        bounds = [(-5, 5)] * len(start)
        found = optimize.minimize(objective, start, jac=True, bounds=bounds, tol=1e-6)
        return replace(shifted(found.x), held_out=(scores, members))

    def _loss(self, logits: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cross-entropy of each row and class, and its gradient in the logits."""
        if self.multi_label:
            given = self._chance_of_any(logits)
            loss = -special.log_expit(np.where(members, logits, -logits))
            return loss + np.log(given) / logits.shape[1], special.expit(logits) / given - members
        logs = special.log_softmax(logits, axis=1)
        return -logs * members, np.exp(logs) * members.sum(axis=1, keepdims=True) - members

    def _chance_of_any(self, logits: np.ndarray) -> np.ndarray:
        if not self.nonempty:
            return np.ones((len(logits), 1))
        return np.maximum(-np.expm1(special.log_expit(-logits).sum(1, keepdims=True)), 1e-300)


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 15) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in equal bins."""
    groups = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(groups, confidence - right)).sum() / len(right))
