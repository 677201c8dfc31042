"""What the ranker learns from: queries drawn from a gold, with a label for each known candidate."""

import random
from dataclasses import dataclass

import numpy as np

from benchmarks.gold import Gold, WordNet
from benchmarks.taxonomy import tasks
from tg_textgraph.taxonomy.ranked.features import Query
from tg_textgraph.taxonomy.ranked.ranker import BELOW, OTHER, SAME
from tg_textgraph.text import TermIndex

UNKNOWN = -1
_WITH_EXAMPLES, _WITHOUT_EXAMPLES, _FIRST_LAYERS = 400, 600, 200


@dataclass
class Labeller:
    domain: str
    index: TermIndex
    gold: Gold

    def __post_init__(self) -> None:
        self.known = tasks.known_terms(self.index, self.gold)
        self.terms = list(map(self.gold.term, self.index.names))
        self.below = tasks.branches(self.domain, self.index, self.gold)

    def queries(self) -> list[tuple[str, Query]]:
        """Each with its gold parent. As in a growing tree, many of the parents are leaves."""
        draws, found = random.Random(0), []
        parents = [p for p, below in sorted(self.below.items()) if 4 <= len(below) <= tasks.MOST]
        for parent in draws.sample(parents * 4, min(_WITH_EXAMPLES, 4 * len(parents))):
            below = self.below[parent]
            familiar = below[: max(6, len(below) // 3)]
            found.append((parent, self._query(parent, familiar, draws)))
        inner = [p for p, below in sorted(self.below.items()) if len(below) <= tasks.MOST]
        leaves = sorted({child for parent in inner for child in self.below[parent]} - {*inner})
        for group in (inner, leaves):
            chosen = draws.sample(group, min(_WITHOUT_EXAMPLES // 2, len(group)))
            found += [(parent, Query(self.known[parent])) for parent in chosen]
        return found

    def first_layers(self) -> list[tuple[str, Query]]:
        """Broad terms of one gold parent, which the query does not name."""
        draws, broad = random.Random(0), {t for t, below in self.below.items() if len(below) >= 3}
        groups: dict[str, list[str]] = {}
        for term in sorted(broad):
            ancestors = self.gold.ancestors(term)
            covered = set().union(*map(self.gold.ancestors, ancestors & broad))
            for parent in sorted(ancestors - covered):
                groups.setdefault(parent, []).append(term)
        parents = [parent for parent, group in groups.items() if 3 <= len(group) <= 60]
        chosen = draws.sample(parents * 10, min(_FIRST_LAYERS, 10 * len(parents)))
        return [(p, self._query(None, groups[p], draws)) for p in chosen]

    def labels(self, parent: str, terms: np.ndarray, only_broad: bool = False) -> np.ndarray:
        """A first-layer topic must have children, so the others are no evidence for one."""
        known = [self.terms[term] for term in terms]
        known = [k if not only_broad or len(self.below.get(k, ())) >= 2 else None for k in known]
        return np.array([self._label(parent, child) for child in known])

    def _query(self, parent: str | None, choices: list[str], draws: random.Random) -> Query:
        examples = draws.sample(choices, min(draws.choice([1, 2, 3, 3, 3, 4]), len(choices) - 1))
        return Query(self.known.get(parent or ""), tuple(self.known[e] for e in examples))

    def _label(self, parent: str, child: str | None) -> int:
        gold = self.gold
        if child is None:
            return UNKNOWN
        if parent in gold.ancestors(child):
            return BELOW
        if isinstance(gold, WordNet):
            if gold.senses[parent] & gold.senses[child]:
                return SAME
            if child.endswith(f" {parent}"):
                return UNKNOWN
        return SAME if child == parent else OTHER
