"""The probability that a term lies below a parent, from fitted networks.

A first pass reads each shortlisted term's features. A second also reads how the first scored the
term's neighbours. A third adds an entailment model's answer for the likeliest terms.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from tg_textgraph.taxonomy.ranked.features import Features, Query
from tg_textgraph.taxonomy.ranked.network import Columns, Network

#: One number for each ``(parent, child)`` pair of names.
PairScorer = Callable[[list[tuple[str, str]]], np.ndarray]

OTHER, BELOW, SAME = range(3)
# The entailment model, or a user's judge, reads so many terms a parent, down to this probability.
_MOST_READ = 100
_LEAST_FOR_ENTAILMENT, _LEAST_FOR_JUDGE = 0.2, 0.001


class Scores(NamedTuple):
    """For every term, the probabilities that it is below the parent, and that it is a synonym."""

    below: np.ndarray
    same: np.ndarray


class Ranker:
    """
    Args:
        networks: By pass, as :func:`variant` selects them.
        is_concept: The terms that may become nodes.
        entail: The entailment model's log-odds.
        judge: A user's probabilities, which replace those of the third pass.
    """

    def __init__(
        self,
        features: Features,
        networks: Mapping[str, Network],
        is_concept: np.ndarray,
        entail: PairScorer | None = None,
        judge: PairScorer | None = None,
    ) -> None:
        self.features, self.networks, self.is_concept = features, networks, is_concept
        self.entail, self.judge = entail, judge
        self._second: dict[Query, tuple[np.ndarray, np.ndarray]] = {}
        self._final: dict[Query, Scores] = {}

    def estimate(self, query: Query) -> Scores:
        """After the second pass, which is far quicker than the third."""
        terms, logits = self.second_pass(query)
        found = np.zeros((2, len(self.is_concept)), np.float32)
        found[:, terms] = special.softmax(logits, axis=1)[:, [BELOW, SAME]].T
        return Scores(*found)

    def __call__(self, query: Query) -> Scores:
        if query not in self._final:
            scores = self._final[query] = self.estimate(query)
            if self.judge and query.parent is not None:
                terms = self._likeliest(scores.below, _LEAST_FOR_JUDGE)
                scores.below[:] = 0
                scores.below[terms] = self.judge(self._pairs(query, terms)) if len(terms) else 0
            elif self.entail and query.parent is not None:
                terms, columns = self.entailment_features(query)
                if len(terms):
                    found = special.softmax(self.networks["third"](columns), axis=1)
                    scores.below[terms], scores.same[terms] = found[:, [BELOW, SAME]].T
        return self._final[query]

    def second_pass(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The shortlist, and its logits. The first layer has one pass of its own."""
        if query not in self._second:
            terms, columns = self.features(query)
            if query.parent is None:
                logits = self.networks["peers"](columns)
            else:
                context = self.features.context(terms, log_odds(self.networks["first"](columns)))
                logits = self.networks["second"](columns | context)
            self._second[query] = terms, logits
        return self._second[query]

    def entailment_features(self, query: Query) -> tuple[np.ndarray, Columns]:
        """The model knows some subjects and not others. The parent's own pairs show which."""
        assert self.entail is not None
        below, same = self.estimate(query)
        # Any name that ends with the parent's is entailed, so the model says nothing of those.
        is_compound = self.features.statistics.compounds[[query.parent]].toarray()[0] > 0
        terms = self._likeliest(below * ~is_compound, _LEAST_FOR_ENTAILMENT)
        examples = np.array([e for e in query.examples if not is_compound[e]], int)
        if not len(terms):
            return terms, {}
        odds = self.entail(self._pairs(query, np.concatenate([terms, examples])))
        odds, of_examples = np.split(odds, [len(terms)])
        weights = below[terms] ** 2
        return terms, {
            "second": special.logit(below[terms].clip(1e-5, 1 - 1e-5)),
            "second same": np.log(same[terms] + 1e-5),
            "entailment": odds,
            "entailment of the others": (weights @ odds - weights * odds)
            / (weights.sum() - weights + 0.1),
            "others": np.log(weights.sum()),
            "entailment of examples": of_examples.sum() / max(len(examples), 1),
            "examples": min(len(examples), 3),
        }

    def _likeliest(self, below: np.ndarray, least: float) -> np.ndarray:
        terms = np.flatnonzero((below >= least) & self.is_concept)
        return terms[np.argsort(-below[terms], kind="stable")[:_MOST_READ]]

    def _pairs(self, query: Query, terms: np.ndarray) -> list[tuple[str, str]]:
        names = self.features.index.names
        return [(names[query.parent or 0], names[term]) for term in terms]


def log_odds(logits: np.ndarray) -> np.ndarray:
    """Of "below", against the other two classes."""
    return logits[:, BELOW] - np.logaddexp(logits[:, OTHER], logits[:, SAME])


def variant(networks: Mapping[str, Network], with_head: bool) -> dict[str, Network]:
    """Most networks were fitted twice: with the relation classifier's features, and without."""
    prefix = "with head " if with_head else "without head "
    return {k.removeprefix(prefix): net for k, net in networks.items()}
