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
_WITH_EXAMPLES, _WITHOUT_EXAMPLES, _FIRST_LAYERS = 400, 600, 300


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
        """Broad terms of one of the gold's kinds, near each other or far apart, and that kind."""
        draws, groups, found = random.Random(0), dict[tuple[str, str], list[str]](), []
        for term in sorted(t for t, below in self.below.items() if len(below) >= 3):
            for kind in sorted(self._kinds(term)):
                for parent in ["", *sorted(self.gold.ancestors(term))]:
                    groups.setdefault((kind, parent), []).append(term)
        keys = [key for key, group in groups.items() if len(group) >= 3]
        sizes = [len(groups[key]) for key in keys]
        for key in draws.choices(keys, sizes, k=5 * _FIRST_LAYERS) if keys else ():
            query = self._query(None, groups[key], draws)
            terms = [self.terms[example] for example in query.examples]
            if not set(terms) & set().union(*map(self.gold.ancestors, terms)):
                found.append((key[0], query))
        return found[:_FIRST_LAYERS]

    def labels(self, parent: str, terms: np.ndarray) -> np.ndarray:
        return np.array([self._label(parent, self.terms[term]) for term in terms])

    def peer_labels(self, kind: str, query: Query, terms: np.ndarray) -> np.ndarray:
        """A peer is of the seeds' kind. Terms below or above a seed are no evidence."""
        seeds = {self.terms[example] for example in query.examples}
        above, labels = set().union(*map(self.gold.ancestors, seeds)), []
        for term in (self.terms[t] for t in terms):
            if term is None or term in above or seeds & self.gold.ancestors(term):
                labels.append(UNKNOWN)
            else:
                labels.append(BELOW if kind in self._kinds(term) else OTHER)
        return np.array(labels)

    def _kinds(self, term: str) -> set[str]:
        """In a recipe, a word has its sense as food."""
        if isinstance(self.gold, WordNet) and self.domain == "recipes":
            fields = {self.gold.fields[sense] for sense in self.gold.senses[term]}
            return fields & {"noun.food"} or self.gold.categories[term]
        return self.gold.categories[term]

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
