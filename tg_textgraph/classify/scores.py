"""How well predictions match labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from sklearn.metrics import precision_recall_fscore_support


@dataclass(frozen=True)
class ClassScores:
    label: Hashable
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1. As in scikit-learn, a class counts if it is true or predicted."""

    accuracy: float
    macro_f1: float
    per_class: list[ClassScores]

    @classmethod
    def of(cls, true: np.ndarray, predicted: np.ndarray, classes: Sequence[Hashable]) -> "Scores":
        """Score class numbers, which are positions in ``classes``."""
        present = np.union1d(true, predicted)
        table = precision_recall_fscore_support(true, predicted, labels=present, zero_division=0)
        rows = [
            ClassScores(classes[number], float(precision), float(recall), float(f1), int(support))
            for number, precision, recall, f1, support in zip(present, *table, strict=True)
        ]
        return cls(float(np.mean(true == predicted)), fmean(row.f1 for row in rows), rows)
