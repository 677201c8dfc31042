"""How well each term would do as a child of a node, by the cheap signals alone.

Scores are sums of signals, most of them in standard deviations over all terms. The weights and
limits here were set on the development seeds of the taxonomy benchmark.
"""

import numpy as np

from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.ranked.signals import Signals
from tg_textgraph.taxonomy.tree import Node

# A child must score this share of what the seeded parents' best candidates score.
_BAR = 0.55
_LOWEST_BAR = 2.0
# The least focused tenth of the terms count as vague, unless they reach this.
_FOCUSED = 0.15


class Fitness:
    """Every array has one value per term.

    Attributes:
        type_similarity: How much a term is the same sort of thing as the seeds.
        log_frequency: Below 0 for a term rarer than the seeds.
        is_concept: Whether a term could name a node.
        is_peer: Runners-up for the first layer, which a new topic is likelier beside than above.
    """

    def __init__(self, draft: Draft, signals: Signals) -> None:
        self.draft, self.signals = draft, signals
        self.seeded = [node for node in draft.taxonomy if draft.examples(node)]
        seeds = draft.terms(node for node in draft.taxonomy if node.seed)
        self._usage = signals.by_usage(seeds)
        self.type_similarity = (self._usage + signals.by_name(seeds)) / 2
        fame = np.log1p(draft.index.counts)
        self.log_frequency = 4 * np.minimum(fame / np.median(fame[seeds]) - 1, 0)
        self.is_concept = self._concepts()
        self.is_peer = np.zeros(len(fame), bool)

        unseeded = self.is_concept.copy()
        unseeded[seeds] = False
        self._bars = {
            score: _BAR * np.median([np.sort(score(node) * unseeded)[-5:] for node in self.seeded])
            for score in (self._by_examples, self._by_name)
        }

    def under(self, parent: Node) -> np.ndarray:
        """On a scale where 1 is good enough."""
        score = self._by_examples if self.draft.examples(parent) else self._by_name
        return score(parent) / max(self._bars[score], _LOWEST_BAR)

    def _by_examples(self, parent: Node) -> np.ndarray:
        signals, term, examples = self.signals, self.draft.term(parent), self.draft.examples(parent)
        # Causes and treatments are near in meaning, but are used in other ways.
        by_usage = signals.by_usage(examples)
        return (by_usage > 1) * (
            (signals.by_name(examples) + signals.by_name([term])) / 2
            + signals.by_concept([term, *examples]) / 2
            + by_usage / 2
            + np.minimum(signals.listed_with(examples), 2)  # Lists also join mere companions.
            + 2 * signals.named_as_example_of([term])
            + self.log_frequency
            - 2 * signals.compounds_of([term])  # Shared words inflate the likeness of names.
        )

    def _by_name(self, parent: Node) -> np.ndarray:
        """Without examples, a term that is merely like the parent could as well be its sibling."""
        signals, term = self.signals, self.draft.term(parent)
        compound, by_name = signals.compounds_of([term]), signals.by_name([term])
        stated = signals.named_as_example_of([term])
        supported = compound | ((stated > 0) & (by_name > 4) & (self.type_similarity > 1.5))
        if any(node is parent for node in self.draft.taxonomy.root.children):
            is_sibling = self.is_peer | (signals.listed_with([term]) > 0)
            supported |= (by_name > 3.5) & (self._usage > 1.5) & ~is_sibling
        likeness = (by_name + signals.by_concept([term])) / 2 + np.minimum(self._usage, 3)
        return supported * (likeness + 2 * stated + compound + self.log_frequency)

    def _concepts(self) -> np.ndarray:
        """Not vague terms like "method", nor padded ones: "severe pain", "clustering methods"."""
        index, focus, type_similarity = self.draft.index, self.signals.focus, self.type_similarity
        is_concept = focus >= min(np.quantile(focus, 0.1), _FOCUSED)
        for term, name in enumerate(index.names):
            if len(words := name.split()) > 1:
                stem = index.find(" ".join(words[:-1]))
                is_padded = stem is not None and type_similarity[stem] > max(
                    type_similarity[term] - 1, 1.5
                )
                is_concept[term] &= not (is_padded or index.words.is_descriptive(words[0]))
        return is_concept
