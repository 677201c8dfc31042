"""A taxonomy's nodes as numbered topics, parents first."""

import math
import warnings
from collections.abc import Hashable
from difflib import get_close_matches
from itertools import groupby

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError, listing
from tg_textgraph.taxonomy.arrays import TreeArrays
from tg_textgraph.taxonomy.tree import Node, Taxonomy, path_key
from tg_textgraph.text.corpus import PATH_SEPARATOR, Document, each_label

# An encoder reads only the start of a long text, so a topic's phrases are read in runs of so many.
_PHRASES_AT_ONCE = 16
_MOST_COMPARED = 20


class Topics:
    """The nodes of a taxonomy as numbered topics, and the ways in which a label may name one.

    Attributes:
        labels: Each topic's name or, if another has the same, its path.
        numbers: The number of the topic that has each of those labels.
        passages: Each topic's name, aliases, cluster and description, as one text or, for a topic
            with many terms such as a merged one, as several.
        parents: The number of each topic's parent, or -1.
        children: ``[topics, topics]``, 1 from a parent to its child.
        below: ``[topics, topics]``, 1 from a topic to itself and to every topic under it.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.paths = [path for path, _ in taxonomy.paths()]
        self.nodes = [node for _, node in taxonomy.paths()]
        self.labels = taxonomy.labels()
        self.numbers: dict[Hashable, int] = {label: i for i, label in enumerate(self.labels)}
        self.names: list[Document] = [node.name.replace("_", " ") for node in self.nodes]
        self.passages = [_passages(node) for node in self.nodes]

        tree = TreeArrays(taxonomy.root)  # Its node 0 is the root, which is no topic.
        self.parents = (tree.parents[1:] - 1).tolist()
        self.children = tree.children[1:, 1:]
        self.below = tree.subtrees[1:, 1:]
        number = {path: i for i, path in enumerate(self.paths)}
        self._named = {path_key(a): [i] for i, node in enumerate(self.nodes) for a in node.aliases}
        self._named |= {
            k: [number[path] for path, _ in found] for k, found in taxonomy.index().items()
        }

    def __len__(self) -> int:
        return len(self.nodes)

    def is_under_any(self, topic: int, others: list[int]) -> bool:
        """Return whether a topic is one of the others, or lies below one of them."""
        path = self.paths[topic]
        return any(path[: len(self.paths[other])] == self.paths[other] for other in others)

    def named_by(self, label: Hashable) -> list[int]:
        """Return the topics that a name, a path or an alias stands for, or a set of those."""
        found = set[int]()
        for key in (path_key(str(name)) for name in each_label(label)):
            # A table of edges cannot say "A > B > B", where B's only child has B's name.
            shorter = ">".join(name for name, _ in groupby(key.split(">")))
            found.update(self._named.get(key) or self._named.get(shorter.rstrip("."), []))
        return sorted(found)

    @property
    def class_parents(self) -> list[int]:
        """The parent of each class of a model, whose first class is the root."""
        return [-1, *(parent + 1 for parent in self.parents)]

    def members(self, labels: list[Hashable]) -> sparse.csr_array:
        """Return ``[documents, topics]``, with 1 where a document's label names the topic."""
        topics = {label: self.named_by(label) for label in set(labels)}
        names = {name for label in topics for name in each_label(label)}
        if strange := sorted((name for name in names if not self.named_by(name)), key=str):
            self._check_spelling(strange)
            warnings.warn(
                f"These labels name no topic, and are ignored: {listing(strange)}.", stacklevel=4
            )
        if twice := sorted((name for name in names if len(self.named_by(name)) > 1), key=str):
            message = f"These labels each name several topics, and may mean any: {listing(twice)}."
            warnings.warn(f"{message} Give their paths.", stacklevel=4)
        pairs = [(row, i) for row, label in enumerate(labels) for i in topics[label]]
        rows, columns = np.array(pairs, int).reshape(-1, 2).T
        ones = np.ones(len(pairs), np.float32)
        return sparse.csr_array((ones, (rows, columns)), shape=(len(labels), len(self)))

    def _check_spelling(self, labels: list[Hashable]) -> None:
        """Refuse a label that is nearly a topic's name, so that its rows are not ignored."""
        names = {key: found[0] for key, found in self._named.items() if ">" not in key}
        for label in labels[:_MOST_COMPARED]:
            key = path_key(str(label))
            other_number = [form for form in (f"{key}s", key.removesuffix("s")) if form in names]
            if near := other_number or get_close_matches(key, names, 1, cutoff=0.9):
                raise InputError(
                    f"The label {label!r} names no topic, but is close to "
                    f"{self.labels[names[near[0]]]!r}. Correct it, make it an alias or a topic, or "
                    "leave its rows unlabelled."
                )

    def as_paths(self, label: Hashable) -> frozenset[str]:
        """Return the paths of the topics that a label names. An unknown name is kept as it is."""
        found = {
            name: [PATH_SEPARATOR.join(self.paths[i]) for i in self.named_by(name)]
            for name in each_label(label)
        }
        return frozenset(path for name, paths in found.items() for path in paths or [str(name)])


def _passages(node: Node) -> list[str]:
    parts = [node.name.replace("_", " "), *node.aliases, *node.terms, node.description]
    phrases = np.array([part for part in dict.fromkeys(parts) if part], object)
    runs = np.array_split(phrases, math.ceil(len(phrases) / _PHRASES_AT_ONCE))
    return [", ".join(run) for run in runs]
