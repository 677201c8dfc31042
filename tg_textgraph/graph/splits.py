"""Random draws of held-out rows: test rows, validation rows and folds.

``strata`` has a class for each of the ``rows``. No draw takes a class's only row.
"""

import numpy as np


def hold_out(
    rows: np.ndarray,
    strata: np.ndarray,
    count: int,
    random: np.random.Generator,
    stratify: bool = False,
) -> np.ndarray:
    """Return up to ``count`` random rows, and leave at least one row of each class.

    A row of the class -1 may always be taken.
    """
    rows, strata, rank, size = _shuffle(rows, strata, random)
    order = np.argsort((rank + 0.5) / size if stratify else np.zeros(len(rows)), kind="stable")
    return rows[order[((rank < size - 1) | (strata < 0))[order]][:count]]


def folds(
    rows: np.ndarray, strata: np.ndarray, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Return up to ``count`` disjoint, stratified folds of the rows."""
    rows, strata, _, size = _shuffle(rows, strata, random)
    rows = rows[size > 1][np.argsort(strata[size > 1], kind="stable")]
    return [np.sort(rows[start::count]) for start in range(min(count, len(rows)))]


def _shuffle(rows: np.ndarray, strata: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Return the rows shuffled, with their classes, ranks within the class, and class sizes."""
    order = random.permutation(len(rows))
    _, classes, sizes = np.unique(strata[order], return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(classes, kind="stable")) - (np.cumsum(sizes) - sizes)[classes]
    return [rows[order], strata[order], rank, sizes[classes]]
