"""How well predictions match labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from tg_textgraph.graph.targets import Targets
from tg_textgraph.text import Corpus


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
        """Score class numbers, which are positions in ``classes``, or columns of zeros and ones."""
        several = true.ndim == 2
        present = np.arange(len(classes)) if several else np.union1d(true, predicted)
        present = present[present >= 0]  # A document left without a label is only a miss.
        table = precision_recall_fscore_support(true, predicted, labels=present, zero_division=0)
        rows = [
            ClassScores(classes[number], float(precision), float(recall), float(f1), int(support))
            for number, precision, recall, f1, support in zip(present, *table, strict=True)
        ]
        right = (true == predicted).reshape(len(true), -1).all(axis=1)
        return cls(float(right.mean()), fmean([row.f1 for row in rows] or [1]), rows)

    @classmethod
    def of_labels(cls, true: Sequence[Hashable], predicted: Sequence[Hashable]) -> "Scores":
        """Score labels, or frozensets of them. Accuracy then asks for the whole set."""
        both = Corpus([""] * 2 * len(true), [*true, *predicted])
        targets = Targets.from_corpus(both, 0, 0, 0, check=False)
        # scikit-learn would read fewer than two columns as something else.
        y = np.pad(targets.y, [(0, 0), (0, 2)]) if targets.multi_label else targets.y
        return cls.of(y[: len(true)], y[len(true) :], targets.classes)
