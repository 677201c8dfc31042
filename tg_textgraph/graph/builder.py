"""The builder of a graph of documents, words and topics."""

import io
import pickle
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import (
    InputError,
    check_choice,
    check_positive,
    is_out_of_memory,
    listing,
    warn_of_wordless,
    without_effect,
)
from tg_textgraph._files import StrPath
from tg_textgraph.graph.attachment import share_edges, with_documents
from tg_textgraph.graph.counts import Counts
from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD, add_nodes, assemble, wordless_documents
from tg_textgraph.graph.link_edges import LinkEdges
from tg_textgraph.graph.links import LinkGraph, links_for, own_links, warn_of_unknown
from tg_textgraph.graph.measurements import corpus_and_targets
from tg_textgraph.graph.nodes import NODE_TYPES, Nodes
from tg_textgraph.graph.options import OWN, Conventions, GraphOptions, Texts, json_option
from tg_textgraph.graph.pmi import COUNTINGS
from tg_textgraph.graph.relations import BUILT_IN, EdgeType, Relation, Vectors, add_edges
from tg_textgraph.graph.topics.edges import SCALINGS, TopicEdges
from tg_textgraph.graph.topics.model import METHODS, TopicModel
from tg_textgraph.storage.files import atomic_path
from tg_textgraph.storage.migrate import BUILDER, current_version, migrate
from tg_textgraph.text.corpus import Corpus, Document, add_edge_index, as_corpus, plain_texts
from tg_textgraph.text.hashed_words import spell_out
from tg_textgraph.text.links import Links
from tg_textgraph.text.vocabulary import Tokens

_PAPER = {
    "tokenizer": "paper",
    "min_count": 5,
    "counting": "pairs",
    "topic_method": "online",
    "topic_scaling": "probability",
}
_TOPIC_OPTIONS = (
    "topic_method",
    "topic_scaling",
    "topic_weight",
    "topics_per_document",
    "words_per_topic",
)
PRESETS: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    "paper-mr": _PAPER | {"min_count": 1, "stop_words": None},
}


