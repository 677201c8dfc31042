"""The default procedure: cheap signals shortlist terms, and the relation classifier vets them.

A term is compared with the parent and with the parent's example children, so it need not share
a sentence with either.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from tg_textgraph.taxonomy.draft import Draft, Proposal
from tg_textgraph.taxonomy.paper.votes import CHILD, PARENT
from tg_textgraph.taxonomy.ranked.fitness import Fitness
from tg_textgraph.taxonomy.ranked.judge import PairJudge
from tg_textgraph.taxonomy.ranked.signals import Signals
from tg_textgraph.taxonomy.tree import Node

# How many candidates the relation classifier reads for each place to fill.
_SHORTLIST = 3
_MOST_ROOTS = 3
# Cosines between names, once the mean of all names is removed.
_SYNONYMS = 0.82
_OVERLAPPING_TOPICS = 0.55


class Ranking:
    def __init__(self, draft: Draft, signals: Signals, judge: PairJudge | None) -> None:
        self.draft, self.index, self.signals, self.judge = draft, draft.index, signals, judge
        self.space = signals.space
        self.fitness = Fitness(draft, signals)

    @property
    def training_pairs(self) -> list[tuple[int, int]]:
        return self.judge.training_pairs if self.judge else []

    @cached_property
    def roots(self) -> list[int]:
        """Terms of which the text or their names make the first-layer seeds a kind."""
        topics, signals = self.draft.first_layer(), self.signals
        support = np.array([signals.named_as_kind_of([t]) + signals.heads_of([t]) for t in topics])
        evidence = support.sum(axis=0) * np.square((support > 0).sum(axis=0)) * self.draft.free
        shortlist = _best(evidence * (signals.by_name(topics) > 1), _SHORTLIST * _MOST_ROOTS)
        pairs = [(term, topic) for term in shortlist for topic in topics]
        above = self._relation(pairs)[:, PARENT].reshape(-1, len(topics)).mean(axis=1)
        scores = above * evidence[shortlist]
        scores[scores < scores.max(initial=0) / 3] = 0
        return [shortlist[i] for i in _best(scores, _MOST_ROOTS)]

    def topics(self, width: int) -> list[Proposal]:
        """Peers of the first-layer seeds that are broad, below their roots, and distinct."""
        signals, scores = self.signals, self._topic_scores()
        shortlist = _best(scores, _SHORTLIST * width)
        for root in self.roots:
            scores[shortlist] *= 1 + self._descent(root, shortlist) / 2 / len(self.roots)
        self.fitness.is_peer[shortlist] = True
        chosen: list[int] = []
        for term in sorted(shortlist, key=lambda term: -scores[term]):
            overlaps = (signals.names[chosen] @ signals.names[term] > _OVERLAPPING_TOPICS).any()
            if len(chosen) < width and not overlaps and not signals.compounds_of(chosen)[term]:
                chosen.append(term)
        parent, bar = self.draft.taxonomy.root, scores[shortlist].min(initial=np.inf)
        return [Proposal(parent, [term], _confidence(scores[term] / bar)) for term in chosen]

    def subtopics(self, parents: Sequence[Node], width: int) -> Iterator[Proposal]:
        """Each term goes to the parent that it fits best, if it fits well enough."""
        draft, signals = self.draft, self.signals
        placed = draft.terms(draft.taxonomy)
        fits = np.array([self.fitness.under(parent) for parent in parents])
        best_parent, is_compound = fits.argmax(axis=0), signals.compounds_of(placed)
        usable = self.fitness.is_concept & ~signals.heads_of(placed)
        for row, parent in enumerate(parents):
            term, below = draft.term(parent), draft.terms(parent.descendants())
            # A compound belongs under its own head, as deep as the tree has one.
            direct = signals.compounds_of([term]) & ~signals.compounds_of(below)
            # What the text calls the parent, or its children, a kind of is no child.
            is_above = signals.named_as_kind_of([term, *draft.examples(parent)]) > 0
            allowed = usable & draft.free & (direct | ~(is_compound | is_above))
            scores = fits[row] * (best_parent == row) * allowed
            shortlist = _best(scores * (scores > 0.85), _SHORTLIST * width)
            unsure = [child for child in shortlist if not direct[child]]
            scores[unsure] *= 0.8 + self._descent(term, unsure) * 2 / 3
            ranked = sorted((t for t in shortlist if scores[t] > 1), key=lambda t: -scores[t])
            for cluster in self._distinct(ranked, parent)[:width]:
                yield Proposal(parent, cluster, _confidence(scores[cluster[0]]))

    def meanings(self) -> np.ndarray:
        return np.hstack([self.space.terms, self.signals.names / 2])

    def _topic_scores(self) -> np.ndarray:
        """0 for a term that lies under a seed, above one, or is another sort of thing."""
        draft, signals, fitness = self.draft, self.signals, self.fitness
        topics, placed = draft.first_layer(), draft.terms(draft.taxonomy)
        under = np.max([fitness.under(node) for node in fitness.seeded], axis=0)
        nearest = (signals.names @ signals.names[placed].T).max(axis=1)
        is_below = (under + nearest >= 1.35) | signals.compounds_of(placed)
        is_above = (signals.named_as_kind_of(placed) > 0) | signals.heads_of(placed)
        allowed = (
            draft.free
            & fitness.is_concept
            & (fitness.type_similarity > 1.5)
            & ~is_below
            & ~is_above
        )
        breadth = signals.patterns.compounds @ (fitness.is_concept & (fitness.type_similarity > 1))
        return allowed * (
            signals.by_usage(topics)
            + signals.by_name(topics) / 2
            + signals.listed_with(topics)
            + signals.named_as_example_of(self.roots)
            + 2 * signals.compounds_of(self.roots)
            + np.log1p(breadth)
            + 2 * fitness.log_frequency
        )

    def _distinct(self, ranked: list[int], parent: Node) -> list[list[int]]:
        """Merge synonyms, and hold back a sibling's compounds for the level below."""
        signals, clusters, keys = self.signals, self.draft.clusters, self.index.keys
        existing = self.draft.terms([parent, *parent.children])
        found: dict[int, list[int]] = {}
        deeper = signals.compounds_of(ranked)
        for term in (term for term in ranked if not deeper[term]):
            kin = [t for t in (*existing, *found) if not signals.patterns.compounds[t, term]]
            # "Angina pectoris" starts with "angina", which makes it likelier to be a synonym.
            extends = [
                keys[t].startswith(keys[term]) or keys[term].startswith(keys[t]) for t in kin
            ]
            cosines = signals.names[kin] @ signals.names[term] + 0.15 * np.array(extends)
            if cosines.max(initial=0) < _SYNONYMS:
                found[term] = [term]
            else:
                cluster = (clusters | found)[kin[cosines.argmax()]]
                cluster += [term] if term not in cluster else []
                self.draft.free[term] = False
        return list(found.values())

    def _descent(self, parent: int, terms: list[int]) -> np.ndarray:
        """From -1 to 1: how much likelier each term is below the parent than above it."""
        relation = self._relation([(parent, term) for term in terms])
        return relation[:, PARENT] - relation[:, CHILD]

    def _relation(self, pairs: list[tuple[int, int]]) -> np.ndarray:
        """Without a classifier, every pair gets the answer that changes no score."""
        return self.judge(pairs) if self.judge else np.tile([0.45, 0.15, 0.4], (len(pairs), 1))


def _best(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the highest positive scores, highest first."""
    return [i for i in np.argsort(-scores, kind="stable")[:count].tolist() if scores[i] > 0]


def _confidence(score: float) -> float:
    """0.5 at the bar, and 0.88 half as high again."""
    return float(special.expit(4 * (score - 1)))
