"""Turning class scores into probabilities that match how often the model is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize, special


class HeldOut(NamedTuple):
    """Labelled rows that a model scored without having learned from them."""

    scores: np.ndarray
    #: ``[rows, classes]``, true where a row is in a class.
    members: np.ndarray
    #: One column, or for several labels one for each class.
    weights: np.ndarray


@dataclass(frozen=True)
class Calibration:
    """A softmax (for several labels, a sigmoid) of a rising, piecewise linear map of the scores.

    A hinge loss packs the losing classes' scores closely and spreads out the winner's, so no
    single temperature suits it.

    Attributes:
        knots: The scores at which the slope changes.
        slopes: The slope of each piece, so there is one more than there are knots.
        nonempty: For several labels, whether every document is known to have at least one.
    """

    knots: Sequence[float]
    slopes: Sequence[float]
    multi_label: bool
    intercept: float = 0.0
    nonempty: bool = False

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Return the piecewise linear map of the scores."""
        logits = self.slopes[-1] * scores.astype(np.float64) + self.intercept
        for knot, (below, above) in zip(self.knots, pairwise(self.slopes), strict=True):
            logits += (below - above) * np.minimum(scores - knot, 0)
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability of each row and class."""
        logits = self.logits(scores)
        if not self.multi_label:
            return special.softmax(logits, axis=1)
        return np.minimum(special.expit(logits) / self._chance_of_any(logits), 1)

    def brier(self, held_out: HeldOut) -> float:
        """Return the summed squared error of the probabilities, which follows accuracy closely."""
        errors = self.probabilities(held_out.scores) - held_out.members
        return float((held_out.weights * errors**2).sum())

    def fit(self, held_out: HeldOut) -> "Calibration":
        """Return a calibration that is fitted to held-out rows, with this one as its prior."""
        scores, members, weights = held_out
        if self.nonempty:  # A row's classes then depend on each other, so it has one weight.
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

        # A softmax ignores an intercept, so only several labels fit one.
        start = np.zeros(len(self.slopes) + 1 if self.multi_label else len(self.slopes))
        bounds = [(-5, 5)] * len(start)
        found = optimize.minimize(objective, start, jac=True, bounds=bounds, tol=1e-6)
        return shifted(found.x)

    def _loss(self, logits: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the cross-entropy of each row and class, and its gradient in the logits."""
        if self.multi_label:
            given = self._chance_of_any(logits)
            loss = -special.log_expit(np.where(members, logits, -logits))
            return loss + np.log(given) / logits.shape[1], special.expit(logits) / given - members
        logs = special.log_softmax(logits, axis=1)
        return -logs * members, np.exp(logs) * members.sum(axis=1, keepdims=True) - members

    def _chance_of_any(self, logits: np.ndarray) -> np.ndarray:
        """Return the probability that a row has any label, or 1 if rows may have none."""
        if not self.nonempty:
            return np.ones((len(logits), 1))
        return np.maximum(-np.expm1(special.log_expit(-logits).sum(1, keepdims=True)), 1e-300)


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 15) -> float:
    """Return the mean gap between confidence and accuracy, over equal bins of confidence."""
    groups = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(groups, confidence - right)).sum() / len(right))
