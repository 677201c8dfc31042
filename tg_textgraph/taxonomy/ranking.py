"""The default procedure: cheap signals shortlist terms, and the relation classifier vets them.

A term is compared with the parent and with the parent's example children, so it need not share
a sentence with either.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from tg_textgraph.taxonomy.draft import Draft, Proposal
from tg_textgraph.taxonomy.relations import CHILD, PARENT, PairJudge
from tg_textgraph.taxonomy.signals import Signals
from tg_textgraph.taxonomy.tree import Node

# A child must score this share of what the seeded parents' best candidates score.
_BAR = 0.55
# How many candidates the relation classifier reads for each place to fill.
_SHORTLIST = 3
_MOST_ROOTS = 3
_LOWEST_BAR = 2.0
# Cosines between names, once the mean of all names is removed.
_SYNONYMS = 0.82
_OVERLAPPING_TOPICS = 0.55
# The least focused tenth of the terms count as vague, unless they reach this.
_FOCUSED = 0.15


class Ranking:
    """Scores are sums of signals, most of them in standard deviations over all terms."""

    def __init__(self, draft: Draft, signals: Signals, judge: PairJudge | None, seed: int) -> None:
        self.draft, self.index, self.signals, self.judge = draft, draft.index, signals, judge
        self.space = signals.space
        self.seeded = [node for node in draft.taxonomy if draft.examples(node)]
        seeds = draft.terms(node for node in draft.taxonomy if node.seed)
        #: How much each term is the same sort of thing as the seeds.
        self.usage = signals.by_usage(seeds)
        self.kinship = (self.usage + signals.by_name(seeds)) / 2
        #: Below 0 for a term rarer than the seeds, which is less likely an established name.
        fame = np.log1p(self.index.counts)
        self.renown = 4 * np.minimum(fame / np.median(fame[seeds]) - 1, 0)
        self.is_concept = self._concepts()
        #: Runners-up for the first layer. A new topic is more likely beside them than above.
        self._peers = np.zeros(len(self.index), bool)
        unseeded = self.is_concept.copy()
        unseeded[seeds] = False
        self._bars = {
            fit: _BAR * np.median([np.sort(fit(node) * unseeded)[-5:] for node in self.seeded])
            for fit in (self._fit_by_examples, self._fit_by_name)
        }
        if judge:
            judge.fit(signals.patterns, self.kinship, np.random.default_rng(seed))
        self.training_pairs = judge.training_pairs if judge else []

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
        return [
            shortlist[i] for i in _best(scores * (scores >= scores.max(initial=0) / 3), _MOST_ROOTS)
        ]

    def topics(self, width: int) -> list[Proposal]:
        """Peers of the first-layer seeds that are broad, and lie under none of the seeds."""
        draft, signals = self.draft, self.signals
        root = draft.taxonomy.root
        topics, placed = draft.first_layer(), draft.terms(draft.taxonomy)
        scores = (
            signals.by_usage(topics)
            + signals.by_name(topics) / 2
            + signals.listed_with(topics)
            + signals.named_as_example_of(self.roots)
            + 2 * signals.compounds_of(self.roots)
            + np.log1p(signals.patterns.compounds @ (self.is_concept & (self.kinship > 1)))
            + 2 * self.renown
        )
        under = np.max([self._fit_under(node) for node in self.seeded], axis=0)
        nearest = (signals.names @ signals.names[placed].T).max(axis=1)
        allowed = draft.free & self.is_concept & (under + nearest < 1.35) & (self.kinship > 1.5)
        allowed &= ~signals.compounds_of(placed) & ~signals.heads_of(placed)
        allowed &= signals.named_as_kind_of(placed) == 0
        shortlist = _best(scores * allowed, _SHORTLIST * width)
        # A peer is not above the seeds, and is below their roots.
        for other in self.roots:
            relation = self._relation([(other, term) for term in shortlist])
            scores[shortlist] *= 1 + (relation[:, PARENT] - relation[:, CHILD]) / 2 / len(
                self.roots
            )
        shortlist.sort(key=lambda term: -scores[term])
        self._peers[shortlist] = True
        chosen: list[int] = []
        for term in shortlist:
            overlaps = (signals.names[chosen] @ signals.names[term] > _OVERLAPPING_TOPICS).any()
            if len(chosen) < width and not overlaps and not signals.compounds_of(chosen)[term]:
                chosen.append(term)
        return [
            Proposal(root, [t], _confidence(scores[t] / scores[shortlist].min())) for t in chosen
        ]

    def subtopics(self, parents: Sequence[Node], width: int) -> Iterator[Proposal]:
        """Each term goes to the parent that it fits best, if it fits well enough."""
        draft, signals = self.draft, self.signals
        placed = draft.terms(draft.taxonomy)
        fits = np.array([self._fit_under(parent) for parent in parents])
        best_parent, is_compound = fits.argmax(axis=0), signals.compounds_of(placed)
        usable = self.is_concept & ~signals.heads_of(placed)
        for row, parent in enumerate(parents):
            term = draft.term(parent)
            # A compound belongs under its own head, as deep as the tree has one.
            direct = signals.compounds_of([term]) & ~signals.compounds_of(
                draft.terms(parent.descendants())
            )
            scores = (
                fits[row] * (best_parent == row) * (direct | ~is_compound) * usable * draft.free
            )
            # What the text calls the parent, or its children, a kind of is no child.
            scores *= direct | (signals.named_as_kind_of([term, *draft.examples(parent)]) == 0)
            shortlist = _best(scores * (scores > 0.85), _SHORTLIST * width)
            unsure = [child for child in shortlist if not direct[child]]
            relation = self._relation([(term, child) for child in unsure])
            scores[unsure] *= 0.8 + (relation[:, PARENT] - relation[:, CHILD]) * 2 / 3
            ranked = sorted((t for t in shortlist if scores[t] > 1), key=lambda t: -scores[t])
            for cluster in self._distinct(ranked, parent)[:width]:
                yield Proposal(parent, cluster, _confidence(scores[cluster[0]]))

    def meanings(self) -> np.ndarray:
        return np.hstack([self.space.terms, self.signals.names / 2])

    def _fit_under(self, parent: Node) -> np.ndarray:
        """How well each term would do as a child, on a scale where 1 is well enough."""
        fit = self._fit_by_examples if self.draft.examples(parent) else self._fit_by_name
        return fit(parent) / max(self._bars[fit], _LOWEST_BAR)

    def _fit_by_examples(self, parent: Node) -> np.ndarray:
        signals, term = self.signals, self.draft.term(parent)
        examples = self.draft.examples(parent)
        # Causes and treatments are near in meaning, but are used in other ways.
        by_usage = signals.by_usage(examples)
        return (by_usage > 1) * (
            (signals.by_name(examples) + signals.by_name([term])) / 2
            + signals.by_concept([term, *examples]) / 2
            + by_usage / 2
            + np.minimum(signals.listed_with(examples), 2)  # Lists also join mere companions.
            + 2 * signals.named_as_example_of([term])
            + self.renown
            - 2 * signals.compounds_of([term])  # Shared words inflate the likeness of names.
        )

    def _fit_by_name(self, parent: Node) -> np.ndarray:
        """Without examples, a term that is merely like the parent could as well be its sibling."""
        signals, term = self.signals, self.draft.term(parent)
        compound, by_name = signals.compounds_of([term]), signals.by_name([term])
        stated = signals.named_as_example_of([term])
        supported = compound | ((stated > 0) & (by_name > 4) & (self.kinship > 1.5))
        if any(node is parent for node in self.draft.taxonomy.root.children):
            supported |= (
                ~self._peers
                & (by_name > 3.5)
                & (self.usage > 1.5)
                & (signals.listed_with([term]) == 0)
            )
        likeness = (by_name + signals.by_concept([term])) / 2 + np.minimum(self.usage, 3)
        return supported * (likeness + 2 * stated + compound + self.renown)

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

    def _concepts(self) -> np.ndarray:
        """Not vague terms like "method", nor padded ones: "severe pain", "clustering methods"."""
        index, focus = self.index, self.signals.focus
        is_concept = focus >= min(np.quantile(focus, 0.1), _FOCUSED)
        for term, name in enumerate(index.names):
            if len(words := name.split()) > 1:
                stem = index.find(" ".join(words[:-1]))
                is_padded = stem is not None and self.kinship[stem] > max(
                    self.kinship[term] - 1, 1.5
                )
                is_concept[term] &= not (is_padded or index.words.is_descriptive(words[0]))
        return is_concept

    def _relation(self, pairs: list[tuple[int, int]]) -> np.ndarray:
        """Without a classifier, every pair gets the answer that changes no score."""
        return self.judge(pairs) if self.judge else np.tile([0.45, 0.15, 0.4], (len(pairs), 1))


def _best(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the highest positive scores, highest first."""
    return [i for i in np.argsort(-scores, kind="stable")[:count].tolist() if scores[i] > 0]


def _confidence(score: float) -> float:
    """0.5 at the bar, and 0.88 half as high again."""
    return float(special.expit(4 * (score - 1)))
