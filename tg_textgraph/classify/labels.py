"""Labels as scikit-learn's users give them and expect them back."""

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
from tg_textgraph.text.label_forms import LabelReader

SINGLE, LISTS, INDICATORS = "single", "lists", "indicators"


@dataclass(frozen=True)
class Labels:
    """The classes, and the form that predictions take: the one that the labels came in."""

    classes: list[Hashable]
    form: str
    #: For a hierarchy, the position of each class's parent.
    parents: list[int] | None = None
    #: Whether a prediction goes to the likeliest child even where that has no majority.
    greedy: bool = False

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

    def priors(self, targets: Targets, rows: np.ndarray) -> np.ndarray:
        """For a document with no usable word: the classes' shares of these rows, or the root."""
        if self.parents:
            return (np.arange(len(self.classes)) == ROOT).astype(float)
        repeats = np.bincount(rows, minlength=len(targets.y)) * (targets.splits != "")
        return repeats @ targets.members() / repeats.sum()

    def choose(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each row's label, or list of labels, and the probability that this is right."""
        if self.parents:
            best, confidence = descend(probabilities, self.parents, self.greedy)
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
    """Turn a matrix of zeros and ones into a set of labels per row, and name its columns.

    One column is a column of labels, and anything else comes back as it is.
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
