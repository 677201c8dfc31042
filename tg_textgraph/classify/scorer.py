"""The part of a trained model that gives texts their class scores. Each family has its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.links import Links

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

    from tg_textgraph.graph import TopicModel

# An explanation by deletion scores one text for each word, so it takes only the first words.
_MOST_DELETED_WORDS = 300
# A GPU rounds the scores of equal texts differently. A change below this share counts as none.
_ROUNDING = 32 * np.finfo(np.float32).eps


class Outputs(NamedTuple):
    """The class scores and embeddings of some texts or words, and which of them were readable."""

    scores: np.ndarray
    embeddings: np.ndarray
    usable: np.ndarray

    @classmethod
    def of_scores(cls, scores: np.ndarray, usable: np.ndarray) -> Outputs:
        """Return outputs whose embeddings are the centred scores, for a model that has no other."""
        centred = scores - scores.mean(axis=1, keepdims=True)
        return cls(scores.astype(np.float64), centred.astype(np.float32), usable)

    @classmethod
    def concatenate(cls, parts: list[Outputs]) -> Outputs:
        """Return the rows of all the parts, in order."""
        return cls(
            scores=np.concatenate([part.scores for part in parts]),
            embeddings=np.concatenate([part.embeddings for part in parts]),
            usable=np.concatenate([part.usable for part in parts]),
        )

    def pooled(self, owners: np.ndarray) -> tuple[Outputs, np.ndarray]:
        """Return the outputs of documents from those of their passages, and the best passages.

        A document's score for a class is that of its best usable passage. The second result has
        the row of that passage, as ``[documents, classes]``.
        """
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        usable = np.logical_or.reduceat(self.usable, starts)
        counts = self.usable | ~usable[owners]
        scores = np.where(counts[:, None], self.scores, -np.inf)
        best = np.maximum.reduceat(scores, starts)
        rows = np.where(scores == best[owners], np.arange(len(owners))[:, None], len(owners))
        embeddings = normalize(np.add.reduceat(self.embeddings, starts))
        return Outputs(best, embeddings, usable), np.minimum.reduceat(rows, starts)


@dataclass(frozen=True)
class Contributions:
    """What each part of one document adds to a score. The words' values include the phrases'."""

    words: dict[str, float]
    phrases: dict[str, float] = field(default_factory=dict)
    topics: dict[int, float] = field(default_factory=dict)
    encoder: float = 0.0
    #: By the name of a node in a graph of documents, what its message adds.
    messages: dict[str, float] = field(default_factory=dict)


class Scorer(ABC):
    """Trained weights and the graph that they belong to.

    Its methods take ``vectors`` beside texts. Those are the encoder's, with one row for each text,
    and with no columns if the model has no encoder. ``links`` are the texts' ids, links and names,
    which only a scorer with a :attr:`link_graph` is given.
    """

    @property
    @abstractmethod
    def graph(self) -> GraphOptions:
        """The fitted word graph or builder, which tokenises texts."""

    @abstractmethod
    def score(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Outputs:
        """Return the outputs of new documents. Attaching them leaves the graph as it is."""

    @abstractmethod
    def words(self) -> list[str]:
        """Return the words that have embeddings."""

    @abstractmethod
    def module(self) -> torch.nn.Module:
        """Return the torch module that scores :meth:`training_graph` and :meth:`graph_of`."""

    @abstractmethod
    def training_graph(self) -> Data:
        """Return the graph of the training documents, which are its first nodes."""

    @abstractmethod
    def graph_of(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Data:
        """Return a graph whose first nodes are these new documents."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Return the arrays and plain values that a bundle stores."""

    @property
    def encoder_width(self) -> int:
        """The number of columns in ``vectors``."""
        return 0

    @property
    def link_graph(self) -> LinkGraph | None:
        """The links and names of the training documents, if they had any."""
        return None

    @property
    def topic_model(self) -> TopicModel | None:
        """The graph's topic model, if it has topic nodes."""
        return getattr(self.graph, "topic_model_", None)

    def word_outputs(self) -> Outputs:
        """Return the embeddings of :meth:`words`, and scores that rank them within each class."""
        texts: list[Document] = [[word] for word in self.words()]
        found = self.score(texts, np.zeros((len(texts), self.encoder_width)))
        return found._replace(scores=found.embeddings - found.embeddings.mean(axis=0))

    def topic_embeddings(self) -> np.ndarray:
        """Return each topic's embedding, which is the weighted mean of those of its words."""
        words = self.word_outputs().embeddings
        if self.topic_model is None:
            return words[:0]
        return normalize(self.topic_model.word_given_topic() @ words).astype(np.float32)

    def explain(
        self, text: Document, vector: np.ndarray, direction: np.ndarray, links: Links | None = None
    ) -> Contributions:
        """Return what each part of one document adds to ``scores @ direction``.

        This way works for any model: a part adds what the score loses when that part is deleted.
        """
        analyzer = self.graph.analyzer
        tokens = list(analyzer.tokenize(text) if isinstance(text, str) else text)
        word_of = {token: analyzer.word(token) for token in dict.fromkeys(tokens)}
        words = [word for word in dict.fromkeys(word_of.values()) if word][:_MOST_DELETED_WORDS]
        texts: list[Document] = [[t for t in tokens if word_of[t] != word] for word in words]
        # The last two rows are the whole text with its vector, and the whole text without it.
        vectors = np.vstack([vector.repeat(len(words) + 1, axis=0), np.zeros_like(vector)])
        repeated = None if links is None else links.select([0] * len(vectors))
        scores = self.score([*texts, tokens, tokens], vectors, repeated).scores
        whole = scores[-2]
        lost = (whole - scores) @ direction
        lost[abs(lost) < _ROUNDING * abs(whole).max()] = 0
        by_word = dict(zip(words, lost[:-2].tolist(), strict=True))
        return Contributions(by_word, encoder=float(lost[-1]))


def not_stored(model: str) -> AttributeError:
    """Return the error for a loaded model that is asked for the graph that it was trained on."""
    return AttributeError(
        f"A saved {model} keeps what prediction needs, and not the graph that it was trained on."
    )
