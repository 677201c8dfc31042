"""How far each node tells each class from the others, as in Wang and Manning's NBSVM."""

import numpy as np
from scipy import sparse

from tg_textgraph.graph.blocks import Blocks

_PSEUDO_COUNT = 2.0


def class_counts(blocks: Blocks, members: np.ndarray) -> dict[str, np.ndarray]:
    """By node type, ``[nodes, classes]``: how many documents of each class contain the node."""
    counts: dict[str, np.ndarray] = {}
    for (kind, relation, target), edges in blocks.edges.items():
        if kind == "topic":  # Every document contains every topic.
            counts[kind] = np.zeros((edges.shape[1], members.shape[1]), np.float32)
        elif relation == "in":
            entries = (edges.data > 0).astype(np.float32), edges.indices, edges.indptr
            sent = counts["word"] if target == "word" else members.astype(np.float32)
            counts[kind] = sparse.csr_array(entries, shape=edges.shape).T @ sent
    return counts


def evidence(counts: np.ndarray) -> np.ndarray:
    """Half the square of each node's log-count ratio between a class and the others.

    Each count is smoothed towards what its class's size would lead one to expect. Smoothing towards
    equal counts would make every rare node look like evidence for every small class.
    """
    total = counts.sum(axis=1, keepdims=True)
    expected = total * (counts.sum(axis=0) / max(total.sum(), 1))
    ratio = (counts + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT)
    ratio *= (total + _PSEUDO_COUNT - expected) / (total + _PSEUDO_COUNT - counts)
    return np.square(np.log(ratio, out=ratio), out=ratio) / 2
