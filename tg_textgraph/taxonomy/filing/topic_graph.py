"""A text graph whose topic nodes are a taxonomy's, with texts and topics as vectors."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from tg_textgraph.graph import Nodes, WordGraph
from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD, assemble
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.text.corpus import Corpus, Document, is_legible
from tg_textgraph.text.vocabulary import Tokens

_FROM_RELATIVES = 0.25
_COMMON_WORDS, _ENOUGH_WORDS = 3000, 1000
_TEXTS_AT_ONCE = 8192


class Vectors(NamedTuple):
    """Rows of length 1 in two spaces. Without an encoder, the second has no columns."""

    graph: np.ndarray
    encoder: np.ndarray

    def select(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.graph[rows], self.encoder[rows])

    @property
    def best(self) -> np.ndarray:
        """The encoder's, if there are any."""
        return self.encoder if self.encoder.shape[1] else self.graph


class TopicGraph:
    """Documents and topics both hold words, and topics are joined to their parents.

    ``graph`` is fitted to the corpus already.
    """

    def __init__(
        self,
        topics: Topics,
        graph: WordGraph,
        encode: Callable[[list[Document]], np.ndarray] | None,
    ) -> None:
        self.topics, self.graph, self.encode = topics, graph, encode

    def vectors(self, texts: list[Document]) -> Vectors:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        x = [self.graph.blocks(texts[i : i + _TEXTS_AT_ONCE]).x.astype(np.float32) for i in starts]
        return Vectors(
            np.vstack(x), self.encode(texts) if self.encode else np.zeros((len(texts), 0))
        )

    def usable(self, texts: list[Document], vectors: Vectors) -> np.ndarray:
        """The texts that have a word to go by, or that the encoder can read."""
        return (
            np.array(list(map(is_legible, texts)))
            if self.encode
            else np.abs(vectors.graph).sum(axis=1) > 0
        )

    @cached_property
    def own_vectors(self) -> Vectors:
        """Each topic's, from its name and its text."""
        names, texts = self.topics.names, self.topics.texts
        longer = np.flatnonzero([name != text for name, text in zip(names, texts, strict=True)])
        spaces = self.vectors([*names, *(texts[i] for i in longer)])
        for space in spaces:
            space[longer] += space[len(names) :]
        return Vectors(*(unit(space[: len(names)]) for space in spaces))

    @cached_property
    def topic_vectors(self) -> Vectors:
        """Those, with a little of the topic's parent and children."""
        relatives = normalize(self.topics.children, "l1") + self.topics.children.T
        return Vectors(
            *(unit(own + _FROM_RELATIVES * (relatives @ own)) for own in self.own_vectors)
        )

    @cached_property
    def words(self) -> list[str]:
        """The corpus's commonest. They show how similar to a topic anything is by chance."""
        return self.graph.linked_words()[:_COMMON_WORDS]

    @property
    def strictness(self) -> float:
        """A factor on thresholds. A small corpus's few common words are mostly topics' own."""
        return float(np.clip(len(self.words) / _ENOUGH_WORDS, 0.25, 1))

    @cached_property
    def word_vectors(self) -> Vectors:
        return self.vectors([[word] for word in self.words])

    def unmentioned(self, known: sparse.csr_array) -> list[str]:
        """The leaves with no labelled document, and no word that the corpus uses often enough."""
        absent = ~self.own_vectors.graph.any(axis=1) & (self.topics.children.sum(axis=1) == 0)
        return [self.topics.labels[i] for i in np.flatnonzero(absent & (known.sum(axis=0) == 0))]

    def to_data(self, corpus: Corpus) -> tuple[Data, Nodes]:
        """In the form of :class:`TextGraphBuilder`'s graphs, with the word-word edges in full."""
        words, tokens = self.graph.words_, self.graph.tokenize(corpus)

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
            (TOPIC, WORD): word_edges(self.topics.texts),
            (TOPIC, TOPIC): children + children.T.tocsr(),
        }
        nodes = Nodes(corpus.ids, words, self.topics.labels)
        return assemble(blocks, nodes.sizes), nodes


def unit(rows: np.ndarray) -> np.ndarray:
    """At length 1. Unlike scikit-learn's ``normalize``, it takes rows with no columns."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
