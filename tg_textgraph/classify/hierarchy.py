"""Labels in a tree, and how deep a prediction goes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from tg_textgraph._errors import InputError

ROOT = 0


def number_tree(parents: Mapping[Hashable, Hashable]) -> tuple[list[Hashable], list[int]]:
    """The labels from the root down, and the position of each one's parent."""
    labels = list(dict.fromkeys(parent for parent in parents.values() if parent not in parents))
    children: dict[Hashable, list[Hashable]] = {}
    for child, parent in parents.items():
        children.setdefault(parent, []).append(child)
    roots, above = len(labels), [-1]
    for position, label in enumerate(labels):  # The list grows as it is read.
        labels += children.get(label, [])
        above += [position] * len(children.get(label, []))
    if roots != 1 or len(labels) != len(parents) + 1:
        raise InputError("hierarchy must map each label to its parent, with one root and no cycle.")
    return labels, above


def descend(
    probabilities: np.ndarray, parents: list[int], greedy: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's deepest label, and the probability of that label or one below it.

    A row moves to a child that holds most of its parent's probability or, if ``greedy``, more than
    the parent alone. It always leaves the root, which stands for none of the labels, in that way.
    """
    mass, children = probabilities.T.copy(), defaultdict[int, list[int]](list)
    for child in range(len(parents) - 1, ROOT, -1):
        mass[parents[child]] += mass[child]
        children[parents[child]].insert(0, child)
    chosen, confidence = np.full(len(probabilities), ROOT), probabilities[:, ROOT].copy()
    for parent in sorted(children):
        rows, below = np.flatnonzero(chosen == parent), np.array(children[parent])
        best = below[mass[np.ix_(below, rows)].argmax(axis=0)]
        least = probabilities[rows, parent] if greedy or parent == ROOT else mass[parent, rows] / 2
        moves = mass[best, rows] > least
        chosen[rows[moves]], confidence[rows[moves]] = best[moves], mass[best, rows][moves]
    return chosen, np.minimum(confidence, 1)
