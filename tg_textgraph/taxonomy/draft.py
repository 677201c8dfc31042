"""A taxonomy while it grows: its nodes tied to the corpus's terms, and the user's edits."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tg_textgraph._errors import InputError
from tg_textgraph.taxonomy.io.assembly import Edge, Seeds, find_cycles
from tg_textgraph.taxonomy.tree import Node, name_key, path_key
from tg_textgraph.text.terms.index import TermIndex
from tg_textgraph.text.terms.variants import variant_key


class Proposal(NamedTuple):
    """A new child. The first term of ``cluster`` names it."""

    parent: Node
    cluster: list[int]
    score: float


class Draft:
    """Checks the seeds and edits against the corpus, and reports all their problems at once.

    Attributes:
        free: Per term, whether it may still become a node: it is neither placed nor banned.
        stored: Per term, whether it is in a cluster of an earlier result.
    """

    def __init__(
        self,
        index: TermIndex,
        seeds: Seeds,
        ban: Sequence[str],
        edges: Sequence[Edge],
        expand: str | None = None,
    ) -> None:
        self.index = index
        self.taxonomy = seeds.taxonomy
        self.problems = list(seeds.problems)
        self.free = index.counts > 0
        self._nodes: dict[int, Node] = {}
        self._terms: dict[int, int] = {}
        self._levels: dict[int, int] = {}
        self.clusters: dict[int, list[int]] = {}

        edited = [name for edge in edges for name in edge if not self._is_root(name)]
        self.problems += [
            self._absence(name) for name in dict.fromkeys(edited) if not self._exists(name)
        ]
        for parent, node in self.taxonomy.edges():
            terms = self._found([node.name, *node.aliases])
            twin = self._nodes.get(terms[0]) if terms else None
            if (
                twin
                and node.seed
                and index.find(node.name) == index.find(twin.name)
                and any(c is twin for c in parent.children)
            ):
                self.problems.append(
                    f"{twin.name!r} and {node.name!r} are one term. Keep one of them."
                )
            # A name that stands in several places grows in the first.
            elif terms and not twin:
                self._tie(node, [term for term in dict.fromkeys(terms) if term not in self._nodes])
        #: The seeds that the corpus mentions by none of their names.
        self.absent = [
            node
            for node in self.taxonomy
            if node.seed and not self._found([node.name, *node.aliases])
        ]
        self._waiting = [edge for edge in edges if all(map(self._exists, edge))]
        self._check_edges()
        self._idle_bans: list[str] = []
        self._ban(ban)
        self._keep_out(self.taxonomy.rejected)
        self._expanded = self.node(expand) if expand else None
        self.free[self._found(self.taxonomy.root_terms)] = False
        self.stored = np.zeros(len(index), bool)
        self.stored[self._found(term for node in self.taxonomy for term in node.terms)] = True
        self.free[self._found(child for _, child in self._waiting)] = False
        self._place_waiting()

    def term(self, node: Node) -> int:
        return self._terms[id(node)]

    def terms(self, nodes: Iterable[Node]) -> list[int]:
        return [self._terms[id(node)] for node in nodes if id(node) in self._terms]

    def node(self, name: str) -> Node | None:
        if self._is_root(name):
            return self.taxonomy.root
        if (term := self.index.find(name)) is not None and term in self._nodes:
            return self._nodes[term]
        found = self.taxonomy.index().get(path_key(name), []) if term is None or ">" in name else []
        return found[0][1] if found else None

    def level(self, node: Node) -> int:
        """Return a node's depth in the tree. First-layer topics have level 1."""
        if id(node) not in self._levels:
            self._levels = {id(self.taxonomy.root): 0}
            for parent, child in self.taxonomy.edges():
                self._levels[id(child)] = self._levels[id(parent)] + 1
        return self._levels[id(node)]

    def available(self, parent: Node) -> np.ndarray:
        """Return which terms may become a node's children.

        A term of an earlier cluster may do so only under that cluster's node, or an expanded one.
        """
        if parent is self._expanded:
            return self.free.copy()
        is_allowed = ~self.stored
        is_allowed[self._found(parent.terms)] = True
        return self.free & is_allowed

    def room(self, parent: Node, width: int) -> int:
        """Return how many children a node may get.

        Those that an earlier run added count against the width, unless the node is to be expanded.
        """
        if parent is self._expanded:
            return width
        return max(width - sum(not child.seed for child in parent.children), 0)

    def parents(self) -> dict[int, int | None]:
        """Return each node's term with its parent's, which is ``None`` if the parent has none."""
        return {
            self.term(node): self._terms.get(id(parent))
            for parent, node in self.taxonomy.edges()
            if id(node) in self._terms
        }

    def examples(self, parent: Node) -> list[int]:
        """Return the terms of the children that the user gave a node."""
        return self.terms(child for child in parent.children if child.seed)

    def first_layer(self) -> list[int]:
        """Return the terms of the first-layer seeds or, if there are none, of the whole layer."""
        return self.examples(self.taxonomy.root) or self.terms(self.taxonomy.root.children)

    def seed_pairs(self) -> list[tuple[int, int]]:
        """Return the terms of each ``(parent, child)`` edge that the user gave, below the root."""
        return [
            (term, child) for term, node in self._nodes.items() for child in self.examples(node)
        ]

    def sibling_pairs(self) -> list[tuple[int, int]]:
        families = map(self.examples, (self.taxonomy.root, *self.taxonomy))
        return [pair for family in families for pair in combinations(family[:12], 2)]

    def stand_in(self, node: Node, term: int) -> None:
        """Let a seed that the corpus never names grow from a term that means about the same."""
        self._tie(node, [term])

    def absences(self, limit: int = 8) -> list[str]:
        """Return a message for each seed that no term stands for, up to a limit."""
        names = [node.name for node in self.absent if not self.terms([node])]
        messages = [self._absence(name) for name in names[:limit]]
        if len(names) > limit:
            messages.append(f"Nor are {len(names) - limit:,} more.")
        return messages

    def warn_of_idle_bans(self) -> None:
        """Warn of each banned name that is neither a term nor a node, and may be misspelled."""
        for name in self._idle_bans:
            warnings.warn(f"Nothing to ban: {self._absence(name)}", stacklevel=4)

    def holds(self, name: str) -> bool:
        """Return whether the name is in the tree, or was rejected from it."""
        return name_key(name) in self._names or self.index.find(name) in self._nodes

    @cached_property
    def _names(self) -> set[str]:
        """It is first read when the tree has grown."""
        names = (name for node in self.taxonomy for name in (node.name, *node.aliases))
        return set(map(name_key, [*names, *self.taxonomy.rejected]))

    def add_name(self, parent: Node, name: str, score: float) -> Node:
        """Add and return a node whose name need not be a term of the corpus."""
        node = Node(name, seed=False, score=round(float(score), 3))
        parent.children.append(node)
        if (term := self.index.find(name)) is not None and term not in self._nodes:
            self._tie(node, [term])
        return node

    def add(self, proposals: Iterable[Proposal]) -> None:
        for parent, cluster, score in proposals:
            node = Node(self.index.names[cluster[0]], seed=False, score=round(float(score), 3))
            parent.children.append(node)
            self._tie(node, cluster)
        self._place_waiting()

    def finish(self) -> list[Node]:
        """Put under the root, and return, the corrected edges' parents that never grew."""
        before = len(self.taxonomy.root.children)
        while self._waiting:
            children = {self.index.find(child) for _, child in self._waiting}
            name = next(p for p, _ in self._waiting if self.index.find(p) not in children)
            warnings.warn(
                f"{name!r} was not found by itself, so it is a first-layer topic.", stacklevel=3
            )
            self._place(self.taxonomy.root, name)
            self._place_waiting()
        return self.taxonomy.root.children[before:]

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError("\n- ".join(["The seeds cannot be used:", *self.problems]))

    def _found(self, names: Iterable[str]) -> list[int]:
        """Return the terms of those names that the corpus has."""
        return [term for term in map(self.index.find, names) if term is not None]

    def _check_edges(self) -> None:
        def name(end: str) -> str:
            term = self.index.find(end)
            return end if term is None or self._is_root(end) else self.index.names[term]

        parents: dict[str, dict[str, None]] = {}
        for parent, child in self._waiting:
            parents.setdefault(name(child), {})[name(parent)] = None
        found = [f"The edges form a cycle: {' > '.join(cycle)}." for cycle in find_cycles(parents)]
        found += [f"The edges give {c!r} several parents." for c in parents if len(parents[c]) > 1]
        if found:
            self.problems += found
            self._waiting = []

    def _is_root(self, name: str) -> bool:
        return name == self.taxonomy.root.name

    def _exists(self, name: str) -> bool:
        return self.index.find(name) is not None or self.node(name) is not None

    def _absence(self, name: str) -> str:
        near = ", ".join(map(repr, self.index.near_matches(name))) or "none"
        return f"{name!r} is not in the corpus. Near matches: {near}."

    def _tie(self, node: Node, cluster: list[int]) -> None:
        for members in (members for members in self.clusters.values() if len(members) > 1):
            members[1:] = [member for member in members[1:] if member not in cluster]
        self._nodes[cluster[0]], self._terms[id(node)] = node, cluster[0]
        self.clusters[cluster[0]] = list(cluster)
        self.free[cluster] = False

    def _detach(self, node: Node) -> None:
        for parent in (self.taxonomy.root, *self.taxonomy):
            parent.children = [child for child in parent.children if child is not node]

    def _ban(self, names: Sequence[str]) -> None:
        """Reject each name. An earlier run's node goes with its subtree, whose terms are freed."""
        for name in names:
            term = self.index.find(name)
            node = self.node(name)
            if term is None and node is None:
                self._idle_bans.append(name)
            rejected = node.name if node else name
            if rejected not in self.taxonomy.rejected:
                self.taxonomy.rejected.append(rejected)
            subtree = [node, *node.descendants()] if node else []
            if term in self._found(end for edge in self._waiting for end in edge):
                self.problems.append(f"{name!r} is banned, but also part of a corrected edge.")
            if any(member.seed for member in subtree):
                self.problems.append(f"{name!r} is banned, but it is a seed or has seeds below it.")
                continue
            for member in subtree:
                self._detach(member)
                if (freed := self._terms.pop(id(member), None)) is not None:
                    del self._nodes[freed], self.clusters[freed]
                    self.free[freed] = True

    def _keep_out(self, names: Sequence[str]) -> None:
        banned = self._found(names)
        if keys := set(map(variant_key, [*names, *(self.index.names[term] for term in banned)])):
            banned += [i for i, name in enumerate(self.index.names) if variant_key(name) in keys]
        self.free[banned] = False
        for term, members in self.clusters.items():
            members[:] = [member for member in members if member == term or member not in banned]
        self._drop_stored(names)

    def _drop_stored(self, names: Sequence[str]) -> None:
        """Remove names from the clusters of an earlier result, except where one names the node."""
        keys = set(map(name_key, names))
        terms = set(self._found(names))
        for node in self.taxonomy if names else ():
            node.terms[1:] = [
                name
                for name in node.terms[1:]
                if name_key(name) not in keys and self.index.find(name) not in terms
            ]

    def _place_waiting(self) -> None:
        """Apply each corrected edge as soon as its parent is in the tree."""
        while edge := next((edge for edge in self._waiting if self.node(edge[0])), None):
            self._waiting.remove(edge)
            self._place(self.node(edge[0]) or self.taxonomy.root, edge[1])

    def _place(self, parent: Node, name: str) -> None:
        node = self.node(name) or Node(name)
        if any(member is parent for member in (node, *node.descendants())):
            self.problems.append(f"{name!r} cannot go under {parent.name!r}: that makes a cycle.")
            return
        self._detach(node)
        self._drop_stored([name])
        self._levels = {}
        node.seed = True
        node.score = None
        node.evidence = []
        parent.children.append(node)
        if (term := self.index.find(name)) is not None and term not in self._nodes:
            self._tie(node, [term])
