"""The probability that each node of a tree is a given term's parent, from their names.

A network scores a shortlist of nodes by the term's likeness to each node and to its children, and
a softmax makes them compete. The root stands for "under none of the topics".
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import linalg, sparse, special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from tg_textgraph.nn.hypernymy import HypernymyHead
from tg_textgraph.taxonomy.arrays import TreeArrays
from tg_textgraph.taxonomy.ranked.network import Columns
from tg_textgraph.taxonomy.tree import Taxonomy, name_key

Encode = Callable[[list[str]], np.ndarray]

_SHORTLIST = 48
_RIDGE, _SPELLING_WEIGHT = 0.5, 0.3
# A user's judge reads so many of a term's likeliest parents, and its log odds weigh so much.
_JUDGED, _JUDGE_WEIGHT = 8, 4


class Candidates(NamedTuple):
    """Nodes by their position in the tree, where the root is 0, and the features of each."""

    nodes: np.ndarray
    columns: Columns


class Placement:
    """``head_encode`` gives the vectors that the ``head`` was trained on."""

    def __init__(
        self,
        taxonomy: Taxonomy,
        terms: Sequence[str],
        encode: Encode,
        head: HypernymyHead | None = None,
        head_encode: Encode | None = None,
    ) -> None:
        tree = TreeArrays(taxonomy.root)
        size = len(tree.nodes)
        self.head = head
        self.nodes = tree.nodes
        self.parents = tree.parents.clip(0)  # The root counts as its own parent.
        self.depths = tree.depths.astype(float)
        self.subtrees = tree.subtrees.astype(float)
        self.counts = np.bincount(self.parents[1:], minlength=size)

        #: The nodes' names, and then the terms.
        self.names = [name_key(name) for name in (*(node.name for node in self.nodes), *terms)]
        self.words = [name.replace("-", " ").split() or [name] for name in self.names]
        self.vectors: dict[str, Any] = {
            "name": encode(self.names),
            "last word": encode([w[-1] for w in self.words]),
        }
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
        self.vectors["spelling"] = sparse.csr_array(letters.fit_transform(self.names))
        if head is not None and head_encode is not None:
            with torch.no_grad():
                names = torch.from_numpy(head_encode(self.names)).to(head.out.weight)
                self.encoded = head.encode(names)
            roles = self.encoded[:, -head.out.in_features :].cpu().numpy()
            self.vectors["role"] = normalize(roles - roles.mean(axis=0))
        self._of_nodes = {view: vectors[:size] for view, vectors in self.vectors.items()}
        gram = self._kernel(slice(size)) + _RIDGE * np.eye(size)
        self._gram = linalg.cho_factor(gram, overwrite_a=True)

    def _kernel(self, rows: list[int] | slice) -> np.ndarray:
        """Return the similarity of some names to each node's name, by meaning and by spelling."""
        names, letters = self.vectors["name"], self.vectors["spelling"]
        alike = (letters[rows] @ self._of_nodes["spelling"].T).toarray()
        return (names[rows] @ self._of_nodes["name"].T) ** 2 + _SPELLING_WEIGHT * alike

    def probabilities(self, nodes: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Return a probability for every node of the tree, from the logits of some of them."""
        found = np.zeros(len(self.nodes))
        found[nodes] = special.softmax(logits.astype(float))
        return found

    def judged(
        self,
        term: int,
        nodes: np.ndarray,
        logits: np.ndarray,
        judge: Callable[[list[tuple[str, str]]], np.ndarray],
    ) -> np.ndarray:
        """Return the logits after a judge has read the likeliest nodes, or refused them all."""
        read = 1 + np.argsort(-logits[1:], kind="stable")[:_JUDGED]
        name = self.names[len(self.nodes) + term]
        chances = np.zeros(len(nodes))
        chances[read] = judge([(self.names[node], name) for node in nodes[read]])
        chances[0] = 1 - chances.max()
        return logits + _JUDGE_WEIGHT * np.log(chances + 1e-6)

    def allowed(self, term: int) -> np.ndarray:
        """Return which nodes may be the parent: all but the term's own node and those below it."""
        size = len(self.nodes)
        name = self.names[size + term]
        allowed = np.ones(size, bool)
        if name in self.names[1:size]:
            allowed[self.subtrees[[self.names.index(name, 1)]].indices] = False
        return allowed

    def best_child(self, values: np.ndarray) -> np.ndarray:
        """Return the highest value among each node's children, and at least 0."""
        best = np.zeros(len(self.nodes))
        np.maximum.at(best, self.parents[1:], values[1:])
        return best

    def sum_of_children(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.parents[1:], values[1:], len(self.nodes))

    def candidates(self, term: int, promise: np.ndarray | float = 0) -> Candidates:
        """Return the root and the likeliest other parents of a term, given by its position.

        Each node's ``promise`` is added to the rough score by which the names choose them.
        """
        size = len(self.nodes)
        parents = self.parents
        row = size + term
        allowed = self.allowed(term)
        columns: Columns = {}
        for view, vectors in self._of_nodes.items():
            own = self.vectors[view][[row]]
            cosines = vectors @ (own.toarray() if sparse.issparse(own) else own)[0]
            cosines[0] = 0
            cosines[~allowed] = 0
            columns[view] = cosines
            columns[f"{view} nearest child"] = self.best_child(cosines)
            columns[f"{view} children"] = np.bincount(parents, cosines, size) / self.counts.clip(1)
            columns[f"{view} parent"] = cosines[parents]
            columns[f"{view} best"] = np.full(size, cosines.max())
            for sharpness in (10, 30):
                votes = np.append(0, special.softmax(sharpness * cosines[1:]))
                tallies = votes, np.bincount(parents, votes, size), self.subtrees @ votes
                for name, tally in zip(("own", "children", "subtree"), tallies, strict=True):
                    columns[f"{view} votes {name} {sharpness}"] = np.log(tally + 1e-3)
        # Kernel ridge regression writes the term as a sum of nodes, which then vote.
        weights = linalg.cho_solve(self._gram, self._kernel([row])[0], check_finite=False) * allowed
        ridge = self.sum_of_children(weights) + np.where(self.counts > 0, weights, 0)
        columns |= {"ridge": ridge, "ridge own": weights, "ridge subtree": self.subtrees @ weights}
        columns["ridge share"] = ridge / max(ridge.max(), 0.01)
        columns |= {"children": np.log1p(self.counts), "leaf": self.counts == 0}
        columns |= {"depth": self.depths / self.depths.max(), "root": self.depths == 0}

        rough = sum(np.exp(values) for name, values in columns.items() if name.endswith(" 10"))
        rough = rough + 3 * columns["ridge share"] + promise
        others = np.flatnonzero(allowed)[1:]
        nodes = np.append(0, others[np.argsort(-rough[others], kind="stable")[:_SHORTLIST]])
        columns = {name: values[nodes] for name, values in columns.items()}
        words, names = stems(self.words[row]), [stems(self.words[node]) for node in nodes]
        columns["ends with it"] = np.array([words[-len(name) :] == name for name in names])
        columns["holds it"] = np.array([len({*words} & {*name}) / len(name) for name in names])
        columns["is held by it"] = np.array(
            [len({*words} & {*name}) / len(words) for name in names]
        )
        columns["size"] = np.log(size)
        return Candidates(nodes, columns | (self._by_head(row, nodes) if self.head else {}))

    @torch.no_grad()
    def _by_head(self, row: int, nodes: np.ndarray) -> Columns:
        assert self.head is not None
        first = self.encoded[nodes]
        logits = self.head.relations(self.head.hidden(first, self.encoded[row].expand_as(first)))
        below, above, same, _ = logits.log_softmax(1).cpu().numpy().T * (nodes > 0)
        chances = np.zeros(len(self.nodes))
        chances[nodes[1:]] = np.exp(below[1:])
        return {
            "head below": below,
            "head above": above,
            "head same": same,
            "head of the parent": chances[self.parents[nodes]],
            "head of a child": self.best_child(chances)[nodes],
            "head best": chances.max(),
        }


def stems(words: Iterable[str]) -> list[str]:
    return [word.removesuffix("s").removesuffix("e")[:7] for word in words]
