"""Labels as scikit-learn's users give them and expect them back, and their weights."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tg_textgraph._errors import InputError, listing
from tg_textgraph.classify.hierarchy import ROOT, descend, number_tree
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, as_corpus

SINGLE, LISTS, INDICATORS = "single", "lists", "indicators"


@dataclass(frozen=True)
class Labels:
    """The classes, and the form that predictions take: the one that the labels came in."""

    classes: list[Hashable]
    form: str
    #: For a hierarchy, the position of each class's parent.
    parents: list[int] | None = None

    @property
    def multi_label(self) -> bool:
        return self.form != SINGLE

    def array(self) -> np.ndarray:
        """NumPy's own type for the classes where that changes none of them, otherwise objects."""
        objects = np.fromiter(self.classes, object)
        if len(set(map(type, self.classes))) > 1 or not np.isscalar(self.classes[0]):
            return objects
        typed = np.array(self.classes)
        return typed if typed.tolist() == self.classes else objects

    def choose(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each row's label, or list of labels, and the probability that this is right."""
        if self.parents:
            best, confidence = descend(probabilities, self.parents)
            return [None if i == ROOT else self.classes[i] for i in best], confidence
        if not self.multi_label:
            best = probabilities.argmax(axis=1)
            return [self.classes[number] for number in best], probabilities.max(axis=1)
        chosen = [[self.classes[i] for i in np.flatnonzero(row > 0.5)] for row in probabilities]
        return chosen, np.maximum(probabilities, 1 - probabilities).prod(axis=1)

    def predictions(self, probabilities: np.ndarray) -> Any:
        if self.parents:
            return np.fromiter(self.choose(probabilities)[0], object)
        if self.form == LISTS:
            return self.choose(probabilities)[0]
        if self.form == INDICATORS:
            return (probabilities > 0.5).astype(int)
        return self.array()[probabilities.argmax(axis=1)]


def read_labels(X: Any, y: Any, hierarchy: Mapping[Any, Any] | None) -> tuple[Corpus, Labels]:
    """The corpus, and as much as ``y`` and the hierarchy say of the classes beforehand."""
    y, columns = read_indicators(y)
    corpus = as_corpus(X, y)
    if hierarchy is None:
        return corpus, Labels(
            columns or [], INDICATORS if columns else LISTS if corpus.multi_label else SINGLE
        )
    if corpus.multi_label:
        raise InputError("A hierarchy needs one label per document: the deepest that applies.")
    classes, parents = number_tree(hierarchy)
    if strange := set(corpus.labels) - {*classes, None}:
        raise InputError(f"The hierarchy lacks the labels {listing(sorted(strange, key=str))}.")
    return corpus, Labels(classes, SINGLE, parents)


def read_indicators(y: Any) -> tuple[Any, list[Any] | None]:
    """Turn a matrix of zeros and ones into a set of labels per row, and name its columns.

    One column is a column of labels, and anything else comes back as it is.
    """
    if isinstance(y, list) and y and all(isinstance(row, list | np.ndarray) for row in y):
        rectangular = len({len(row) for row in y}) == 1 and len(y[0]) > 1
        if not rectangular or not all(cell in (0, 1) for row in y for cell in row):
            return y, None
    elif getattr(y, "ndim", 1) != 2:
        return y, None
    matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if matrix.shape[1] == 1:
        return matrix[:, 0], None
    if not np.isin(matrix, (0, 1)).all():
        raise InputError("A table of labels must hold only 0 and 1, with one column per class.")
    classes = y.columns.tolist() if isinstance(y, pd.DataFrame) else list(range(matrix.shape[1]))
    return [frozenset(classes[i] for i in np.flatnonzero(row)) for row in matrix], classes


def row_weights(targets: Targets, class_weight: Any, sample_weight: np.ndarray) -> np.ndarray:
    """What each row's errors cost. For several labels, a class's weight falls on its members."""
    members, labelled = targets.members(), targets.splits != ""
    sizes, total = np.maximum(members.sum(axis=0), 1), labelled.sum()
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in targets.classes]:
            raise InputError(f"class_weight names labels that no row has: {listing(unknown)}.")
        factors = np.array([class_weight.get(label, 1) for label in targets.classes], float)
        if not all(0 < factor < math.inf for factor in factors):
            raise InputError("Each class weight must be a number above 0.")
    elif class_weight == "balanced":
        others = np.maximum(total - sizes, 1) if targets.multi_label else total / len(sizes)
        factors = others / sizes
    elif class_weight is None:
        factors = np.ones(len(sizes))
    else:
        raise InputError(
            f'class_weight must be "balanced", a dict by label, or None, not {class_weight!r}.'
        )
    weights = np.where(members, factors, 1) if targets.multi_label else members @ factors[:, None]
    return weights * (sample_weight * labelled)[:, None]


def check_sample_weight(weights: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if weights is None else np.asarray(weights, float)
    if weights.shape != (rows,) or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError(f"sample_weight must hold {rows} numbers of 0 or more, one per text.")
    return weights
