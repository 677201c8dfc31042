"""A user's own judge of edges, in place of the ranker's last pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy import stats

from tg_textgraph._errors import InputError
from tg_textgraph.nn import RelationClassifier
from tg_textgraph.taxonomy.ranked.features import Features, Query
from tg_textgraph.taxonomy.ranked.lists import Continue
from tg_textgraph.taxonomy.ranked.network import Network
from tg_textgraph.taxonomy.ranked.ranker import Ranker, Scores

Judge = Callable[[list[Any]], Any]

_PAIRS_AT_ONCE = 64
_MOST_JUDGED = 500
_SENTENCES_PER_PAIR = 3


class JudgedRanker(Ranker):
    """Takes each edge's probability from the judge. The networks still rank the first layer."""

    def __init__(
        self,
        features: Features,
        networks: Mapping[str, Network],
        model: Continue | None,
        judge: Judge,
    ) -> None:
        super().__init__(features, networks, model)
        self.judge = judge
        self._judged: dict[int, np.ndarray] = {}

    def prepare(self, queries: Sequence[Query]) -> None:
        super().prepare([query for query in queries if query.parent is None])

    def __call__(self, query: Query) -> Scores:
        if query.parent is None:
            return super().__call__(query)
        if query.parent not in self._judged:
            terms = self.candidates(query)
            below = self._judged[query.parent] = np.zeros(len(self.features.concept))
            below[terms] = self._ask(query.parent, terms)
        return Scores(self._judged[query.parent], self.estimate(query).same)

    def candidates(self, query: Query) -> np.ndarray:
        """Return the terms that rank best by the networks, or by sentences shared with the parent.

        The second list assumes no relation at all, so a judge is free to have its own.
        """
        assert query.parent is not None
        index = self.features.views.index
        shared = index.companions(query.parent) / np.sqrt(index.counts + 1)
        ranks = stats.rankdata([-self.estimate(query).below, -shared], "max", axis=1)
        order = np.argsort(ranks.min(axis=0), kind="stable")
        return order[order != query.parent][:_MOST_JUDGED]

    def _ask(self, parent: int, terms: np.ndarray) -> np.ndarray:
        """Return each term's probability. A relation classifier's is its mean over sentences."""
        index = self.features.views.index
        questions: list[Any] = []
        rows = []
        for row, term in enumerate(terms):
            asked: list[Any] = []
            if isinstance(self.judge, RelationClassifier):
                asked = index.statements(parent, term, _SENTENCES_PER_PAIR)
            if not asked and reads_names(self.judge):
                asked = [(index.names[parent], index.names[term])]
            questions += asked
            rows += [row] * len(asked)
        totals = np.bincount(np.array(rows, int), ask(self.judge, questions), len(terms))
        return totals / np.bincount(np.array(rows, int), minlength=len(terms)).clip(1)


def reads_names(judge: Judge) -> bool:
    """Return whether the judge can answer for two names that share no sentence."""
    return not (isinstance(judge, RelationClassifier) and judge.mask_terms)


def ask(judge: Judge, pairs: list[Any]) -> np.ndarray:
    """Return the judge's probability that the first of each pair is the parent of the second."""
    answers = [np.zeros(0)]
    with torch.no_grad(), _evaluating(judge):
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            batch = pairs[start : start + _PAIRS_AT_ONCE]
            answers.append(_probabilities(judge(batch), len(batch)))
    return np.concatenate(answers)


@contextmanager
def _evaluating(judge: Judge) -> Iterator[None]:
    """Turn a module's dropout off, and afterwards restore the mode that it was in."""
    modules = list(judge.modules()) if isinstance(judge, torch.nn.Module) else []
    training = [module for module in modules if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


def _probabilities(given: Any, count: int) -> np.ndarray:
    try:
        answer = torch.as_tensor(given).cpu().double()
    except (TypeError, ValueError, RuntimeError):
        answer = torch.zeros(0)
    answer = answer.softmax(1)[:, 0] if answer.shape == (count, 3) else answer.flatten()
    if len(answer) != count or not ((answer >= 0) & (answer <= 1)).all():
        raise InputError(
            "judge must return a probability from 0 to 1 for each (parent, child) pair in a list, "
            f"or three logits as RelationClassifier does. It gave {given!r:.80}."
        )
    return answer.numpy()
