"""What the ranker learns from: seed trees, with queries about them and a label for each term.

Some trees are drawn from the golds. Those in seed_trees.jsonl are model-written, and their
likeliest candidates are model-labelled as right, wrong, the parent's synonym, or unsure. They add
informal text, more relations, and the padded phrases that no gold knows.
"""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import gold as golds
from benchmarks.gold import Gold, WordNet, normalise
from benchmarks.taxonomy import domains, relations, tasks
from tg_textgraph.taxonomy.ranked.features import Family, Query
from tg_textgraph.taxonomy.ranked.ranker import BELOW, OTHER, SAME
from tg_textgraph.text import TermIndex

#: Nobody can tell the label, or the term was not among the model-labelled candidates.
UNKNOWN, UNSEEN = -1, -2
#: The parents of the manual's worked examples, which no weight may learn.
UNFITTED = {"dessert", "seafood", "salad", "malware", "protocol", "persistence", "card", "italy"}

_LABELLED = Path(__file__).with_name("seed_trees.jsonl")
_GOLD_TREES = {"kind": 44, "part": 10, "ingredient": 20}
_FIRST_LAYERS = 30
_REDRAWN = 2


@dataclass
class Lesson:
    """A query, its parent's normalised name, and a label for every term of the corpus."""

    query: Query
    parent: str
    labels: np.ndarray


@dataclass
class Tree:
    """Seed topics with their children, and the lessons that share those seeds."""

    corpus: str
    relation: str
    is_gold: bool
    seeds: dict[int, tuple[int, ...]]
    lessons: list[Lesson]
    is_redrawn: bool = False


def query_of(seeds: dict[int, tuple[int, ...]], parent: int, depth: int = 0) -> Query:
    others = [Family(p, children) for p, children in seeds.items() if children and p != parent]
    return Query(parent, seeds.get(parent, ()), tuple(others), depth)


