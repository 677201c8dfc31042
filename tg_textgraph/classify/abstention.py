"""When to give no label: to a text that is like no class, or whose label is too uncertain."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self

import numpy as np

from tg_textgraph._errors import InputError

#: The share of held-out rows whose best score is taken to be too low for any class.
_UNUSUAL = 0.025
_LEAST_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Abstention:
    """Both thresholds come from held-out rows, so it keeps three numbers for each of them.

    Attributes:
        best: Each row's highest score, before calibration. Probabilities sum to 1 even where every
            score is low, so they cannot tell a text that belongs nowhere.
        floor: The lowest such score that gets a label, if there were rows to set it by.
    """

    best: np.ndarray = field(default_factory=lambda: np.zeros(0))
    confidence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    right: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    floor: float | None = None

    @classmethod
    def of(cls, best: np.ndarray, confidence: np.ndarray, right: np.ndarray) -> Self:
        floor = float(np.quantile(best, _UNUSUAL)) if len(best) else None
        return cls(best, confidence, right, floor)

    def with_examples(self, outside: np.ndarray) -> Self:
        """Set the floor that best parts these out-of-scope scores from the held-out rows'."""
        if not len(self.best):
            raise InputError("Out-of-scope texts need held-out rows beside them. Raise val_size.")
        candidates = np.unique(np.append(self.best, outside))
        lost = np.searchsorted(np.sort(self.best), candidates) / len(self.best)
        rejected = np.searchsorted(np.sort(outside), candidates) / len(outside)
        place = int((rejected - lost).argmax())
        return replace(self, floor=float(candidates[max(place - 1, 0) : place + 1].mean()))

    def answers(self, best: np.ndarray, confidence: np.ndarray, target: bool | float) -> np.ndarray:
        """Which texts keep their labels. ``target`` is ``True``, or the precision to reach."""
        least = _LEAST_CONFIDENCE if target is True else self._least_confidence(target)
        return self._in_scope(best) & (confidence >= least)

    def _in_scope(self, best: np.ndarray) -> np.ndarray:
        return best >= (-np.inf if self.floor is None else self.floor)

    def _least_confidence(self, precision: float) -> float:
        """The lowest at which the held-out rows reach the precision, were one more row wrong.

        Where they are too few to show it, the calibrated probability itself must reach it.
        """
        kept = self._in_scope(self.best)
        order = np.argsort(-self.confidence[kept], kind="stable")
        reached = np.cumsum(self.right[kept][order]) >= precision * (np.arange(len(order)) + 2)
        if reached.any():
            return float(self.confidence[kept][order][reached][-1])
        return float(self.confidence[~self.right].max(initial=precision))


def check_target(target: object) -> None:
    if not (isinstance(target, bool) or (isinstance(target, Real) and 0 < float(target) < 1)):
        raise InputError(
            f"abstain must be True, or a precision between 0 and 1 such as 0.98, not {target!r}."
        )