@dataclass(kw_only=True, eq=False, repr=False)
class TextGraphBuilder(GraphOptions, BaseEstimator):
    """Builds the Text GCN graph: TF-IDF edges from documents to words, PMI edges among words.

    A corpus's links columns become edges between documents, with a type for each direction. Its
    node columns become nodes, with a type for each column.

    Args:
        tokenizer: ``"unicode"``, ``"paper"``, ``"treebank"``, ``"whitespace"``, a function from
            a text to its tokens, or an object with a ``tokenize`` method. Token lists skip it.
        stop_words: ``"english"``, a list of words, or ``None``.
        stemmer: ``"porter"``, a language of NLTK's Snowball stemmer, a function, or an object
            with a ``stem`` method.
        min_count: Drop words seen less often. By default 5, lowered until 95% of tokens stay.
        max_df: Drop words found in more than this share of the documents.
        max_words: Keep only this many of the commonest words.
        window: The length of the sliding window, in tokens that are kept.
        counting: ``"windows"`` counts a window once per pair of words, as the paper defines.
            ``"pairs"`` counts every pair of positions in it, as the paper's code does.
        word_edges: Whether to join words to words at all.
        min_pmi: Keep only word-word edges that weigh more than this.
        top_k: Keep a word-word edge only if it is among the ``top_k`` strongest of either word.
        topics: The number of LDA topic nodes, or ``"auto"`` to choose it from the texts.
        topic_method: ``"batch"``, or ``"online"`` for the paper's slower fit by scikit-learn.
        topic_scaling: ``"probability"``, the default, gives the paper's P(topic | document) and
            P(word | topic). ``"degree"`` divides a tenth of each node's degree among its topic
            edges, in proportion to P(topic | node).
        topic_weight: A factor on all topic edges.
        topics_per_document: Keep only each document's likeliest topics.
        words_per_topic: Keep only each topic's likeliest words.
        relations: Further kinds of edges, as a dictionary of :class:`Relation` by name.
        features: A function from strings to vectors, such as an encoder. ``x`` then has the vectors
            of the texts and of the words, and zeros for other nodes, in place of node ids.
        link_weight: A factor on the edges of links columns and node columns. At 1, a column adds
            half of a mean document's TF-IDF weight to the documents that have such edges.
        seed: The seed of all random choices.

    Attributes:
        nodes_: The :class:`Nodes` of the last graph built.
        classes_: That graph's labels, in the order of their numbers in ``data.y``.
        idf_: The inverse document frequency of each word.
        topic_model_: The fitted :class:`TopicModel`, or ``None`` without topics.

    Example:
        >>> builder = TextGraphBuilder()
        >>> data = builder.build(["red apple", "fast red car"], ["fruit", "vehicle"])
        >>> builder.nodes_, data.y.tolist()
        (Nodes(2 documents, 4 words, 0 topics), [0, 1, -1, -1, -1, -1])
    """

    counting: str = "windows"
    topic_method: str = "batch"
    topic_scaling: str | None = None
    topic_weight: float = 1.0
    topics_per_document: int | None = None
    words_per_topic: int | None = None
    relations: Mapping[str, Relation] | None = None
    features: Vectors | None = None
    link_weight: float = 1.0

    _link_edges = cast("LinkEdges | None", None)
    _WORD_EDGE_OPTIONS = ("window", "min_pmi", "top_k", "counting")

    @classmethod
    def from_preset(cls, preset: str | None, **options: Any) -> Self:
        """Return a builder with the settings of ``"paper"`` or ``"paper-mr"``, and ``options``."""
        check_choice("preset", preset, [*PRESETS, None])
        return cls(**(PRESETS[preset] if preset else {}) | options)

    def build(
        self,
        texts: Corpus | Iterable[Document],
        labels: Iterable[Hashable] | None = None,
        splits: Iterable[str | None] | None = None,
        *,
        val_size: float = 0.1,
        test_size: float = 0.0,
        task: str | None = None,
        edge_index: Any = None,
    ) -> Data:
        """Return the graph of a :class:`~tg_textgraph.text.Corpus`, or of texts and labels.

        Document ``i`` is node ``i``. Documents without a label are in no mask.

        Args:
            val_size: The share of training rows drawn for validation, if no row is marked so.
            test_size: The share of labelled rows drawn for testing, if no row is marked so.
            task: ``"regression"`` keeps the labels as floats in ``y``, and ``"classification"``
                numbers them. By default, floats with fractions are for regression.
            edge_index: Links between documents by position, as a ``Corpus`` takes them.
        """
        self.check_options()
        self.check_effects()
        corpus, targets = corpus_and_targets(
            texts, labels, splits, task=task, val_size=val_size, test_size=test_size, seed=self.seed
        )
        add_edge_index(corpus, edge_index)
        links = own_links(corpus)
        data = self.build_edges(corpus)
        self.classes_ = targets.classes
        warn_of_wordless(int(wordless_documents(data).sum()), len(corpus))
        return targets.attach(self.extend(data, corpus, links))

    def build_edges(self, corpus: Corpus) -> Data:
        """Return the graph of :meth:`build` without labels, masks, links, relations or features."""
        self.conventions_ = Conventions()  # A loaded state may have had others.
        counted = Counts(self.tokenize(corpus), self)
        words, _, document_frequency, documents = counted.vocabulary()
        counted.check_fits(words)
        counts = counted.tokens.restrict(words).counts()
        self.salt_ = None
        self._link_edges = None
        self.idf_ = np.log(documents / document_frequency)
        self.topic_model_ = None
        if self.topics:
            self.topic_model_ = TopicModel.fit(
                counts, words, self.topics, self.seed, self.topic_method
            )
        blocks = self._document_blocks(counts)
        if self.word_edges:
            blocks[WORD, WORD] = counted.pmi(words, self.counting)
        if self.topic_model_:
            degree = sum(block.sum(axis=0) for (_, to), block in blocks.items() if to == WORD)
            blocks[WORD, TOPIC] = self._topic_edges(self.topic_model_).of_words(np.asarray(degree))

        self.nodes_ = Nodes(corpus.ids, words, len(self.topic_model_ or ()))
        #: The documents' texts, which are kept only if a relation compares new ones with them.
        self._texts: list[str] = []
        return assemble(blocks, self.nodes_.sizes)

    def extend(self, data: Data, corpus: Corpus, links: Links) -> Data:
        """Return the graph of :meth:`build_edges` with links, relations and features, in place."""
        texts = plain_texts(corpus.texts) if self.relations or self.features else []
        names = self._names(texts)
        blocks = self._add_links(data, links)
        for name, relation in (self.relations or {}).items():
            source = relation.source
            target = relation.target
            matrix = relation.matrix(name, names[source], names[target])
            if source == target:
                matrix = sparse.triu(matrix.maximum(matrix.T), 1)
                matrix = (matrix + matrix.T).tocoo()
            source_start = self.nodes_.slice(source).start
            target_start = self.nodes_.slice(target).start
            blocks[source, name, target] = matrix, source_start, target_start
            blocks[target, name, source] = matrix.T, target_start, source_start
        if blocks:
            add_edges(data, blocks)
        if self.features:
            x = torch.cat([self._vectors(names[kind]) for kind in ("document", "word")])
            data.x = torch.nn.functional.pad(x, (0, 0, 0, len(self.nodes_) - len(x)))
        compared = (r.source == r.target == "document" for r in self._functions().values())
        self._texts = texts if any(compared) else []
        return data

    def _add_links(self, data: Data, links: Links) -> dict[EdgeType, Any]:
        """Add the nodes of the node columns in place, and return all the columns' edges."""
        if not links:
            if self.link_weight != 1:
                raise without_effect("link_weight", "without links or node columns")
            return {}
        documents = self.nodes_.documents
        degree = float(data.edge_weight[data.edge_index[0] < len(documents)].sum()) / len(documents)
        edges = LinkEdges.fit(links, self.link_weight * (degree or 1))
        names = [*edges.relations, *(self.relations or ())]
        if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
            raise InputError(f"Two kinds of edge would be called {listing(repeated)}. Rename one.")
        self._link_edges = edges
        self.nodes_ = Nodes(documents, self.nodes_.words, self.nodes_.topics, edges.names)
        add_nodes(data, {kind: len(own) for kind, own in edges.names.items()})
        return edges.blocks(self.nodes_)

    @property
    def link_graph(self) -> LinkGraph | None:
        """The links and names of the last graph's documents, if they had any."""
        return None if self._link_edges is None else self._link_edges.graph

    def attach(self, data: Data, texts: Corpus | Iterable[Document]) -> Data:
        """Return a copy of the last graph built, with new documents as its last nodes.

        The new documents only receive edges, so they change neither the other nodes' outputs nor
        each other's. If all documents share one id in ``x``, the new ones get that id. Otherwise
        each gets the id of its strongest word. If ``x`` is dense, each gets its ``features``, or
        else the weighted mean of its words' rows.

        The documents of a ``Corpus`` also get edges from their names, from the graph's documents
        that they link to, and from those that link to their ids.
        """
        corpus = as_corpus(texts)
        edges = self.document_edges(corpus)
        self._check_weights(data)
        warn_of_wordless(int((edges.sum(axis=1) == 0).sum()), len(corpus))
        links = links_for(self.link_graph, corpus)
        if self.link_graph is not None and links is not None:
            warn_of_unknown(self.link_graph.join(links).unknown)
        return self.attach_edges(data, edges, corpus.texts, links)

    def _check_weights(self, data: Data) -> None:
        """Raise an error if the graph's TF-IDF weights were rescaled, as new edges are not."""
        words = self.nodes_.slice("word")
        sources, targets = data.edge_index.cpu().numpy()
        chosen = (sources < words.start) & (words.start <= targets) & (targets < words.stop)
        relations = (self.relations or {}).values()
        has_others = any({r.source, r.target} == {"document", "word"} for r in relations)
        if has_others or int((data.node_type == WORD).sum()) != len(self.idf_):
            return
        weights = data.edge_weight.detach().double().cpu().numpy()[chosen]
        idf = self.idf_[targets[chosen] - words.start]
        counts = np.maximum(np.round(weights / np.where(idf > 0, idf, 1)), 1)
        # The tolerance allows for half precision.
        if not np.allclose(weights, counts * idf, rtol=0.01, atol=1e-6):
            raise InputError(
                "This graph's weights are not the ones that the builder gave it, so those of new "
                "documents would not match. Attach first, and transform the larger graph."
            )

    def attach_edges(
        self,
        data: Data,
        edges: sparse.coo_array,
        texts: list[Document],
        links: Links | None = None,
        originals: np.ndarray | None = None,
    ) -> Data:
        """Return the result of :meth:`attach`, given the texts' :meth:`document_edges`.

        ``originals`` has the node of each text that is a copy of one in the graph, and else -1. A
        copy gets its original's relations and links, and so is never joined to that original.
        """
        words = self.nodes_.slice("word")
        topics = self.nodes_.slice("topic")
        if int((data.node_type == WORD).sum()) != words.stop - words.start:
            raise InputError("This graph is not the one that the builder built last.")
        by_source = edges.T.tocsr()
        blocks: dict[EdgeType, tuple[sparse.coo_array, int]] = {}
        for kind, nodes in {"word": words, "topic": topics}.items():
            rows = by_source[nodes.start - words.start : nodes.stop - words.start]
            blocks[kind, BUILT_IN, "document"] = rows.tocoo(), nodes.start
        originals = np.full(len(texts), -1) if originals is None else originals
        new = np.flatnonzero(originals < 0)
        for edge, (matrix, start) in self._further_blocks(texts, links, new).items():
            entries = matrix.data, (matrix.row, new[matrix.col])
            blocks[edge] = sparse.coo_array(entries, (matrix.shape[0], len(texts))), start
        x = self._vectors(plain_texts(texts)) if self.features else None
        larger = with_documents(data, blocks, x)
        copies = torch.from_numpy(np.flatnonzero(originals >= 0))
        if len(copies) and (self.relations or self._link_edges):
            share_edges(larger, torch.from_numpy(originals)[copies], data.num_nodes + copies)
        return larger

    def _further_blocks(
        self, texts: list[Document], links: Links | None, rows: np.ndarray
    ) -> dict[EdgeType, tuple[sparse.coo_array, int]]:
        """Return the edges that links, names and relations give these rows of the new documents."""
        blocks: dict[EdgeType, tuple[sparse.coo_array, int]] = {}
        if not len(rows):
            return blocks
        if self._link_edges is not None and links is not None:
            joins = self._link_edges.graph.join(links.select(rows))
            blocks |= self._link_edges.blocks_to(joins, self.nodes_)
        names = self._names(self._texts)
        both_ways = self.conventions_.relations_both_ways
        for name, relation in self._functions().items():
            if "document" in (relation.source, relation.target):
                other = relation.source if relation.target == "document" else relation.target
                new = plain_texts(texts[row] for row in rows)
                matrix = relation.edges_to(name, names[other], new, both_ways)
                blocks[other, name, "document"] = matrix, self.nodes_.slice(other).start
        return blocks

    def token_ids(self, texts: Corpus | Iterable[Document]) -> list[Tensor]:
        """Return, for each text, the nodes of its words in order. Unknown words are left out."""
        self._check_built()
        tokens = self.known_tokens(texts)
        nodes = torch.from_numpy(tokens.ids).long() + self.nodes_.slice("word").start
        return list(nodes.split(np.diff(tokens.offsets).tolist()))

    def connect(self, texts: Corpus | Iterable[Document]) -> tuple[Tensor, Tensor]:
        """Return the edges that new documents get from the last graph's words and topics.

        The result is a bipartite ``(edge_index, edge_weight)``. Its sources are nodes of that
        graph, and its targets are positions in ``texts``. Nothing is refitted, and unknown words
        are ignored.
        """
        edges = self.document_edges(texts)
        warn_of_wordless(int((edges.sum(axis=1) == 0).sum()), edges.shape[0])
        edge_index = np.stack([edges.col + len(self.nodes_.documents), edges.row])
        return torch.from_numpy(edge_index).long(), torch.from_numpy(edges.data)

    def save(self, path: StrPath) -> None:
        """Save the options and what ``build`` learned. The file holds no code and no graph."""
        classes = [json_option("classes", label) for label in self.classes_]
        if not all(type(label) in (str, int, float, bool) for label in classes):
            raise InputError("Only text and numbers can be saved as labels.")
        head = {"format": BUILDER, "format_version": current_version(BUILDER), "classes": classes}
        content = io.BytesIO()  # torch's own writer would not report a full disk clearly.
        torch.save(head | self.state_dict(), content)
        with atomic_path(path) as scratch:
            scratch.write_bytes(content.getbuffer())

    @classmethod
    def load(cls, path: StrPath, **code: Any) -> Self:
        """Return the builder that :meth:`save` wrote.

        If it had your own ``tokenizer``, ``stemmer``, ``relations`` or ``features``, pass them
        again.
        """
        with Path(path).expanduser().open("rb") as file:
            try:
                state = torch.load(file, weights_only=True)
                if state["format"] != BUILDER:
                    raise InputError(f"{path} is a {state['format']}, not a saved builder.")
                state = migrate(BUILDER, state, path)
                options = state["options"]
            except (
                pickle.PickleError,
                RuntimeError,
                EOFError,
                OSError,
                LookupError,
                TypeError,
            ) as error:
                if is_out_of_memory(error):
                    raise
                raise InputError(f"{path} is damaged, or is not a saved builder.") from error
        if missing := [name for name in options if options[name] == OWN and name not in code]:
            raise InputError(
                f"This builder had your own {missing[0]}, and its file holds no code. Pass that "
                f"again: TextGraphBuilder.load(path, {missing[0]}=...)."
            )
        self = cls(**options | code)
        self.load_state_dict(state)
        self.classes_ = state["classes"]
        return self

    def state_dict(self) -> dict[str, Any]:
        """Return what ``build`` learned from the texts, using only tensors and plain values."""
        self._check_built()
        return {
            "conventions": asdict(self.conventions_),
            "options": self.stored_options(),
            "texts": self._texts,
            "documents": self.nodes_.documents,
            "words": self.nodes_.words,
            "salt": self.salt_,
            "idf": torch.from_numpy(self.idf_),
            "topics": self.topic_model_ and torch.from_numpy(self.topic_model_.pseudo_counts),
            **self._link_state(private=False),
        }

    def private_state_dict(self) -> dict[str, Any]:
        """Return the ``state_dict`` with hashes in place of words that occur in only one text.

        No word is hashed if a relation compares new documents with the words, because that needs
        their spellings. A node column's names that only one document has are always hashed.
        """
        state = self.state_dict() | self._link_state(private=True)
        ends = [{relation.source, relation.target} for relation in self._functions().values()]
        if {"document", "word"} in ends:
            return state
        # An older saved model may not list its documents. Its rarest words are then hashed.
        documents = len(self.nodes_.documents) or np.exp(self.idf_.max())
        document_frequency = np.rint(documents / np.exp(self.idf_))
        return state | self.stored_words(self.nodes_.words, document_frequency)

    def _link_state(self, private: bool) -> dict[str, Any]:
        return {} if self._link_edges is None else {"links": self._link_edges.state_dict(private)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a ``state_dict`` into a builder that has the same options."""
        options = state.get("options", {})
        self.check_stored_options(options, [name for name in options if name != "seed"])
        self.conventions_ = Conventions(**state["conventions"])
        self._texts = state.get("texts", [])
        self.salt_ = state.get("salt")
        topics = state["topics"]
        words = state["words"]
        self.topic_model_ = None if topics is None else TopicModel(np.asarray(topics), words)
        self._link_edges = LinkEdges.from_state(state["links"]) if "links" in state else None
        named = self._link_edges.names if self._link_edges else {}
        self.nodes_ = Nodes(state["documents"], words, len(self.topic_model_ or ()), named)
        self.idf_ = np.asarray(state["idf"])

    def document_edges(self, texts: Texts) -> sparse.coo_array:
        """Return the edges of :meth:`connect` as a matrix, ``[documents, words and topics]``."""
        self._check_built()
        counts = self.known_tokens(texts).counts()
        return sparse.hstack(list(self._document_blocks(counts).values()), format="csr").tocoo()

    def known_tokens(self, texts: Texts) -> Tokens:
        """Return the texts' tokens, numbered as the word nodes are, without unknown words."""
        tokens = self.tokenize(texts)
        return tokens.restrict(spell_out(self.nodes_.words, tokens.words, self.salt_))

    def _names(self, texts: list[str]) -> dict[str, list[str]]:
        return dict(zip(NODE_TYPES, (texts, self.nodes_.words, self.nodes_.topics), strict=True))

    def _functions(self) -> dict[str, Relation]:
        return {name: r for name, r in (self.relations or {}).items() if callable(r.weights)}

    def _vectors(self, strings: list[str]) -> Tensor:
        assert self.features is not None
        vectors = torch.as_tensor(self.features(strings)).float()
        if vectors.dim() != 2 or len(vectors) != len(strings):
            raise InputError(
                f"features gave the shape {list(vectors.shape)} for {len(strings)} strings."
            )
        return vectors

    def _topic_edges(self, model: TopicModel) -> TopicEdges:
        return TopicEdges(
            model=model,
            scaling=self.topic_scaling or self.conventions_.topic_scaling,
            weight=self.topic_weight,
            topics_per_document=self.topics_per_document,
            words_per_topic=self.words_per_topic,
        )

    def _document_blocks(self, counts: sparse.csr_array) -> dict[tuple[int, int], sparse.csr_array]:
        # A word that every document holds keeps its edges, at weight 0, as in the paper's graph.
        weights = (counts.data * self.idf_[counts.indices]).astype(np.float32)
        tf_idf = sparse.csr_array((weights, counts.indices, counts.indptr), shape=counts.shape)
        blocks = {(DOCUMENT, WORD): tf_idf}
        if self.topic_model_:
            edges = self._topic_edges(self.topic_model_)
            blocks[DOCUMENT, TOPIC] = edges.of_documents(counts, tf_idf.sum(axis=1))
        return blocks

    def _check_built(self) -> None:
        if not hasattr(self, "nodes_"):
            raise InputError("The builder has seen no corpus yet. Call build() first.")

    def _idle_options(self) -> dict[str, str]:
        idle = super()._idle_options()
        if not self.topics:
            idle |= dict.fromkeys(_TOPIC_OPTIONS, "without topics")
        return idle

    def _usual_values(self, name: str) -> list[Any]:
        """Return the values that do not count as setting an option: its default and preset."""
        default = getattr(type(self), name)
        return [default, _PAPER.get(name, default)]

    def check_options(self) -> None:
        super().check_options()
        self._check_limits("topics_per_document", "words_per_topic")
        check_choice("counting", self.counting, COUNTINGS)
        check_choice("topic_method", self.topic_method, METHODS)
        check_choice("topic_scaling", self.topic_scaling, [*SCALINGS, None])
        check_positive("topic_weight", self.topic_weight)
        check_positive("link_weight", self.link_weight)
        relations = self.relations or {}
        if not isinstance(relations, Mapping) or not all(
            isinstance(name, str) and name != BUILT_IN and isinstance(relation, Relation)
            for name, relation in relations.items()
        ):
            raise InputError('relations must be a dict of Relation by name, and none may be "to".')
        if not (self.features is None or callable(self.features)):
            raise InputError(
                "features must be a function from strings to vectors. For a model's name or a "
                "file of word vectors, pass tg_textgraph.encoders.load_encoder(name)."
            )
