"""The default model's scores and explanations, which SciPy computes on the CPU."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tg_textgraph.classify.options import Options
from tg_textgraph.classify.scorer import Contributions, Outputs, Scorer, not_stored
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.linear.matrix import DENSE, NEIGHBOUR, FeatureMatrix
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.hashed_words import spell_out
from tg_textgraph.text.links import Links
from tg_textgraph.text.vocabulary import Tokens

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """A :class:`LinearModel`, with the features and ids of its training documents if known.

    Only the methods that export it to torch import torch.
    """

    model: LinearModel
    options: Options
    training_matrix: FeatureMatrix | None = None
    training_ids: list[str] = field(default_factory=list)

    @property
    def graph(self) -> WordGraph:
        return self.model.graph

    @property
    def encoder_width(self) -> int:
        return len(self.model.weights[DENSE]) - self.model.rank

    @property
    def link_graph(self) -> LinkGraph | None:
        return None if self.model.documents is None else self.model.documents.links

    def score(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Outputs:
        return self.outputs(self.model.features(texts, vectors, links))

    def outputs(self, matrix: FeatureMatrix) -> Outputs:
        """Return the outputs of documents whose features are known."""
        scores = matrix.scores(self.model.weights)
        return Outputs(scores, self.model.embeddings(matrix, scores), matrix.usable)

    def words(self) -> list[str]:
        return self.graph.linked_words()

    def word_outputs(self) -> Outputs:
        """Return the outputs of each word as a one-word document. Common words rank higher."""
        words = self.words()
        tokens = Tokens(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1), words)
        vectors = np.zeros((len(words), self.encoder_width))
        outputs = self.outputs(FeatureMatrix.of(self.graph, tokens, vectors))
        commonness = np.log1p(self.graph.document_frequency(words))
        return outputs._replace(scores=self.model.centred(outputs.scores) * commonness[:, None])

    def explain(
        self, text: Document, vector: np.ndarray, direction: np.ndarray, links: Links | None = None
    ) -> Contributions:
        """Return the exact contributions: each node adds its feature's value times its weights."""
        tokens = self.graph.tokenize([text])
        matrix = self.model.features(tokens, vector, links)
        weights = self.model.weights
        added = {
            kind: factors[0].toarray()[0] * (matrix.messages(kind, weights) @ direction)
            for kind, factors in matrix.factors.items()
            if kind in weights
        }
        dense = weights[DENSE] @ direction
        by_word = self.graph.propagated(tokens) @ dense[: self.model.rank]
        by_word += added.get("word", 0) + added.get("piece", 0)
        words = dict(zip(tokens.words, by_word.tolist(), strict=True))

        phrases = {}
        nodes = matrix.nodes.get("phrase", ())
        names = [name for node in nodes for name in self.graph.phrase(node)]
        names = spell_out(names, tokens.words, self.graph.salt_)
        for place, value in enumerate(added.get("phrase", np.zeros(0)).tolist()):
            pair = names[2 * place : 2 * place + 2]
            phrases[" ".join(pair)] = value
            own_words = [word for word in pair if word in words]  # Not the text's start or end.
            for word in own_words:
                words[word] += value / len(own_words)

        messages: dict[str, float] = defaultdict(float)
        for node, value in zip(
            matrix.nodes.get(NEIGHBOUR, ()), added.get(NEIGHBOUR, ()), strict=True
        ):
            messages[self.model.name(NEIGHBOUR, node)] += float(value)
        return Contributions(
            messages=dict(messages),
            words=words,
            phrases=phrases,
            topics=dict(enumerate(added.get("topic", np.zeros(0)).tolist())),
            encoder=float(vector[0] @ dense[self.model.rank :]),
        )

    def module(self) -> torch.nn.Module:
        from tg_textgraph.linear.export import as_convolution

        return as_convolution(self.model).to(self.options.torch_device)

    def training_graph(self) -> Data:
        if self.training_matrix is None:
            raise not_stored(self.options.model)
        return self._as_graph(self.training_matrix, self.training_ids)

    def graph_of(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Data:
        names = [str(row) for row in range(len(texts))]
        return self._as_graph(self.model.features(texts, vectors, links), names)

    def state_dict(self) -> dict[str, Any]:
        return self.model.state_dict()

    def _as_graph(self, matrix: FeatureMatrix, names: list[str]) -> Data:
        from tg_textgraph.linear.export import as_graph

        return as_graph(self.model, matrix, names).to(self.options.torch_device)