def draw_examples(choices: list[int], draws: random.Random) -> tuple[int, ...]:
    """Return a few of the commoner choices, as a user would give them."""
    familiar = sorted(choices)[: max(6, len(choices) // 2)]
    count = min(draws.choice([1, 2, 2, 3, 3, 3, 4]), len(familiar) - 1)
    return tuple(draws.sample(familiar, count))


class GoldTrees:
    """Draws seed trees from one gold, among the terms of one corpus."""

    def __init__(self, corpus: str, relation: str, gold: Gold, data: Path) -> None:
        self.corpus = corpus
        self.relation = relation
        self.gold = gold
        index = domains.mined(corpus, data).index
        self.known = tasks.known_terms(index, gold)
        self.terms = list(map(gold.term, index.names))
        self.below = tasks.branches(corpus, index, gold)
        self.draws = random.Random(0)

    def __iter__(self) -> Iterator[Tree]:
        for _ in range(_GOLD_TREES[self.relation]):
            yield self._tree()
        if self.relation == "kind":
            yield from self._first_layers()

    def _tree(self) -> Tree:
        """Return a tree with lessons for its topics, and for some of the terms below them."""
        draws = self.draws
        sizes = {p: len(below) for p, below in sorted(self.below.items()) if p not in UNFITTED}
        parents = [parent for parent, size in sizes.items() if 4 <= size <= tasks.MOST]
        topics = draws.sample(parents, draws.choice([1, 2, 3, 3, 3, 4]))
        seeds = {}
        for topic in topics:
            examples = draw_examples([self.known[child] for child in self.below[topic]], draws)
            seeds[self.known[topic]] = examples if draws.random() < 0.7 else ()
        children = sorted({child for topic in topics for child in self.below[topic]} - UNFITTED)
        inner = [child for child in children if child in self.below]
        deeper = {*draws.sample(children, 2), *draws.sample(inner, min(2, len(inner)))}
        lessons = [self._lesson(seeds, topic, 0) for topic in topics]
        lessons += [self._lesson(seeds, child, 1) for child in sorted(deeper - {*topics})]
        return Tree(self.corpus, self.relation, True, seeds, lessons)

    def _lesson(self, seeds: dict[int, tuple[int, ...]], parent: str, depth: int) -> Lesson:
        labels = np.array([self._label(parent, term) for term in self.terms], np.int8)
        return Lesson(query_of(seeds, self.known[parent], depth), parent, labels)

    def _label(self, parent: str, child: str | None) -> int:
        gold = self.gold
        if child is None:
            return UNKNOWN
        if parent in gold.ancestors(child):
            return BELOW if gold.is_clear(parent, child) else UNKNOWN
        if isinstance(gold, WordNet):
            if not gold.senses[parent].isdisjoint(gold.senses[child]):
                return SAME
            if child.endswith(f" {parent}"):
                return UNKNOWN
        return SAME if child == parent else OTHER

    def _first_layers(self) -> Iterator[Tree]:
        """Yield broad terms of one of the gold's kinds, near each other or far apart."""
        groups: dict[tuple[str, str], list[int]] = {}
        broad = {term for term, below in self.below.items() if len(below) >= 3} - UNFITTED
        for term in sorted(broad):
            for kind in sorted(self._kinds(term)):
                for parent in ["", *sorted(self.gold.ancestors(term))]:
                    groups.setdefault((kind, parent), []).append(self.known[term])
        keys = [key for key, group in groups.items() if len(group) >= 3]
        sizes = [len(groups[key]) for key in keys]
        for key in self.draws.choices(keys, sizes, k=_FIRST_LAYERS) if keys else ():
            examples = draw_examples(groups[key], self.draws)
            seeds = {self.terms[example] for example in examples}
            above = set().union(*map(self.gold.ancestors, seeds))
            if not seeds & above:
                labels = [self._peer_label(key[0], seeds, above, term) for term in self.terms]
                lesson = Lesson(Query(None, examples), key[0], np.array(labels, np.int8))
                yield Tree(self.corpus, self.relation, True, dict.fromkeys(examples, ()), [lesson])

    def _peer_label(self, kind: str, seeds: set[str], above: set[str], term: str | None) -> int:
        """A peer is of the seeds' kind. A term below a seed is no evidence."""
        if term is None or not seeds.isdisjoint(self.gold.ancestors(term)):
            return UNKNOWN
        return BELOW if kind in self._kinds(term) and term not in above else OTHER

    def _kinds(self, term: str) -> set[str]:
        """Return the gold's categories of a term. In a recipe, a word has its sense as food."""
        if isinstance(self.gold, WordNet) and self.corpus == "recipes":
            fields = {self.gold.fields[sense] for sense in self.gold.senses[term]}
            return fields & {"noun.food"} or self.gold.categories[term]
        return self.gold.categories[term]


def gold_trees(data: Path) -> Iterator[Tree]:
    for corpus in tasks.DOMAINS:
        yield from GoldTrees(corpus, "kind", golds.load(corpus, data), data)
    yield from GoldTrees("encyclopedia", "part", relations.load("parts", data), data)
    yield from GoldTrees("recipes", "ingredient", relations.load("ingredients", data), data)


def labelled_trees(data: Path) -> Iterator[Tree]:
    """Yield each model-labelled tree, and copies of it with other right children as examples."""
    draws = random.Random(0)
    for line in _LABELLED.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        index = domains.mined(row["corpus"], data).index
        seeds = {index.find(p): tuple(map(index.find, c)) for p, c in row["seeds"].items()}
        labels = {
            index.find(p): labels_of(index, of) for p, of in row["labels"].items() if p != "ROOT"
        }
        for parent, children in seeds.items():
            labels[parent][list(children)] = BELOW
        peers = labels_of(index, row["labels"]["ROOT"])
        peers[list(seeds)] = BELOW
        topics = tuple(seeds)
        for copy in range(1 + _REDRAWN):
            lessons = [Lesson(Query(None, topics), "", peers)] if topics else []
            for parent, of_terms in labels.items():
                query = query_of(seeds, parent, depth=int(peers[parent] != BELOW))
                lessons.append(Lesson(query, normalise(index.names[parent]), of_terms))
            yield Tree(row["corpus"], row["relation"], False, seeds, lessons, is_redrawn=copy > 0)
            seeds = {parent: _redraw(labels[parent], draws) for parent in seeds}
            topics = _redraw(peers, draws)


def _redraw(labels: np.ndarray, draws: random.Random) -> tuple[int, ...]:
    right = np.flatnonzero(labels == BELOW).tolist()
    return draw_examples(right, draws) if right and draws.random() < 0.7 else ()


def labels_of(index: TermIndex, names: dict[str, list[str]]) -> np.ndarray:
    """Return a label for every term, from the lists of names that have each label."""
    labels = np.full(len(index), UNSEEN, np.int8)
    number = {name: term for term, name in enumerate(index.names)}
    for key, label in {"wrong": OTHER, "unsure": UNKNOWN, "same": SAME, "right": BELOW}.items():
        labels[[number[name] for name in names.get(key, ()) if name in number]] = label
    return labels
