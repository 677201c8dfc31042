"""Training the relation classifier on a corpus, and asking it about pairs of terms."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph.classify.vectors import VectorCache
from tg_textgraph.nn import RelationClassifier, Statement
from tg_textgraph.nn.relation import SymmetricHead
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.patterns import Patterns

Pair = tuple[int, int]
PARENT, CHILD, NEITHER = range(3)
_PENALTY = 0.007


class _Relations:
    """A frozen classifier, with its encoder's work cached."""

    def __init__(
        self, classifier: RelationClassifier, draft: Draft, cache: Path | None, progress: bool
    ) -> None:
        self.classifier = classifier.eval()
        self.index = draft.index
        self.vectors = VectorCache(classifier.encoder, cache, progress)
        self.seed_pairs = draft.seed_pairs()
        families = [draft.examples(node) for node in (draft.taxonomy.root, *draft.taxonomy)]
        self.sibling_pairs = [pair for family in families for pair in combinations(family[:12], 2)]
        self.training_pairs = self.seed_pairs + self.sibling_pairs

    def _embed(self, statements: Sequence[Statement], task: str) -> Tensor:
        vectors = self.vectors(list(map(self.classifier.tokenize, statements)), task)
        encoder = self.classifier.encoder
        return torch.from_numpy(vectors).view(-1, 2 * encoder.width).to(encoder.model.device)


class SentenceVotes(_Relations):
    """The paper's way: a linear head on masked sentences, and a vote among the confident ones."""

    STATEMENTS_PER_PAIR = 4
    _TRAINING_STATEMENTS_PER_PAIR = 50
    _EPOCHS = 5
    _CONFIDENCE = 0.5

    def fit(self, random: np.random.Generator) -> None:
        def statements(pairs: list[Pair]) -> list[Statement]:
            limit = self._TRAINING_STATEMENTS_PER_PAIR
            return [s for pair in pairs for s in self.index.statements(*pair, limit)]

        positive, siblings = statements(self.seed_pairs), statements(self.sibling_pairs)
        adjacent = np.flatnonzero(np.diff(self.index.mention_sentences) == 0)
        drawn = random.permutation(adjacent)[: len(positive)]
        negative = [siblings[i] for i in random.permutation(len(siblings))[: len(positive)]]
        negative += [self.index.statement(mention, mention + 1) for mention in drawn]

        x = self._embed(positive + negative, "Reading seed statements")
        x = torch.cat([x, _swapped(x)])
        labels = [[side] * len(positive) + [NEITHER] * len(negative) for side in (PARENT, CHILD)]
        y = torch.tensor(labels, device=x.device).flatten()
        # Unweighted, "neither" is two thirds of the data, and becomes nearly every answer.
        weights = 1 / y.bincount(minlength=3).clamp(min=1)
        optimizer = torch.optim.Adam(self.classifier.head.parameters(), 2 / x.size(1))
        for _ in range(self._EPOCHS):
            for batch in torch.randperm(len(x)).split(8):
                optimizer.zero_grad()
                F.cross_entropy(self.classifier.head(x[batch]), y[batch], weights).backward()
                optimizer.step()

    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        """``[pairs, 3]``: each class's share of a pair's confident statements, or zeros."""
        found = [self.index.statements(*pair, self.STATEMENTS_PER_PAIR) for pair in pairs]
        x = self._embed([s for statements in found for s in statements], "Reading statements")
        forward, backward = (
            self._predict(x),
            self._predict(_swapped(x))[:, [CHILD, PARENT, NEITHER]],
        )
        # KL(uniform || prediction), in both orders.
        divergence = -np.log(3 * np.maximum([forward, backward], 1e-12)).mean(axis=2)
        confident = (divergence > self._CONFIDENCE).all(axis=0)
        owners = np.repeat(np.arange(len(pairs)), list(map(len, found)))
        votes = np.zeros((len(pairs), 3))
        np.add.at(votes, (owners[confident], (forward + backward).argmax(axis=1)[confident]), 1)
        return votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)

    @torch.no_grad()
    def _predict(self, vectors: Tensor) -> np.ndarray:
        return self.classifier.head(vectors).softmax(dim=1).cpu().numpy()


class PairJudge(_Relations):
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

    def fit(self, patterns: Patterns, kinship: np.ndarray, random: np.random.Generator) -> None:
        """``kinship`` says how much each term is like the seeds."""
        pool = np.argsort(-kinship, kind="stable")[: self._POOL]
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
        return (x[::2] + _swapped(x[1::2])) / 2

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


def _swapped(x: Tensor) -> Tensor:
    return x.roll(x.size(1) // 2, dims=1)
