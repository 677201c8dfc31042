"""Training the relation classifier on a corpus, and asking it about pairs of terms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.nn import RelationClassifier, Statement
from tg_textgraph.taxonomy.draft import Draft

Pair = tuple[int, int]
PARENT, CHILD, NEITHER = range(3)


class SentenceVotes:
    """A linear head on masked sentences, and a vote among the confident ones."""

    STATEMENTS_PER_PAIR = 4
    _TRAINING_STATEMENTS_PER_PAIR = 50
    _EPOCHS = 5
    _CONFIDENCE = 0.5

    def __init__(self, classifier: RelationClassifier, draft: Draft, cache: Path | None) -> None:
        self.classifier, self.index = classifier.eval(), draft.index
        self.vectors = VectorCache(classifier.encoder, cache)
        self.seed_pairs, self.sibling_pairs = draft.seed_pairs(), draft.sibling_pairs()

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
        """Return each class's share of a pair's confident statements, as ``[pairs, 3]``.

        One more statement is counted that votes for no class. So two sentences give at most 0.67,
        and no number of them gives 1.
        """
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
        return votes / (votes.sum(axis=1, keepdims=True) + 1)

    def _embed(self, statements: Sequence[Statement], task: str) -> Tensor:
        vectors = self.vectors(list(map(self.classifier.tokenize, statements)), task)
        encoder = self.classifier.encoder
        return torch.from_numpy(vectors).view(-1, 2 * encoder.width).to(encoder.model.device)

    @torch.no_grad()
    def _predict(self, vectors: Tensor) -> np.ndarray:
        return self.classifier.head(vectors).softmax(dim=1).cpu().numpy()


def _swapped(x: Tensor) -> Tensor:
    return x.roll(x.size(1) // 2, dims=1)
