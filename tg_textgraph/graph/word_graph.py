"""A graph without document nodes, to which any document can be attached."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph._errors import NoWordsError, check_choice, check_integer, check_stored, is_list_of
from tg_textgraph.graph import ngrams
from tg_textgraph.graph.blocks import Blocks, divide_rows, log_counts, row_lengths, unit_rows
from tg_textgraph.graph.counts import Counts, Vocabulary
from tg_textgraph.graph.options import Conventions, GraphOptions, Texts
from tg_textgraph.text.hashed_words import hash_word, is_hash, spell_out
from tg_textgraph.text.tokenize import Analyzer, english_stop_words, is_punctuation
from tg_textgraph.text.vocabulary import Tokens

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

    from tg_textgraph.graph.chunked import ChunkedCounts
    from tg_textgraph.graph.topics.model import TopicModel

_MOST_LINKED_WORDS = 50_000
_LINKED_WORD_DOCUMENTS = 3
_PIECE_LENGTHS = (1, 2, 3, 4)


@dataclass(kw_only=True, eq=False)
class WordGraph(GraphOptions):
    """The default classifier's graph: words, phrases (bigrams) and pieces (character n-grams).

    Words are joined to each other by PMI. There are no document nodes: :meth:`attach` returns the
    edges of any documents, and leaves the graph unchanged.

    It takes :class:`TextGraphBuilder`'s ``tokenizer``, ``stop_words``, ``stemmer``, ``min_count``,
    ``max_df``, ``max_words``, ``window``, ``word_edges``, ``min_pmi``, ``top_k``, ``topics`` and
    ``seed``, with three differences. ``min_count`` is 1 and ``max_words`` is 500,000 by default,
    because a linear model gains from rare words. And ``stop_words="english"`` keeps those words as
    *function words*, because "not" and "too" carry meaning. Function words have no word-word edges.
    The words of your own stop list are dropped, as they are by the builder.

    Args:
        max_paired_words: Only this many of the commonest words get phrases and word-word edges.
        rank: The word-word edges are kept as this many of their eigenvectors.
        pieces: Whether there are piece nodes, of 1 to 4 characters. Unknown words have them too.
        phrases: Whether there are phrase nodes. A text's start and end count as words in them.
        punctuation: Whether the default tokenizer keeps the marks and symbols of short texts.
            They are function words too.

    Attributes:
        words_: The word of each word node. In a loaded graph, a word that occurred in only one text
            is a hash.
        linked_: The word nodes that have word-word and topic edges.
        vectors_: ``[linked words, rank]``, the low-rank form of the word-word edges.
        topic_model_: The :class:`TopicModel` of the linked words, or ``None``.

    Example:
        >>> graph = WordGraph(pieces=False).fit(["the red apple", "a red apple", "a fast car"])
        >>> graph.sizes, graph.phrase(0)
        ({'word': 6, 'phrase': 3}, ('apple', '<end>'))
        >>> graph.attach(["red car"]).edge_types
        [('word', 'in', 'document'), ('phrase', 'in', 'document')]
    """

    min_count: int | None = 1
    max_words: int | None = 500_000
    max_paired_words: int | None = None
    rank: int = 300
    pieces: bool = True
    phrases: bool = True
    punctuation: bool = True

    _WORD_EDGE_OPTIONS = ("window", "min_pmi", "top_k", "rank")

    def __post_init__(self) -> None:
        self.check_options()
        self._check_limits("max_paired_words")
        check_integer("rank", self.rank, 1, 2000)
        for name in ("word_edges", "pieces", "phrases", "punctuation"):
            check_choice(name, getattr(self, name), [True, False])
        self.topic_model_: TopicModel | None = None
        self.follow(Conventions())

    def follow(self, conventions: Conventions) -> None:
        """Set the rules by which texts are tokenised and weighted."""
        self.conventions_ = conventions
        kept = isinstance(self.stop_words, str) and self.stop_words == "english"
        tokenizer = self._tokenizer(self.punctuation)
        self._analyzer = Analyzer(tokenizer, None if kept else self.stop_words, self.stemmer)
        self._function_words = set(map(self.analyzer.word, english_stop_words() if kept else ()))

    @property
    def analyzer(self) -> Analyzer:
        return self._analyzer

    def fit(self, texts: Texts | ChunkedCounts) -> Self:
        """Learn the nodes and the edges among them from the texts, and return the graph."""
        from tg_textgraph.graph.chunked import ChunkedCounts

        if not isinstance(texts, ChunkedCounts):  # A stream sets limits of its own.
            self.check_effects()
        counts = texts if isinstance(texts, ChunkedCounts) else Counts(self.tokenize(texts), self)
        self._set_words(counts.vocabulary())
        linked = self.linked_words()
        empty = np.zeros(0, np.int64)
        if isinstance(counts, Counts):
            counts.check_fits(linked)
        paired = self.words_[: self.max_paired_words]
        phrases: Any = (
            ngrams.commonest_phrases(*counts.phrases(paired)) if self.phrases else (empty, empty)
        )
        self._phrases, self._document_frequency["phrase"] = phrases
        if self.word_edges:
            self._set_vectors(counts.pmi(linked))
        if self.topics and isinstance(counts, Counts):
            from tg_textgraph.graph.topics.model import TopicModel

            in_documents = counts.tokens.restrict(linked).counts()
            self.topic_model_ = TopicModel.fit(in_documents, linked, self.topics, self.seed)
        return self

    @property
    def sizes(self) -> dict[str, int]:
        """The number of nodes of each type that has any."""
        sizes = {kind: len(self._document_frequency[kind]) for kind in ("word", "phrase", "piece")}
        sizes["topic"] = len(self.topic_model_ or ())
        return {kind: size for kind, size in sizes.items() if size}

    def attach(self, texts: Texts) -> HeteroData:
        """Return a graph of the documents and of the nodes that send them messages.

        Each node type other than documents has ``n_id``, its nodes' numbers in the whole graph. The
        edges are ``(type, "in", "document")`` for words, phrases and topics, ``("piece", "in",
        "word")``, and ``("word", "spells", "document")``, which passes a word's pieces on to the
        document. An unknown word has the ``n_id`` 0 and an ``"in"`` edge of weight 0.

        ``data["document"].x`` is the weighted sum of the words' ``vectors_``, and ``usable`` marks
        the documents with a known word or a known part of one. A document's features of each node
        type have unit length.
        """
        return self.blocks(texts).to_data()

    def blocks(self, texts: Texts) -> Blocks:
        """Return the result of :meth:`attach` as NumPy and SciPy arrays, without using torch."""
        tokens = self.tokenize(texts)
        ids = self._ids(tokens.words)
        weights = ngrams.position_weights(tokens, self.conventions_.short_texts_have_a_lead)
        nodes = {"word": np.maximum(ids, 0)}
        frequency = log_counts(tokens.documents(), tokens.ids, weights, (len(tokens), len(ids)))
        words = unit_rows(frequency, np.where(ids >= 0, self._weights("word", nodes["word"]), 0))
        edges = {("word", "in", "document"): words}
        ignored: Callable[[str], bool] = is_punctuation
        if not self.conventions_.any_part_is_usable:
            ignored = self._function_words.__contains__
        known = (ids >= 0) & ~np.fromiter(map(ignored, tokens.words), bool, len(ids))
        if "phrase" in self.sizes:
            nodes["phrase"], phrases = self._phrase_edges(tokens, ids, weights)
            edges["phrase", "in", "document"] = phrases
        if "piece" in self.sizes:
            nodes["piece"], pieces = self._piece_edges(tokens.words)
            aggregated = frequency @ pieces
            edges["piece", "in", "word"] = pieces
            known |= pieces @ self._long_pieces[nodes["piece"]] > 0
            lengths = row_lengths(aggregated, aggregated.data)
            edges["word", "spells", "document"] = divide_rows(frequency, lengths, frequency.data)
        if self.topic_model_:
            linked_words = spell_out(self.topic_model_.words, tokens.words, self.salt_)
            counts = tokens.restrict(linked_words).counts()
            shares = self.topic_model_.topic_given_document(counts)
            shares[counts.sum(axis=1) == 0] = 0
            nodes["topic"] = np.arange(len(self.topic_model_))
            edges["topic", "in", "document"] = sparse.csr_array(np.sqrt(shares))

        rows = self._vector_rows[ids]
        idf = self._idf("word", nodes["word"])
        sent = idf[rows >= 0, None] * self.vectors_[rows[rows >= 0]]
        x = frequency[:, rows >= 0] @ sent
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        return Blocks(nodes, edges, x, frequency @ known > 0)

    def propagated(self, tokens: Tokens) -> np.ndarray:
        """Return what each word of a single document adds to its ``x``, as ``[words, rank]``."""
        ids = self._ids(tokens.words)
        weights = ngrams.position_weights(tokens, self.conventions_.short_texts_have_a_lead)
        rows = self._vector_rows[ids]
        frequency = np.log1p(np.bincount(tokens.ids, weights, len(ids)))
        sent = np.zeros((len(ids), self.vectors_.shape[1]))
        sent[rows >= 0] = self.vectors_[rows[rows >= 0]]
        sent *= (frequency * self._idf("word", ids))[:, None]
        return sent / max(float(np.linalg.norm(sent.sum(axis=0))), 1e-12)

    def linked_words(self) -> list[str]:
        """Return the words that have word-word and topic edges, commonest first."""
        return [self.words_[node] for node in self.linked_]

    def links(self, texts: Texts) -> sparse.csr_array:
        """Return the PMI edges among the linked words, counted in these texts.

        For the texts given to ``fit``, ``vectors_`` is the low-rank form of this matrix.
        """
        tokens = self.tokenize(texts)
        return Counts(tokens, self).pmi(spell_out(self.linked_words(), tokens.words, self.salt_))

    def vector_rows(self, words: Sequence[str]) -> np.ndarray:
        """Return each word's row of ``vectors_``, or -1 if it has none."""
        return self._vector_rows[self._ids(words)]

    def document_frequency(self, words: Sequence[str]) -> np.ndarray:
        """Return how many of the documents given to ``fit`` contain each word."""
        return np.append(self._document_frequency["word"], 0)[self._ids(words)]

    def phrase(self, node: int) -> tuple[str, str]:
        """Return the two words of a phrase node. One may be ``"<start>"`` or ``"<end>"``."""
        first, second = divmod(int(self._phrases[node]), ngrams.PHRASE_BASE)
        return (
            "<start>" if first == ngrams.BOUNDARY else self.words_[first],
            "<end>" if second == ngrams.BOUNDARY else self.words_[second],
        )

    def name(self, kind: str, node: int) -> str:
        """Return the text of a word, phrase or piece node, or the number of any other node."""
        if kind == "phrase":
            return " ".join(self.phrase(node))
        names = {"word": self.words_, "piece": self._pieces}
        return names[kind][node] if kind in names else str(node)

    def state_dict(self) -> dict[str, Any]:
        """Return what ``fit`` learned, using only arrays, numbers and strings.

        Words that occur in only one text are hashed, and so are the pieces that only they contain.
        """
        vocabulary = self.stored_words(self.words_, self._document_frequency["word"])
        return {
            "conventions": asdict(self.conventions_),
            "options": self.stored_options(),
            "documents": self._documents,
            **vocabulary,
            "pieces": self._stored_pieces(vocabulary["words"]),
            "long_pieces": self._long_pieces,
            "phrases": self._phrases,
            "document_frequency": self._document_frequency,
            "linked": self.linked_,
            "vectors": self.vectors_,
            "word_word_edges": self.num_word_edges_,
            "topics": self.topic_model_ and self.topic_model_.pseudo_counts,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a ``state_dict`` into a graph that has the same options."""
        names = ["tokenizer", "stop_words", "stemmer", "punctuation"]
        self.check_stored_options(state.get("options", {}), names)
        self._forget_indexes()
        self.follow(Conventions(**state["conventions"]))
        self._documents = state["documents"]
        self._document_frequency = state["document_frequency"]
        self.words_ = state["words"]
        self._pieces = state["pieces"]
        self._phrases = state["phrases"]
        self.linked_ = state["linked"]
        self.vectors_ = state["vectors"]
        self.num_word_edges_ = state["word_word_edges"]
        self.salt_ = state.get("salt")
        if self.salt_ is not None:
            self._long_pieces = state["long_pieces"]
        lists = {"word": self.words_, "piece": self._pieces, "phrase": self._phrases}
        check_stored(
            words=is_list_of(self.words_, str) and len(self._word_index) == len(self.words_),
            pieces=is_list_of(self._pieces, str) and self._piece_index.is_unique,
            nodes=all(len(lists[kind]) == len(self._document_frequency[kind]) for kind in lists),
            documents=type(self._documents) is int
            and self._documents >= self._document_frequency["word"].max(),
            salts=isinstance(self.salt_, str) == ("long_pieces" in state),
        )
        self.topic_model_ = None
        if state["topics"] is not None:
            from tg_textgraph.graph.topics.model import TopicModel

            self.topic_model_ = TopicModel(state["topics"], self.linked_words())

    def _stored_pieces(self, stored_words: list[str]) -> list[str]:
        """Return the pieces, with a hash in place of each one that occurs only in hashed words."""
        if self.salt_ is not None or not self._pieces:
            return self._pieces
        readable = [word for word in stored_words if not is_hash(word)]
        is_shown = self._piece_index.isin(ngrams.hash_word_ngrams(readable, _PIECE_LENGTHS)[1])
        rows = zip(self._pieces, self._piece_index, is_shown, strict=True)
        return [piece if shown else f"#{key:016x}" for piece, key, shown in rows]

    def _set_words(self, vocabulary: Vocabulary) -> None:
        """Reset the graph to these words and their pieces, without any edges."""
        self._forget_indexes()
        self.salt_ = None
        words, _, frequency, documents = vocabulary
        self.words_ = words
        self._documents = documents
        self._document_frequency = {"word": frequency}
        content = np.flatnonzero(
            [
                word not in self._function_words and not is_punctuation(word)
                for word in words[: self.max_paired_words]
            ]
        )
        # Texts of only stop words, like "who are you" and "how are you", can still be classified.
        if not len(content):
            readable = [not is_punctuation(word) for word in words[: self.max_paired_words]]
            content = np.flatnonzero(readable)
        if not len(content):
            raise NoWordsError(
                "No word is left for the graph: the texts hold only stop words or punctuation. "
                "Check the text column and the tokenizer."
            )
        common = content[
            frequency[content] >= min(_LINKED_WORD_DOCUMENTS, frequency[content].max())
        ]
        self.linked_ = common[:_MOST_LINKED_WORDS]
        self.vectors_ = np.zeros((len(self.linked_), 0), np.float32)
        self.num_word_edges_ = 0
        self.topic_model_ = None

        spelled = len(words) if self.pieces else 0
        self._pieces, counts = ngrams.commonest_ngrams(
            words[:spelled], frequency[:spelled], _PIECE_LENGTHS
        )
        self._document_frequency["piece"] = np.minimum(counts, documents)

    def _set_vectors(self, edges: sparse.csr_array) -> None:
        from tg_textgraph.graph.factorise import factorise

        vectors = normalize(factorise(edges, self.rank, self.seed))
        # Removing the mean vector makes the documents' sums point in different directions.
        weights = self._document_frequency["word"][self.linked_] * self._idf("word", self.linked_)
        vectors -= np.average(vectors, axis=0, weights=weights)
        self.vectors_ = vectors
        self.num_word_edges_ = edges.nnz

    def _phrase_edges(
        self, tokens: Tokens, ids: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the nodes of the documents' phrases, and the ``[documents, phrases]`` weights.

        A phrase without a node still counts in its row's length, with the weight of a rarest
        phrase.
        """
        starts, keys = ngrams.phrase_keys(tokens, ids)
        columns, keys = pd.factorize(keys, sort=True)
        nodes = np.minimum(np.searchsorted(self._phrases, keys), len(self._phrases) - 1)
        known = self._phrases[nodes] == keys
        shape = len(tokens), len(keys)
        found = log_counts(tokens.documents()[starts], columns, weights[starts], shape)
        rarest = 0.0
        if self.conventions_.unknown_phrases_count:
            rarest = np.sqrt(1 + np.log((1 + self._documents) / 2))
        factors = np.where(known, self._weights("phrase", nodes), rarest)
        return nodes[known], unit_rows(found, factors)[:, known]

    def _piece_edges(self, words: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
        owners, keys = ngrams.hash_word_ngrams(words, _PIECE_LENGTHS)
        found = self._piece_index.get_indexer(pd.Index(keys))
        owners = owners[found >= 0]
        found = found[found >= 0]
        columns, nodes = pd.factorize(found, sort=True)
        offsets = np.searchsorted(owners, np.arange(len(words) + 1))
        entries = self._weights("piece", found), columns, offsets
        return nodes, sparse.csr_array(entries, shape=(len(words), len(nodes)))

    def _weights(self, kind: str, nodes: np.ndarray) -> np.ndarray:
        """Return the weights of these nodes, each a root of an inverse document frequency.

        A root suffices because the labels scale the features too. A piece's weight can be near 0.
        """
        if not self.conventions_.damped_idf:
            return self._idf(kind, nodes)
        if kind == "piece":
            return np.log((1 + self._documents) / self._document_frequency[kind][nodes]) ** 0.75
        return np.sqrt(self._idf(kind, nodes))

    def _idf(self, kind: str, nodes: np.ndarray) -> np.ndarray:
        return 1 + np.log((1 + self._documents) / (1 + self._document_frequency[kind][nodes]))

    def _ids(self, words: Sequence[str]) -> np.ndarray:
        index = self._word_index
        if self.salt_ is not None:
            words = [word if word in index else hash_word(word, self.salt_) for word in words]
        return np.array([index.get(word, -1) for word in words], np.int64)

    @cached_property
    def _word_index(self) -> dict[str, int]:
        return {word: node for node, word in enumerate(self.words_)}

    @cached_property
    def _piece_index(self) -> pd.Index:
        longest = max(_PIECE_LENGTHS)
        keys = ngrams.hash_ngrams([piece[:longest] for piece in self._pieces])
        for node, piece in enumerate(self._pieces):
            if len(piece) > longest:  # A saved model holds this piece as its hash.
                keys[node] = int(piece[1:], 16)
        return pd.Index(keys)

    @cached_property
    def _long_pieces(self) -> np.ndarray:
        """A mask of the pieces that are long enough to make a text usable.

        That takes four bytes of UTF-8: four Latin letters, or two letters in most other scripts.
        """
        sizes = [len(piece.strip().encode(errors="replace")) for piece in self._pieces]
        return (np.array(sizes) >= 4) & self.conventions_.any_part_is_usable

    @cached_property
    def _vector_rows(self) -> np.ndarray:
        rows = np.full(len(self.words_) + 1, -1)  # The last entry is for unknown words.
        rows[self.linked_] = np.arange(len(self.linked_))
        return rows

    def _forget_indexes(self) -> None:
        for name in ("_word_index", "_piece_index", "_long_pieces", "_vector_rows"):
            vars(self).pop(name, None)
