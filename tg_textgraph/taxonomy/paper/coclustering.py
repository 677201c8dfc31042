"""Topic-Type co-clustering, which turns a topic's candidates into subtopics."""

import warnings

import numpy as np
from sklearn.cluster import AffinityPropagation, SpectralCoclustering
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

_LEAST_CONSISTENCY = 0.5


def subtopic_groups(meanings: np.ndarray, types: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the positions of each group of candidates that agree in meaning and in type.

    Clusters by type are the rows of a matrix, clusters by meaning its columns, and a cell is 1
    if a candidate lies in both. A co-cluster is kept if enough of its cells are 1.
    """
    rows, columns = _clusters(types, seed), _clusters(meanings, seed)
    matrix = np.zeros((rows.max() + 1, columns.max() + 1))
    matrix[rows, columns] = 1
    if min(matrix.shape) < 2:  # With one type or one meaning, every cell is its own group.
        return [np.flatnonzero((rows == r) & (columns == c)) for r, c in np.argwhere(matrix)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        blocks = SpectralCoclustering(min(matrix.shape), random_state=seed).fit(matrix)
    return [
        np.flatnonzero(in_rows[rows] & in_columns[columns])
        for in_rows, in_columns in zip(blocks.rows_, blocks.columns_, strict=True)
        if (cells := matrix[in_rows][:, in_columns]).size and cells.mean() > _LEAST_CONSISTENCY
    ]


def _clusters(vectors: np.ndarray, seed: int) -> np.ndarray:
    """Return each vector's cluster number, by affinity propagation.

    Where that finds no clusters, each vector gets one of its own.
    """
    if len(vectors) < 3:
        return np.arange(len(vectors))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        labels = AffinityPropagation(random_state=seed).fit_predict(normalize(vectors))
    return labels if labels.min() >= 0 else np.arange(len(vectors))
