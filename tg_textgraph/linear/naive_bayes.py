"""How far each node tells each class from the others, as in Wang and Manning's NBSVM."""

import numpy as np
from scipy import sparse

from tg_textgraph.linear.matrix import FeatureMatrix

_PSEUDO_COUNT = 2.0


def class_counts(matrix: FeatureMatrix, members: np.ndarray) -> dict[str, np.ndarray]:
    """Return, by node type, how many documents of each class contain each node.

    Each array is ``[nodes, classes]``. A piece gets the sum of the counts of its known words.
    """
    counts: dict[str, np.ndarray] = {}
    for kind, factors in matrix.factors.items():
        edges = factors[-1]
        if kind == "topic":  # Every document contains every topic, so none is evidence.
            counts[kind] = np.zeros((edges.shape[1], members.shape[1]), np.float32)
            continue
        is_present = (edges.data > 0).astype(np.float32)
        present = sparse.csr_array((is_present, edges.indices, edges.indptr), shape=edges.shape)
        by_row = counts["word"] if kind == "piece" else members.astype(np.float32)
        counts[kind] = present.T @ by_row
    return counts


def evidence(counts: np.ndarray) -> np.ndarray:
    """Return half the square of each node's log-count ratio between each class and the others.

    Each count is smoothed towards what its class's size would lead one to expect. Smoothing towards
    equal counts would make every rare node look like evidence for every small class.
    """
    total = counts.sum(axis=1, keepdims=True)
    expected = total * (counts.sum(axis=0) / max(total.sum(), 1))
    ratio = (counts + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT)
    ratio *= (total + _PSEUDO_COUNT - expected) / (total + _PSEUDO_COUNT - counts)
    return np.square(np.log(ratio, out=ratio), out=ratio) / 2
