"""Labels in a tree, and how deep a prediction goes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from tg_textgraph._errors import InputError

ROOT = 0


def number_tree(parents: Mapping[Hashable, Hashable]) -> tuple[list[Hashable], list[int]]:
    """Return the labels from the root down, and the position of each one's parent."""
    labels = list(dict.fromkeys(parent for parent in parents.values() if parent not in parents))
    children: dict[Hashable, list[Hashable]] = {}
    for child, parent in parents.items():
        children.setdefault(parent, []).append(child)
    roots = len(labels)
    above = [-1]
    for position, label in enumerate(labels):  # The list grows as it is read.
        labels += children.get(label, [])
        above += [position] * len(children.get(label, []))
    if roots != 1 or len(labels) != len(parents) + 1:
        raise InputError("hierarchy must map each label to its parent, with one root and no cycle.")
    return labels, above


def descend(
    probabilities: np.ndarray, parents: list[int], greedy: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's deepest label, and the probability of that label or one below it.

    A row moves down to the likeliest child if that child's subtree has more than half of the
    probability of the parent's subtree. At the root, which stands for no label, and everywhere if
    ``greedy``, the child's subtree need only be likelier than the parent itself.
    """
    mass = probabilities.T.copy()
    children: dict[int, list[int]] = defaultdict(list)
    for child in range(len(parents) - 1, ROOT, -1):
        mass[parents[child]] += mass[child]
        children[parents[child]].insert(0, child)
    chosen = np.full(len(probabilities), ROOT)
    confidence = probabilities[:, ROOT].copy()
    for parent in sorted(children):
        rows = np.flatnonzero(chosen == parent)
        below = np.array(children[parent])
        best = below[mass[np.ix_(below, rows)].argmax(axis=0)]
        least = probabilities[rows, parent] if greedy or parent == ROOT else mass[parent, rows] / 2
        moves = mass[best, rows] > least
        chosen[rows[moves]] = best[moves]
        confidence[rows[moves]] = mass[best, rows][moves]
    return chosen, np.minimum(confidence, 1)
