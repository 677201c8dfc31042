"""How well predictions match labels."""

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from tg_textgraph._errors import InputError
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text import Corpus
from tg_textgraph.text.corpus import PATH_SEPARATOR, each_label


@dataclass(frozen=True)
class ClassScores:
    """The precision, recall and F1 of one class, and its number of true rows."""

    label: Hashable
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    """The accuracy and the F1 of predicted labels, each from 0 to 1.

    As in scikit-learn, a class counts if it is a true label or a predicted one.
    Each row of ``per_class`` has ``label``, ``precision``, ``recall``, ``f1`` and ``support``.
    """

    accuracy: float
    macro_f1: float
    per_class: list[ClassScores]

    @classmethod
    def of(cls, true: Sequence[Hashable], predicted: Sequence[Hashable]) -> "Scores":
        """Return the scores of labels, or of sets of labels. A set is right only as a whole.

        A prediction of ``None`` is a miss, and no class.
        """
        if not len(true) or len(true) != len(predicted):
            raise InputError(f"There are {len(true)} labels and {len(predicted)} predictions.")
        both = Corpus([""] * 2 * len(true), [*true, *predicted], exact_labels=True)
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


@dataclass(frozen=True)
class PathScores:
    """The scores of labels that are paths, such as ``"A > B"``, which also stands for ``"A"``.

    Attributes:
        levels: For each level, the accuracy on the documents whose label goes so deep: a
            prediction is right if it agrees with any of their paths. For several predictions a
            document, it is the micro-F1 at that level.
        hierarchical_f1: The micro-F1 over the nodes of all levels.

    Example:
        >>> PathScores.of(["food > fish", "food > meat"], ["food > fish", "food"])
        PathScores(levels=[1.0, 0.5], hierarchical_f1=0.8571428571428571)
    """

    levels: list[float]
    hierarchical_f1: float

    @classmethod
    def of(cls, true: Sequence[Hashable], predicted: Sequence[Hashable]) -> "PathScores":
        """Return the scores of paths, or of sets of them. A prediction of ``None`` is a miss."""
        if not len(true) or len(true) != len(predicted):
            raise InputError(f"There are {len(true)} labels and {len(predicted)} predictions.")
        pairs = list(zip(map(_nodes, true), map(_nodes, predicted), strict=True))
        several = any(isinstance(label, Set | list) for label in predicted)
        levels = []
        for depth in range(1, 1 + max((len(n) for wanted, _ in pairs for n in wanted), default=0)):
            cut = [[{n for n in side if len(n) == depth} for side in pair] for pair in pairs]
            deep = (bool(wanted & given) for wanted, given in cut if wanted)
            levels.append(_micro_f1(cut) if several else fmean(deep))
        return cls(levels, _micro_f1(pairs))


def are_paths(labels: Iterable[Hashable]) -> bool:
    """Return whether any of the labels is a path."""
    return any(PATH_SEPARATOR in str(name) for label in labels for name in each_label(label))


def _nodes(label: Any) -> set[tuple[str, ...]]:
    """Return the path to each node that a label's paths pass through."""
    names = label if isinstance(label, Set | list) else each_label(label)
    paths = [tuple(part.strip() for part in str(name).split(">")) for name in names]
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def _micro_f1(pairs: Sequence[Sequence[Set]]) -> float:
    sizes = sum(len(side) for pair in pairs for side in pair)
    return 2 * sum(len(wanted & given) for wanted, given in pairs) / sizes if sizes else 1.0
