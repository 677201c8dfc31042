"""What a term's description says about its parent, for a second pass over the likely parents."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, special
from sklearn.preprocessing import normalize

from tg_textgraph.taxonomy.ranked.network import Columns, Network
from tg_textgraph.taxonomy.ranked.placement import Candidates, Encode, Placement, stems

_RIDGE = 0.5
# A definition usually names the parent within so many words of its start, or of its first "is".
_OPENING_WORDS = 8
_COPULAS = {"is", "are", "was", "were", "refer", "mean"}
# What the second pass reads again of the first's features.
_CARRIED = ("leaf", "root", "children", "ends with it", "holds it", "name")


class Descriptions:
    """Compares described terms with the nodes of a tree, by the nodes' names and descriptions.

    Args:
        texts: Each term's description, which may be empty.
    """

    def __init__(self, placement: Placement, texts: Sequence[str], encode: Encode) -> None:
        self.placement = placement
        self.encode = encode
        #: The nodes' descriptions, and then the terms'.
        self.texts = [*(node.description for node in placement.nodes), *texts]
        self.size = len(placement.nodes)

    def has(self, term: int) -> bool:
        return bool(self.texts[self.size + term].strip())

    @cached_property
    def vectors(self) -> np.ndarray:
        """The vector of each name with its description."""
        pairs = zip(self.placement.names, self.texts, strict=True)
        return self.encode([f"{name}: {text}" if text else name for name, text in pairs])

    @cached_property
    def _centred(self) -> np.ndarray:
        both = self.vectors + self.placement.vectors["name"]
        return normalize(both - both[: self.size].mean(axis=0))

    @cached_property
    def _gram(self) -> tuple[np.ndarray, bool]:
        return linalg.cho_factor(self._kernel(slice(self.size)) + _RIDGE * np.eye(self.size))

    def _kernel(self, rows: int | slice) -> np.ndarray:
        return ((1 + self._centred[rows] @ self._centred[: self.size].T) / 2) ** 4

    @cached_property
    def _families(self) -> np.ndarray:
        """The mean direction of each node and its children."""
        sums = self._centred[: self.size].copy()
        np.add.at(sums, self.placement.parents[1:], self._centred[1 : self.size])
        return normalize(sums)

    def candidates(self, term: int, first_pass: Network) -> Candidates:
        """Return a described term's likeliest parents, with the second pass's features of each."""
        columns = self._of_every_node(term)
        votes = (np.exp(values) for name, values in columns.items() if name.endswith("votes"))
        ridge = columns["ridge children"] + columns["ridge own"]
        promise = sum(votes) + 3 * ridge / max(ridge.max(), 0.01) + 3 * columns["named"]
        nodes, first = self.placement.candidates(term, promise)
        columns = {name: values[nodes] for name, values in columns.items()}
        columns["first"] = special.log_softmax(first_pass(first)[:, 0])
        return Candidates(nodes, columns | {name: first[name] for name in _CARRIED})

    def _of_every_node(self, term: int) -> Columns:
        placement = self.placement
        row = self.size + term
        allowed = placement.allowed(term)
        columns = self._mentions(row)
        views = {"node name": placement.vectors["name"], "node text": self.vectors}
        for view, vectors in views.items():
            cosines = np.where(allowed, vectors[: self.size] @ self.vectors[row], 0)
            cosines[0] = 0
            nearest_child = placement.best_child(cosines)
            columns[view] = cosines - cosines.max()
            columns[f"{view} nearest child"] = nearest_child - cosines.max()
            votes = special.softmax(15 * cosines)
            columns[f"{view} votes"] = np.log(placement.sum_of_children(votes) + 1e-3)
            columns[f"{view} subtree votes"] = np.log(placement.subtrees @ votes + 1e-3)
        # Kernel ridge regression writes the term as a sum of nodes, which then vote.
        weights = np.where(allowed, linalg.cho_solve(self._gram, self._kernel(row)), 0)
        columns["ridge children"] = placement.sum_of_children(weights)
        columns["ridge own"] = weights
        columns["ridge subtree"] = placement.subtrees @ weights
        family = np.where(allowed, self._families @ self._centred[row], 0)
        columns["family"] = family - family.max()
        return columns

    def _mentions(self, row: int) -> Columns:
        """Return whether, and how early, the description names each node."""
        placement = self.placement
        words = stems(re.findall(r"[^\W_]+", self.texts[row].lower()))
        start = next((i for i, word in enumerate(words[:12]) if word in stems(_COPULAS)), 0)
        opening = words[start : start + _OPENING_WORDS]
        text = f" {' '.join(words[start:])} "
        named, early, head_early = np.zeros((3, self.size))
        for node in range(1, self.size):
            name = stems(placement.words[node])
            position = text.find(f" {' '.join(name)} ")
            if position >= 0:
                named[node] = 1
                early[node] = np.exp(-text.count(" ", 0, position) / _OPENING_WORDS)
            head_early[node] = name[-1] in opening
        return {
            "named": named,
            "named early": early,
            "last word named early": head_early,
            "child named early": placement.best_child(early),
            "parent named early": early[placement.parents],
            "any named early": np.full(self.size, early.max()),
        }
