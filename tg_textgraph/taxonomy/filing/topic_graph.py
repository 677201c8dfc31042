"""A text graph whose topic nodes are a taxonomy's, with texts and topics as vectors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from tg_textgraph.encoders.documents import Encoder
from tg_textgraph.graph import Nodes, WordGraph
from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD, assemble
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.text.corpus import Corpus, Document, is_legible
from tg_textgraph.text.vocabulary import Tokens

_FROM_RELATIVES = 0.25
_COMMON_WORDS = 3000
_ENOUGH_WORDS = 1000
_TEXTS_AT_ONCE = 8192


class Vectors(NamedTuple):
    """Texts' vectors of length 1, from the word graph and from the encoder.

    Without an encoder, the second array has no columns.
    """

    graph: np.ndarray
    encoder: np.ndarray

    def select(self, rows: np.ndarray) -> "Vectors":
        """Return the vectors of these rows."""
        return Vectors(self.graph[rows], self.encoder[rows])

    @property
    def best(self) -> np.ndarray:
        """The encoder's vectors, or without an encoder those of the graph."""
        return self.encoder if self.encoder.shape[1] else self.graph


class TopicGraph:
    """A fitted word graph with a taxonomy's topics, which gives texts and topics their vectors.

    Documents and topics are both joined to their words, and topics to their parents.
    """

    def __init__(self, topics: Topics, graph: WordGraph, encoder: Encoder | None) -> None:
        self.topics = topics
        self.graph = graph
        self.encoder = encoder

    def vectors(self, texts: list[Document]) -> Vectors:
        """Return the vectors of texts in both spaces."""
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        x = [self.graph.blocks(texts[i : i + _TEXTS_AT_ONCE]).x.astype(np.float32) for i in starts]
        encoded = self.encoder(texts) if self.encoder else np.zeros((len(texts), 0))
        return Vectors(np.vstack(x), encoded)

    def usable(self, texts: list[Document], vectors: Vectors) -> np.ndarray:
        """Return whether the encoder can read each text or, without one, the graph can."""
        if self.encoder:
            return np.array([is_legible(text) for text in texts])
        return np.abs(vectors.graph).sum(axis=1) > 0

    @cached_property
    def own_vectors(self) -> Vectors:
        """Each topic's vectors: the sum of those of its name and of its passages."""
        names = self.topics.names
        passages = [
            (topic, passage)
            for topic, own in enumerate(self.topics.passages)
            for passage in own
            if passage != names[topic]
        ]
        owners = np.array([topic for topic, _ in passages], int)
        both = self.vectors([*names, *(passage for _, passage in passages)])

        def merged(space: np.ndarray) -> np.ndarray:
            np.add.at(space, owners, space[len(names) :])
            return unit(space[: len(names)])

        return Vectors(merged(both.graph), merged(both.encoder))

    @cached_property
    def topic_vectors(self) -> Vectors:
        """Each topic's own vectors, mixed with a little of those of its parent and children."""
        relatives = normalize(self.topics.children, "l1") + self.topics.children.T

        def mixed(own: np.ndarray) -> np.ndarray:
            return unit(own + _FROM_RELATIVES * (relatives @ own))

        return Vectors(mixed(self.own_vectors.graph), mixed(self.own_vectors.encoder))

    @cached_property
    def words(self) -> list[str]:
        """The corpus's commonest words, which show how similar to a topic a text is by chance."""
        return self.graph.linked_words()[:_COMMON_WORDS]

    @property
    def strictness(self) -> float:
        """A factor on the thresholds for filing, which is below 1 for a small corpus.

        Most of such a corpus's common words belong to a topic, so they overstate what chance does.
        """
        return float(np.clip(len(self.words) / _ENOUGH_WORDS, 0.25, 1))

    @cached_property
    def word_vectors(self) -> Vectors:
        """The vectors of the commonest words."""
        return self.vectors([[word] for word in self.words])

    def unmentioned(self, known: sparse.csr_array) -> list[str]:
        """Return the leaves that have no labelled document, and no word that is used enough."""
        absent = ~self.own_vectors.graph.any(axis=1) & (self.topics.children.sum(axis=1) == 0)
        return [self.topics.labels[i] for i in np.flatnonzero(absent & (known.sum(axis=0) == 0))]

    def to_data(self, corpus: Corpus) -> tuple[Data, Nodes]:
        """Return the graph in :class:`TextGraphBuilder`'s form, and the names of its nodes."""
        words = self.graph.words_
        tokens = self.graph.tokenize(corpus)

        def word_edges(texts: list[Document] | Tokens) -> sparse.csr_array:
            blocks = self.graph.blocks(texts)
            edges = blocks.edges["word", "in", "document"].tocoo()
            ends = edges.row, blocks.nodes["word"][edges.col]
            matrix = sparse.csr_array((edges.data, ends), shape=(len(blocks.x), len(words)))
            matrix.eliminate_zeros()
            return matrix

        links = self.graph.links(tokens).tocoo()
        ends = tuple(self.graph.linked_[end] for end in links.coords)
        children = self.topics.children
        blocks = {
            (DOCUMENT, WORD): word_edges(tokens),
            (WORD, WORD): sparse.csr_array((links.data, ends), shape=[len(words)] * 2),
            (TOPIC, WORD): word_edges([", ".join(own) for own in self.topics.passages]),
            (TOPIC, TOPIC): children + children.T.tocsr(),
        }
        nodes = Nodes(corpus.ids, words, self.topics.labels)
        return assemble(blocks, nodes.sizes), nodes


def unit(rows: np.ndarray) -> np.ndarray:
    """Return the rows at length 1. Unlike in scikit-learn, they may have no columns."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
