"""Labels as scikit-learn's users give them and expect them back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tg_textgraph._errors import InputError, listing
from tg_textgraph.classify.hierarchy import ROOT, descend, number_tree
from tg_textgraph.text.corpus import Corpus, as_corpus
from tg_textgraph.text.label_forms import LabelReader

#: The forms of labels: one a document, a list for each document, or a matrix of zeros and ones.
SINGLE = "single"
LISTS = "lists"
INDICATORS = "indicators"


@dataclass(frozen=True)
class Labels:
    """A model's classes, and the rule that turns their probabilities into labels."""

    classes: list[Hashable]
    #: The form that the training labels came in, which predictions take too.
    form: str
    #: For a hierarchy, the position of each class's parent.
    parents: list[int] | None = None
    #: For a hierarchy, whether a prediction goes to the likeliest child even without a majority.
    greedy: bool = False
    #: For several labels, whether the confidence is in the whole set, or in its likeliest label.
    joint_confidence: bool = True

    @property
    def multi_label(self) -> bool:
        """Whether a document may have any number of labels."""
        return self.form != SINGLE

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The position of each class in ``classes``."""
        return {label: position for position, label in enumerate(self.classes)}

    @cached_property
    def array(self) -> np.ndarray:
        """The classes as an array, which holds objects if a NumPy type would change any of them."""
        objects = np.fromiter(self.classes, object)
        if len(set(map(type, self.classes))) > 1 or not np.isscalar(self.classes[0]):
            return objects
        typed = np.array(self.classes)
        return typed if typed.tolist() == self.classes else objects

    def priors(self, members: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the probabilities for a document with no usable word.

        They are the classes' shares of the labelled documents, of which each row of ``members``
        stands for ``counts``. Under a hierarchy, the root has all the probability.
        """
        if self.parents:
            return (np.arange(len(self.classes)) == ROOT).astype(float)
        return counts @ members / counts.sum()

    def choose(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Return each row's label, or list of labels, and the probability that this is right."""
        if self.parents:
            best, confidence = descend(probabilities, self.parents, self.greedy)
            return [None if i == ROOT else self.classes[i] for i in best], confidence
        if not self.multi_label:
            best = probabilities.argmax(axis=1)
            return [self.classes[i] for i in best], probabilities.max(axis=1)
        chosen = [[self.classes[i] for i in np.flatnonzero(row > 0.5)] for row in probabilities]
        if not self.joint_confidence:
            probabilities = probabilities.max(axis=1, keepdims=True)
        return chosen, np.maximum(probabilities, 1 - probabilities).prod(axis=1)

    def as_given(self, labels: list[Any], abstained: bool) -> Any:
        """Return chosen labels in the form of the training labels: an array, lists or a matrix.

        ``abstained`` says whether a label may have been withheld, and so be ``None``.
        """
        if self.form == LISTS:
            return labels
        if self.form == INDICATORS:
            matrix = np.zeros((len(labels), len(self.classes)), int)
            for row, own in enumerate(labels):
                matrix[row, [self.positions[label] for label in own or ()]] = 1
            return matrix
        if self.parents or abstained:
            return np.fromiter(labels, object)
        return self.array[[self.positions[label] for label in labels]]


def read_labels(X: Any, y: Any, hierarchy: Mapping[Any, Any] | None) -> tuple[Corpus, Labels]:
    """Return the corpus, and the form of its labels with any classes that are named beforehand."""
    y, columns = read_indicators(y)
    # A hierarchy and a table of labels name their classes, which leaves no doubt about them.
    corpus = as_corpus(X, y, exact_labels=hierarchy is not None or bool(columns))
    if isinstance(X, pd.DataFrame):
        for name, column in X.items():
            if column.tolist() == corpus.labels:
                raise InputError(f"The text column {name!r} holds the labels. Leave it out of X.")
    fractions = {label for label in corpus.labels if isinstance(label, float) and label % 1}
    if len(fractions) > max(20, len(corpus) / 2):
        raise InputError("The labels look like measurements, not classes. Group them into classes.")
    if hierarchy is None:
        form = INDICATORS if columns else LISTS if corpus.multi_label else SINGLE
        return corpus, Labels(columns or [], form)
    if corpus.multi_label:
        raise InputError("A hierarchy needs one label per document: the deepest that applies.")
    classes, parents = number_tree(hierarchy)
    if strange := set(corpus.labels) - {*classes, None}:
        raise InputError(f"The hierarchy lacks the labels {listing(sorted(strange, key=str))}.")
    return corpus, Labels(classes, SINGLE, parents)


def read_indicators(y: Any, names: list[Any] | None = None) -> tuple[Any, list[Any] | None]:
    """Return a set of labels for each row of a matrix of zeros and ones, and the columns' names.

    A matrix of one column is read as a column of labels. For that, and for any ``y`` that is no
    such matrix, the labels are returned as they are, and the names are ``None``.
    """
    cells = y
    if getattr(y, "ndim", 1) == 2:
        matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if matrix.shape[1] == 1:
            return matrix[:, 0], None
        cells = _matrix_rows(matrix)
    elif not isinstance(y, pd.Series | np.ndarray | list | tuple) or getattr(y, "ndim", 1) != 1:
        return y, None
    reader = LabelReader(exact=True)
    rows: list[Any] = reader.read(list(cells))
    if reader.width is None:
        return cells, None
    if isinstance(y, pd.DataFrame):
        if names and set(y.columns) != set(names):
            raise InputError(f"The labels' columns are not the classes, {listing(names)}.")
        names = y.columns.tolist()
    if names and len(names) != reader.width:
        raise InputError(f"The labels have {reader.width} columns, not {len(names)}.")
    classes = names or [*range(reader.width)]
    return [row and frozenset(classes[i] for i in row) for row in rows], classes


def _matrix_rows(matrix: np.ndarray) -> list[list[int] | None]:
    """Return each row, or ``None`` for a row of missing values or of scikit-learn's -1."""
    missing = pd.isna(matrix).all(axis=1)
    missing[~missing] = (matrix[~missing] == -1).all(axis=1)
    if pd.isna(matrix[~missing]).any() or not np.isin(matrix[~missing], (0, 1)).all():
        raise InputError("A table of labels must hold only 0 and 1, with one column per class.")
    rows = zip(missing, matrix, strict=True)
    return [None if gap else row.astype(int).tolist() for gap, row in rows]
