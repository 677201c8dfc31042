"""The default procedure's use of the relation classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph.nn import Statement
from tg_textgraph.nn.relation import SymmetricHead
from tg_textgraph.taxonomy.paper.votes import NEITHER, PARENT, Pair, Relations, swapped
from tg_textgraph.taxonomy.ranked.patterns import Patterns

_PENALTY = 0.007


class PairJudge(Relations):
    """The default: symmetric heads that see the terms, so a pair need share no sentence.

    The classifier reads the sentence in which a pair stands closest, and a second head reads
    the two names alone. A dozen seed pairs are too few to learn from, so the corpus adds pairs
    of the seeds' kind: compounds and Hearst patterns, and terms that merely meet as neither.
    """

    _COMPOUND_PAIRS = 100
    _HEARST_PAIRS = 60
    _CHILDREN_PER_PARENT = 3
    _UNRELATED_PAIRS = 160
    _POOL = 1500

    def fit(
        self, patterns: Patterns, type_similarity: np.ndarray, random: np.random.Generator
    ) -> None:
        """``type_similarity`` says how much each term is like the seeds."""
        pool = np.argsort(-type_similarity, kind="stable")[: self._POOL]
        mentions = self.index.in_sentences[:, pool]
        meets = (mentions.T @ mentions).toarray() > 0
        unrelated = np.triu(meets, 1)
        positive = dict.fromkeys(self.seed_pairs)
        for matrix, count in [
            (patterns.compounds, self._COMPOUND_PAIRS),
            (patterns.hearst, self._HEARST_PAIRS),
        ]:
            related = (matrix[pool][:, pool].toarray() > 0) & meets
            few = related & (related.cumsum(axis=1) <= self._CHILDREN_PER_PARENT)
            positive |= {
                (pool[a], pool[b]): None for a, b in sorted(np.argwhere(few), key=max)[:count]
            }
            unrelated &= ~related & ~related.T
        drawn = pool[random.permutation(np.argwhere(unrelated))[: self._UNRELATED_PAIRS]].tolist()
        negative = [
            (a, b)
            for a, b in [*self.sibling_pairs, *drawn]
            if (a, b) not in positive and (b, a) not in positive
        ]
        self.training_pairs = [*positive, *negative]

        names = self._embed_names(self.training_pairs)
        y = names.new_tensor([PARENT] * len(positive) + [NEITHER] * len(negative)).long()
        self.names_head = SymmetricHead(self.classifier.encoder.width).to(names.device)
        _train(self.names_head, names, y)
        rows, sentences = self._embed_sentences(self.training_pairs)
        _train(self.classifier.head, sentences, y[rows])

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        """``[pairs, 3]``: each class's probability."""
        logits = self.names_head(self._embed_names(pairs))
        rows, sentences = self._embed_sentences(pairs)
        logits[rows] = (logits[rows] + self.classifier.head(sentences)) / 2
        return logits.softmax(dim=1).cpu().numpy()

    def _embed_names(self, pairs: Sequence[Pair]) -> Tensor:
        """Read in both orders, or the order would give the answer away."""
        names = [(self.index.names[a], self.index.names[b]) for a, b in pairs]
        statements = [Statement.bare(*pair[::step]) for pair in names for step in (1, -1)]
        x = self._embed(statements, "Reading pairs of names")
        return (x[::2] + swapped(x[1::2])) / 2

    def _embed_sentences(self, pairs: Sequence[Pair]) -> tuple[list[int], Tensor]:
        """Which pairs share a sentence, and their vectors."""
        found = {row: s for row, pair in enumerate(pairs) for s in self.index.statements(*pair, 1)}
        return list(found), self._embed(list(found.values()), "Reading statements")


def _train(head: Any, x: Tensor, y: Tensor) -> None:
    """Fit a symmetric head to pairs that are either parent and child, or neither."""
    if not len(x):
        return
    # The positives stand for both of their orders, so the three classes weigh the same.
    weights = x.new_tensor([2, 0, 1]) / y.bincount(minlength=3).clamp(min=1)
    head.centre.data = x.view(-1, len(head.centre)).mean(dim=0)
    learned = [head.generality, head.relatable, *head.similarity.parameters()]
    optimizer = torch.optim.LBFGS(learned, max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        head.zero_grad()
        # Few terms are parents here, so which terms are relatable is easily over-learned.
        size = head.generality.square().sum() + 10 * head.relatable.square().sum()
        value = F.cross_entropy(head(x), y, weights) + _PENALTY * size
        value.backward()
        return value.detach()

    optimizer.step(loss)
