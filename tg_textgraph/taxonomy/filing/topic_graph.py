"""A text graph whose topic nodes are a taxonomy's, and what it says of each document."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse, special
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from tg_textgraph.graph import Nodes, WordGraph
from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD, assemble
from tg_textgraph.taxonomy.tree import Taxonomy
from tg_textgraph.text.corpus import Corpus, Document, is_legible
from tg_textgraph.text.vocabulary import Tokens

# These were chosen on the benchmarks' training documents.
_CLUSTER_TERMS = 10
_FROM_RELATIVES = 0.25
_FROM_WORD_GRAPH = 0.7
_FROM_NAMES = 0.3
_SHARPNESS = 4.0
_INNER_PENALTY = 1.0
_LABELS_FOR_HALF_WEIGHT = 5
_RANDOM_WORDS = 200


class TopicGraph:
    """Documents and topics both hold words, and topics are joined to their parents.

    ``graph`` is fitted to the corpus's ``tokens``.

    Attributes:
        texts: Each topic as a text: its name and its cluster.
        usable: The documents that have a word to go by, or that the encoder can read.
    """

    def __init__(
        self,
        corpus: Corpus,
        tokens: Tokens,
        taxonomy: Taxonomy,
        graph: WordGraph,
        encode: Callable[[list[Document]], np.ndarray] | None,
    ) -> None:
        self.corpus, self.topics, self.graph, self.encode = corpus, list(taxonomy), graph, encode
        self.names: list[Document] = [node.name.replace("_", " ") for node in self.topics]
        self.texts: list[Document] = [
            ", ".join(dict.fromkeys([str(name), *node.terms[:_CLUSTER_TERMS]]))
            for name, node in zip(self.names, self.topics, strict=True)
        ]
        number = {id(node): i for i, node in enumerate(self.topics)}
        pairs = [(number[id(p)], number[id(c)]) for p in self.topics for c in p.children]
        ends = tuple(np.array(pairs, int).reshape(-1, 2).T)
        self.children = sparse.csr_array((np.ones(len(pairs)), ends), shape=[len(number)] * 2)

        self.tokens, documents = tokens, graph.blocks(tokens)
        self.usable = documents.x.any(axis=1)
        #: The documents in each space: the word graph's, and the encoder's.
        self.spaces = [documents.x, *([encode(corpus.texts)] if encode else [])]
        if encode:
            self.usable = np.array([is_legible(text) for text in corpus.texts])

    def affinity(self, known: np.ndarray) -> np.ndarray:
        """``[documents, topics]``. ``known`` has each labelled document's topic, or -1.

        Documents are compared with each topic's terms, and then with its centroid: the mean of
        the documents that were nearest to it, and of its labelled ones.
        """
        weights = (_FROM_WORD_GRAPH, 1.0)
        pairs = zip(weights, self.spaces, self._topic_vectors, strict=False)
        similarities = [
            weight * _standardise(documents @ topics.T) for weight, documents, topics in pairs
        ]
        named = _standardise(np.sum(similarities, axis=0))
        # A user's children of a topic are meant to cover it. Grown ones are only some of its kinds.
        covered = [{child.seed for child in topic.children} == {True} for topic in self.topics]
        named = named - _INNER_PENALTY * np.array(covered)

        features = np.hstack([normalize(space - space.mean(axis=0)) for space in self.spaces])
        labelled = known[:, None] == np.arange(len(self.topics))
        counts = labelled.sum(axis=0)[:, None]
        label_weight = counts / (counts + _LABELS_FOR_HALF_WEIGHT)
        label_weight[named.std(axis=0) < 1e-6] = 1  # An uninformative name gets no weight.
        membership = special.softmax(_SHARPNESS * named, axis=1) * self.usable[:, None]
        means = (1 - label_weight) * normalize(membership.T @ features) + label_weight * normalize(
            labelled.T @ features
        )
        return _FROM_NAMES * named + (1 - _FROM_NAMES) * _standardise(features @ normalize(means).T)

    def closeness(self, known: np.ndarray) -> np.ndarray:
        """How much closer each document is to its nearest topic than to a word drawn at random.

        The unit is a standard deviation, so it means the same under any encoder.
        """
        drawn = np.random.default_rng(self.graph.seed).permutation(self.graph.linked_)[
            :_RANDOM_WORDS
        ]
        random_words = self._vectors([self.graph.words_[node] for node in drawn])
        labelled, fits = known[:, None] == np.arange(len(self.topics)), []
        for documents, topics, words in zip(
            self.spaces, self._topic_vectors, random_words, strict=True
        ):
            topics = normalize(topics + normalize(labelled.T @ documents))
            chance = documents @ words.T
            lead = (documents @ topics.T).max(axis=1) - chance.mean(axis=1)
            fits.append(lead / np.maximum(chance.std(axis=1), 1e-9))
        return np.max(fits, axis=0)

    def unmentioned(self, known: np.ndarray) -> list[str]:
        """The leaves with no labelled document, and no word that the corpus uses often enough."""
        absent = ~self._vectors(self.texts)[0].any(axis=1) & (self.children.sum(axis=1) == 0)
        return [self.topics[i].name for i in np.flatnonzero(absent) if i not in known]

    def to_data(self) -> tuple[Data, Nodes]:
        """In the form of :class:`TextGraphBuilder`'s graphs, with the word-word edges in full."""
        words = self.graph.words_

        def word_edges(texts: list[Document] | Tokens) -> sparse.csr_array:
            blocks = self.graph.blocks(texts)
            edges = blocks.edges["word", "in", "document"].tocoo()
            ends = edges.row, blocks.nodes["word"][edges.col]
            matrix = sparse.csr_array((edges.data, ends), shape=(len(blocks.x), len(words)))
            matrix.eliminate_zeros()
            return matrix

        links = self.graph.links(self.tokens).tocoo()
        ends = tuple(self.graph.linked_[end] for end in links.coords)
        blocks = {
            (DOCUMENT, WORD): word_edges(self.tokens),
            (WORD, WORD): sparse.csr_array((links.data, ends), shape=[len(words)] * 2),
            (TOPIC, WORD): word_edges(self.texts),
            (TOPIC, TOPIC): self.children + self.children.T.tocsr(),
        }
        nodes = Nodes(self.corpus.ids, words, [node.name for node in self.topics])
        return assemble(blocks, nodes.sizes), nodes

    def _vectors(self, texts: list[Document]) -> list[np.ndarray]:
        return [self.graph.blocks(texts).x, *([self.encode(texts)] if self.encode else [])]

    @cached_property
    def _topic_vectors(self) -> list[np.ndarray]:
        """From its name, its cluster, and a little from its parent and its children."""
        relatives = normalize(self.children, "l1") + self.children.T
        pairs = zip(self._vectors(self.names), self._vectors(self.texts), strict=True)
        own = [normalize(names + clusters) for names, clusters in pairs]
        return [normalize(vectors + _FROM_RELATIVES * (relatives @ vectors)) for vectors in own]


def _standardise(scores: np.ndarray) -> np.ndarray:
    """Less each document's mean, in standard deviations."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / max(float(scores.std()), 1e-9)
