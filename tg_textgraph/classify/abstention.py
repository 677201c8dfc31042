"""When to give no label: to a text that is like no class, or whose label is too uncertain."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self

import numpy as np

from tg_textgraph._errors import InputError
from tg_textgraph.classify.labels import Labels
from tg_textgraph.linear.calibration import Calibration, HeldOut

#: The share of held-out rows whose best score is taken to be too low for any class.
_UNUSUAL = 0.025
_LEAST_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Abstention:
    """The rule for withholding labels, with the held-out rows that its thresholds come from.

    Attributes:
        best: Each row's highest score, before calibration. Probabilities sum to 1 even where every
            score is low, so they cannot show that a text belongs to no class.
        confidence: The probability that the model gave each row's predicted label.
        right: Whether each of those labels was right.
        floor: The lowest best score that gets a label, if there were rows to set it by.
    """

    best: np.ndarray = field(default_factory=lambda: np.zeros(0))
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    right: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    floor: float | None = None

    @classmethod
    def fit(cls, held_out: HeldOut | None, calibration: Calibration, labels: Labels) -> Self:
        """Return the rule for a model, given the rows that its calibration was fitted to."""
        if held_out is None or not len(held_out.scores):
            return cls()
        predicted, confidence = labels.choose(calibration.probabilities(held_out.scores))
        true, _ = labels.choose(held_out.members.astype(float))
        right = np.array([mine == given for mine, given in zip(predicted, true, strict=True)])
        return cls.of(held_out.scores.max(axis=1), confidence, right)

    @classmethod
    def of(cls, best: np.ndarray, confidence: np.ndarray, right: np.ndarray) -> Self:
        """Return the rule whose floor lies above only the most unusual of these rows."""
        floor = float(np.quantile(best, _UNUSUAL)) if len(best) else None
        return cls(best, confidence, right, floor)

    def with_examples(self, outside: np.ndarray) -> Self:
        """Return a copy whose floor best parts these out-of-scope scores from the held-out ones."""
        if not len(self.best):
            raise InputError("Out-of-scope texts need held-out rows beside them. Raise val_size.")
        candidates = np.unique(np.append(self.best, outside))
        lost = np.searchsorted(np.sort(self.best), candidates) / len(self.best)
        rejected = np.searchsorted(np.sort(outside), candidates) / len(outside)
        place = int((rejected - lost).argmax())
        return replace(self, floor=float(candidates[max(place - 1, 0) : place + 1].mean()))

    def answers(self, best: np.ndarray, confidence: np.ndarray, target: bool | float) -> np.ndarray:
        """Return which texts keep their labels. ``target`` is ``True`` or a precision to reach."""
        least = _LEAST_CONFIDENCE if target is True else self._least_confidence(target)
        return self._in_scope(best) & (confidence >= least)

    def _in_scope(self, best: np.ndarray) -> np.ndarray:
        return best >= (-np.inf if self.floor is None else self.floor)

    def _least_confidence(self, precision: float) -> float:
        """Return the lowest confidence threshold that reaches the precision on the held-out rows.

        One extra error is counted as a margin. If the rows are too few to reach the precision, the
        threshold is the precision itself, or the confidence of the surest mistake if that is more.
        """
        kept = self._in_scope(self.best)
        order = np.argsort(-self.confidence[kept], kind="stable")
        reached = np.cumsum(self.right[kept][order]) >= precision * (np.arange(len(order)) + 2)
        if reached.any():
            return float(self.confidence[kept][order][reached][-1])
        return float(self.confidence[~self.right].max(initial=precision))


def check_target(target: object) -> None:
    """Raise an error unless the value is one that ``abstain`` may have."""
    if not (isinstance(target, bool) or (isinstance(target, Real) and 0 < float(target) < 1)):
        raise InputError(
            f"abstain must be True, or a precision between 0 and 1 such as 0.98, not {target!r}."
        )
