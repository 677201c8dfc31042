"""How well predictions match labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from tg_textgraph._errors import InputError
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text import Corpus


@dataclass(frozen=True)
class ClassScores:
    """One class's row of the table."""

    label: Hashable
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1. As in scikit-learn, a class counts if it is true or predicted.

    Each row of ``per_class`` has ``label``, ``precision``, ``recall``, ``f1`` and ``support``.
    """

    accuracy: float
    macro_f1: float
    per_class: list[ClassScores]

    @classmethod
    def of(cls, true: Sequence[Hashable], predicted: Sequence[Hashable]) -> "Scores":
        """Score labels, or sets of them. Accuracy then asks for the whole set.

        A prediction of ``None`` is a miss, and no class.
        """
        if not len(true) or len(true) != len(predicted):
            raise InputError(f"There are {len(true)} labels and {len(predicted)} predictions.")
        both = Corpus([""] * 2 * len(true), [*true, *predicted])
        targets = Targets.from_corpus(both, 0, 0, 0, check=False)
        # scikit-learn would read fewer than two columns as something else.
        y = np.pad(targets.y, [(0, 0), (0, 2)]) if targets.multi_label else targets.y
        wanted, given = np.split(y, 2)
        numbers = np.arange(len(targets.classes))
        table = precision_recall_fscore_support(
            wanted, given, labels=numbers, average=None, zero_division=0
        )
        rows = [
            ClassScores(label, float(precision), float(recall), float(f1), int(support))
            for label, precision, recall, f1, support in zip(targets.classes, *table, strict=True)
        ]
        right = (wanted == given).reshape(len(true), -1).all(axis=1)
        return cls(float(right.mean()), fmean([row.f1 for row in rows] or [1]), rows)
