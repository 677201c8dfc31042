"""The probability that a term is a parent's child in the seeds' relation, from fitted networks.

A first pass reads each shortlisted term's features. A second also reads how the first scored the
term's neighbours. A third reads a language model's scores for the likeliest terms, and compares
them with the scores that the user's own seed children get when each is held out.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tg_textgraph.taxonomy.ranked.features import Family, Features, Query, select
from tg_textgraph.taxonomy.ranked.lists import Continue, continuations
from tg_textgraph.taxonomy.ranked.network import Columns, Network

OTHER, BELOW, SAME = range(3)
# The language model reads the terms that are at least this likely, within these bounds. The lower
# bound holds for a parent with examples, where the model can rescue an unlikely term.
_LEAST_READ = 0.2
# Most deeper nodes are leaves, and there are hundreds of them.
_LEAST_READ_DEEPER = 0.4
_FEWEST_READ = 40
_MOST_READ = 60
_MOST_HELD_OUT = 3
# What the third pass reads again of the earlier passes' features.
_CARRIED = (
    "candidate concept", "candidate frequency", "candidate words", "candidate capitalised",
    "examples count", "examples compound", "parent compound", "parent documents of candidate",
    "parent pmi", "parent name", "parent listed", "rarer", "depth",
)  # fmt: skip


class Scores(NamedTuple):
    """For every term, the probabilities that it is the parent's child, and that it is a synonym."""

    below: np.ndarray
    same: np.ndarray


class Reading(NamedTuple):
    """A query's shortlist, its logits after the second pass, and what the third pass reads."""

    terms: np.ndarray
    logits: np.ndarray
    carried: Columns


class Ranker:
    """Scores the terms of a corpus as children of any parent.

    Args:
        networks: The fitted networks by pass, as :func:`variant` selects them.
        model: The language model, without which the second pass is the last.
    """

    def __init__(
        self, features: Features, networks: Mapping[str, Network], model: Continue | None = None
    ) -> None:
        self.features = features
        self.networks = networks
        self.model = model
        self._readings: dict[tuple[Query, tuple[int, ...]], Reading] = {}
        self._final: dict[Query, Reading] = {}

    def estimate(self, query: Query) -> Scores:
        """Return the scores of the second pass, which is far quicker than the third."""
        return self._scores(self.read(query))

    def __call__(self, query: Query) -> Scores:
        """Return the final scores."""
        self.prepare([query])
        return self._scores(self._final[query])

    def prepare(self, queries: Sequence[Query]) -> None:
        """Run the third pass for several queries together, so that they share the model's work."""
        new = [query for query in queries if query not in self._final]
        self._final |= {query: self.read(query) for query in new}
        if self.model is None or not new:
            return
        wanted = [(query, rows) for query in new if len(rows := self.likeliest(query))]
        for (query, rows), columns in zip(wanted, self.third_features(wanted), strict=True):
            logits = self._final[query].logits.copy()
            name = "peers third" if query.parent is None else "third"
            logits[rows] = self.networks[name](columns)
            self._final[query] = self._final[query]._replace(logits=logits)

    def read(self, query: Query, include: tuple[int, ...] = ()) -> Reading:
        """Return the result of the first two passes. The first layer has one pass of its own."""
        if (query, include) not in self._readings:
            self._readings[query, include] = self.score(query, *self.features(query, include))
        return self._readings[query, include]

    def score(self, query: Query, terms: np.ndarray, columns: Columns) -> Reading:
        """Return a shortlist's logits after two passes, with the features that the third reads."""
        if query.parent is None:
            logits = self.networks["peers"](columns)
        else:
            first = log_odds(self.networks["first"](columns))
            columns = columns | self.features.context(terms, first)
            logits = self.networks["second"](columns)
        return Reading(terms, logits, {name: columns[name] for name in _CARRIED if name in columns})

    def likeliest(self, query: Query) -> np.ndarray:
        """Return the rows of the query's shortlist that the language model is to read."""
        odds = log_odds(self.read(query).logits)
        least = _LEAST_READ_DEEPER if query.depth else _LEAST_READ
        count = int(np.count_nonzero(special.expit(odds) >= least))
        if query.examples:
            count = max(count, _FEWEST_READ)
        return np.argsort(-odds, kind="stable")[: min(count, _MOST_READ)]

    def third_features(self, wanted: Sequence[tuple[Query, np.ndarray]]) -> list[Columns]:
        """Return the third pass's features for some rows of each query's shortlist."""
        assert self.model is not None
        names = self.features.views.index.names
        asked = [(query, self.read(query).terms[rows]) for query, rows in wanted]
        trials = list(dict.fromkeys(trial for query, _ in wanted for trial in held_out(query)))
        asked += [(trial, np.array([child])) for trial, child in trials]
        answers = continuations(self.model, names, asked)
        of_seeds = {
            trial: self._of_seed(*trial) | answer
            for trial, answer in zip(trials, answers[len(wanted) :], strict=True)
        }
        found = []
        for (query, rows), answer in zip(wanted, answers, strict=False):
            reading = self.read(query)
            columns = select(reading.carried | _ranks(reading), rows) | answer
            seeds = [of_seeds[trial] for trial in held_out(query)]
            for name in ("second", "model score"):
                usual = np.mean([seed[name] for seed in seeds]) if seeds else columns[name].max()
                columns[f"above held-out {name}"] = columns[name] - usual
            found.append(columns)
        return found

    def _of_seed(self, trial: Query, child: int) -> Columns:
        """Return how the second pass ranks a seed child that is held out."""
        reading = self.read(trial, (child,))
        return select(_ranks(reading), np.searchsorted(reading.terms, [child]))

    def _scores(self, reading: Reading) -> Scores:
        below, same = np.zeros((2, len(self.features.views.index)), np.float32)
        chances = special.softmax(reading.logits, axis=1)
        below[reading.terms] = chances[:, BELOW]
        same[reading.terms] = chances[:, SAME]
        return Scores(below, same)


def held_out(query: Query) -> list[tuple[Query, int]]:
    """Return seed children, each with the query for its parent that no longer lists it."""
    if query.examples:
        trials = [query]
    else:
        trials = [
            Query(family.parent, family.children, _without(query.others, family))
            for family in query.others
        ]
    return [
        (trial._replace(examples=tuple(e for e in trial.examples if e != child)), child)
        for trial in trials
        for child in trial.examples[:_MOST_HELD_OUT]
        if trial.parent is not None or len(trial.examples) > 1
    ]


def _without(families: tuple[Family, ...], family: Family) -> tuple[Family, ...]:
    return tuple(other for other in families if other != family)


def _ranks(reading: Reading) -> Columns:
    odds = log_odds(reading.logits)
    return {
        "second": odds,
        "second same": special.log_softmax(reading.logits, axis=1)[:, SAME],
        "second rank": np.log1p(np.argsort(np.argsort(-odds))),
    }


def log_odds(logits: np.ndarray) -> np.ndarray:
    """Return the log odds of "below" against the other two classes."""
    return logits[:, BELOW] - np.logaddexp(logits[:, OTHER], logits[:, SAME])


def variant(networks: Mapping[str, Network], with_head: bool) -> dict[str, Network]:
    """Return the networks that were fitted with the relation classifier's features, or without."""
    prefix = "with head " if with_head else "without head "
    return {name.removeprefix(prefix): network for name, network in networks.items()}
