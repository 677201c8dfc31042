"""Labels in a tree, and how deep a prediction goes."""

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


def descend(probabilities: np.ndarray, parents: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's deepest label, and the probability of that label or one below it.

    A row moves to a child that holds most of its parent's probability. From the root, which
    stands for none of the labels, it moves to any child that is likelier than the root alone.
    """
    mass = probabilities.copy()
    for child in range(len(parents) - 1, ROOT, -1):
        mass[:, parents[child]] += mass[:, child]
    mass[:, ROOT] = probabilities[:, ROOT]
    first = np.flatnonzero(np.array(parents) <= ROOT)
    chosen = first[mass[:, first].argmax(axis=1)]
    for child, parent in enumerate(parents):
        if parent > ROOT:
            chosen[(chosen == parent) & (mass[:, child] > mass[:, parent] / 2)] = child
    return chosen, np.minimum(mass[np.arange(len(mass)), chosen], 1)
