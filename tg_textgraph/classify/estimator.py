"""The scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tg_textgraph._errors import InputError, check_choice, check_integer, warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph._history import History
from tg_textgraph._lazy import outside_inference_mode
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify import explanation, parameters, saving
from tg_textgraph.classify.explanation import Embeddings, Explanation
from tg_textgraph.classify.labels import read_indicators
from tg_textgraph.classify.links import without_links
from tg_textgraph.classify.model import Model, Prediction, predict_corpora, warn_of_training_rows
from tg_textgraph.classify.plan import Plan, make_plan
from tg_textgraph.classify.training import train_model
from tg_textgraph.classify.weights import check_sample_weight
from tg_textgraph.graph.links import warn_of_unknown
from tg_textgraph.graph.nodes import NODE_TYPES
from tg_textgraph.storage.bundle import read_bundle, write_bundle
from tg_textgraph.storage.damage import reporting_damage
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, select_columns
from tg_textgraph.text.label_forms import LabelReader, each_label, spelled_as

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

Texts = Corpus | Iterable[Document]


@dataclass(eq=False, repr=False)
class TextGraphClassifier(ClassifierMixin, BaseEstimator):
    """Learns a graph from raw texts, and labels new texts by attaching them to it.

    The default model is linear, of the NBSVM and SGC family. It reads word, phrase and character
    n-gram nodes, and a low-rank form of the PMI graph of words.

    Args:
        model: ``"skip-gcn"``, the default; ``"text-gcn"``, the default under a preset;
            ``"gated-gcn"``; or a baseline: ``"sgc"``, ``"ssgc"``, ``"wide-mlp"``, ``"texting"`` or
            ``"bert-gcn"``. Or your own factory, ``make(num_nodes, num_classes)``, which returns a
            module that takes ``(x, edge_index, edge_weight)``, with node ids in ``x``.
        preset: ``"paper"`` or ``"paper-mr"``: the papers' preprocessing and schedule.
        topics: The number of LDA topic nodes, or ``"auto"``.
        encoder: A Hugging Face encoder's name or folder, or a text file of word vectors. Its
            vectors become the features of the documents, or in ``"texting"`` of the words.
        fine_tune: Train the encoder too. By default, only in ``"bert-gcn"``.
        transductive: Let the texts of a corpus's test rows into the graph, and label every
            document given to ``fit`` from its place there. By default, only under a preset.
        class_weight: ``"balanced"``, or a weight by label.
        hierarchy: Each label's parent. A prediction may then stop at an inner label, or at the
            root, where it is ``None``. Score it with :meth:`score`, not scikit-learn's scorers.
        val_size: The share of labelled rows held out at a time, if none is marked ``"val"``.
            By default 0.2 for ``"skip-gcn"``, and 0.1 for the others.
        graph_options: Arguments of :class:`~tg_textgraph.graph.WordGraph`, or for the other
            models of :class:`~tg_textgraph.graph.TextGraphBuilder`; ``tokenizer``, for one.
        model_options: The switches ``self_training`` and ``propagation``, and values to use untuned
            for ``cost``, ``nb_weight``, ``graph_variance``, ``encoder_variance`` and
            ``softmax_weight``. For the other models,
            the keyword arguments of their modules or of your factory, such as ``hidden_channels``;
            the fields of :class:`~tg_textgraph.classify.Schedule`; and ``batch_size`` and
            ``num_neighbors``.
        encoder_options: ``max_length`` (128 tokens); ``cache``: a folder, or ``False``;
            ``pooling`` and ``prefix``, in place of the model's own; ``bfloat16``;
            ``excerpts=False``, to read only the opening of a long document;
            ``fine_tune_epochs`` (3) and ``fine_tune_rate`` (5e-5).
        seed: Decides everything random.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        progress: Whether to show progress on standard error.

    Attributes:
        classes_: The labels, in the order of ``predict_proba``'s columns.
        history_: The learning curves. ``summary_["history_of"]`` says of which fit: the
            ``"final fit"`` or, where the default model was tuned, the ``"first tuning fold"``.
        summary_: The model's name, counts of the graph and of the rows, the settings that
            validation chose, each topic's words, the device, and the seconds taken.
        text_columns_: The columns that it was trained on, and reads when it is given a table.
        label_distributions_: If transductive, the probabilities for the documents of ``fit``.
        transduction_: If transductive, their predicted labels.

    Example:
        >>> texts = ["red apple", "green apple", "fast car", "old car"]
        >>> classifier = TextGraphClassifier().fit(texts, ["fruit", "fruit", "vehicle", "vehicle"])
        >>> classifier.predict(["an apple a day"]).tolist()
        ['fruit']
    """

    model: str | Callable[..., torch.nn.Module] | None = None
    _: KW_ONLY
    preset: str | None = None
    topics: int | str = 0
    encoder: StrPath | None = None
    transductive: bool | None = None
    class_weight: str | Mapping[Hashable, float] | None = None
    hierarchy: Mapping[Any, Any] | None = None
    val_size: float | None = None
    graph_options: Mapping[str, Any] | None = None
    model_options: Mapping[str, Any] | None = None
    encoder_options: Mapping[str, Any] | None = None
    seed: int = 0
    device: Any = "auto"
    progress: bool = False
    fine_tune: bool | None = None

    def fit(
        self,
        X: Texts,
        y: Any = None,
        *,
        unlabelled: Texts | None = None,
        sample_weight: Any = None,
        out_of_scope: Texts | None = None,
    ) -> Self:
        """Learn from texts, or from a :class:`~tg_textgraph.text.Corpus` and its splits.

        Args:
            X: One string, or one list of tokens, per document; or a DataFrame of text columns.
            y: One label per document, or ``None`` where it has none. For several labels, a list
                or a set per document, or a matrix of zeros and ones.
            unlabelled: More texts to learn from. They come after those of ``X``.
            sample_weight: One number per document of ``X``. At 0, its label is not used.
            out_of_scope: Texts of no class, by which to set the threshold for abstaining.
        """
        outside = None if out_of_scope is None else as_corpus(out_of_scope)
        with showing_progress(self.progress):
            model = train_model(self._plan(), X, y, unlabelled, sample_weight)
            if outside is not None:
                found = model.predict(outside.texts, links=model.links_of(outside))
                best = found.scores.max(axis=1)
                model = replace(model, abstention=model.abstention.with_examples(best))
        warn_of_wordless(model.provenance.wordless, model.provenance.documents)
        self.model_ = model
        return self

    @outside_inference_mode
    def fit_stream(
        self, corpora: Iterable[Corpus] | Callable[..., Iterable[Corpus]], **options: Any
    ) -> Self:
        """Train the default model in mini-batches, on more documents than memory holds.

        Under ``torch.distributed``, every process makes this call with the same corpora. The group
        needs a backend for the CPU: ``"gloo"``, or on GPUs ``"cpu:gloo,cuda:nccl"``.

        Args:
            corpora: Such as :func:`~tg_textgraph.text.stream_corpus` gives. They are read once.
                Or ``partial(stream_corpus, path)``, so that each process reads only its ``part``.
            **options: ``batch_size`` (2,048 for each process); ``epochs`` (5, and fewer past
                125,000 rows); ``checkpoint``, a folder to resume from and to write to every
                ``checkpoint_seconds`` (60).
        """
        from tg_textgraph.classify.default.training import train_streamed

        self.model_ = train_streamed(self._plan(), without_links(corpora), options)
        return self

    def predict(self, X: Texts, *, abstain: bool | float = False) -> Any:
        """Return a label for each document. Several labels are lists or a matrix, as in ``fit``.

        With ``abstain``, a text that is like no class, or whose label is too uncertain, gets
        ``None``, or in a matrix a row of zeros. Pass ``True``, or the precision that the remaining
        labels should reach.
        """
        prediction = self._predict(X, abstain)
        warn_of_wordless(prediction.wordless, len(prediction.labels))
        return self._model.labels.as_given(prediction.labels, abstained=abstain is not False)

    def predict_proba(self, X: Texts) -> np.ndarray:
        """Return the probability of each class for each document, as ``[documents, classes]``.

        A document with no usable word gets the classes' shares of the training rows.
        """
        prediction = self._predict(X)
        warn_of_wordless(prediction.wordless, len(prediction.labels))
        return prediction.probabilities

    def decide(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Return each row's label, or list of labels, and the probability that it is right."""
        return self._model.labels.choose(probabilities)

    def predict_stream(
        self, corpora: Iterable[Corpus], *, abstain: bool | float = False
    ) -> Iterator[tuple[str, Any, float]]:
        """Yield ``(id, label, confidence)`` for each document, holding one corpus at a time."""
        for corpus, found in predict_corpora(self._model, corpora, abstain):
            yield from zip(corpus.ids, found.labels, found.confidences.tolist(), strict=True)

    def score(self, X: Texts, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of labelled documents whose label, or whole set of labels, is right.

        Of a ``Corpus`` with labelled test rows, only those are scored. If most of the scored
        documents were trained on, a warning says so.
        """
        classes = self._model.labels.classes
        labels, _ = read_indicators(y, classes)
        corpus = as_corpus(self._corpus(X), labels, exact_labels=True)
        is_labelled = [label is not None for label in corpus.labels]
        weights = np.where(is_labelled, check_sample_weight(sample_weight, len(corpus)), 0)
        is_test = np.array([split == "test" for split in corpus.splits], bool)
        if weights[is_test].any():
            weights = np.where(is_test, weights, 0)
        if not weights.any():
            raise InputError("No document has a label to score.")
        corpus = corpus.select(np.flatnonzero(weights))
        weights = weights[weights > 0]
        if isinstance(X, Corpus):
            warn_of_training_rows(self._model, corpus)
        predicted = LabelReader(exact=True).read([row[1] for row in self.predict_stream([corpus])])
        pairs = zip(predicted, spelled_as(corpus.labels, classes), strict=True)
        right = [each_label(mine) == each_label(true) for mine, true in pairs]
        return float(np.average(right, weights=weights))

    @outside_inference_mode
    def explain(
        self, text: Document | Corpus, label: Any = None, neighbours: int = 5
    ) -> Explanation:
        """Return what raises and lowers one document's score for its likeliest label or another.

        For its links to count, give it as a corpus of one row, such as ``corpus.select([row])``.
        """
        check_choice("label", label, [*self._model.labels.classes, None])
        check_integer("neighbours", neighbours, 0)
        corpus = text if isinstance(text, Corpus) else Corpus([text])
        if len(corpus) != 1:
            raise InputError(f"explain takes one document, and this corpus has {len(corpus):,}.")
        links = self._model.links_of(corpus)
        return explanation.explain(self._model, corpus.texts[0], label, neighbours, links)

    def top_words(self, count: int = 10) -> dict[Hashable, list[str]]:
        """Return, by label, the words that raise its score most. Hashed words are left out."""
        check_integer("count", count, 1)
        return explanation.top_words(self._model, count)

    def embed(self, X: Texts) -> np.ndarray:
        """Return one vector for each document, in the space of :meth:`embeddings`."""
        return self._predict(X).embeddings

    def embeddings(self, kind: str) -> Embeddings:
        """Return the name and vector of each labelled ``"document"``, ``"word"`` or ``"topic"``."""
        check_choice("kind", kind, NODE_TYPES)
        return explanation.node_embeddings(self._model, kind)

    @property
    def module_(self) -> torch.nn.Module:
        """The trained module. On ``graph_``, row ``i`` of its output is document ``i``'s scores."""
        return self._model.module

    @property
    def graph_(self) -> Data:
        """The graph of the documents that were trained on. ``graph_.name`` names its nodes."""
        return self._model.graph

    def graph_of(self, X: Texts) -> Data:
        """Return a graph for ``module_`` in which these texts, attached as new ones, come first."""
        corpus = self._corpus(X)
        vectors = self._model.features.vectors(corpus.texts)
        return self._model.scorer.graph_of(corpus.texts, vectors, self._model.links_of(corpus))

    def save(self, folder: StrPath) -> None:
        """Write a bundle of JSON and safetensors. It holds words and ids, but no code.

        A word that only one training text has is stored as a hash. The texts are not stored,
        unless one of your relations compares new documents with them.
        """
        write_bundle(folder, saving.to_state(self._model))

    @classmethod
    @outside_inference_mode
    def load(cls, folder: StrPath, *, device: Any = "auto", **replacements: Any) -> Self:
        """Open a saved classifier. No code in the folder is run.

        Args:
            replacements: Your own ``model`` factory, ``tokenizer``, ``stemmer`` or ``relations``,
                which a bundle cannot hold; the ``encoder``'s new place; or its ``cache``.
        """
        with reporting_damage(folder):
            state = read_bundle(folder)
            has_encoder = bool(state["encoder"]["fingerprint"])
            stored = parameters.from_json(state["parameters"], has_encoder, replacements)
            self = cls(**stored, device=device)
            self.model_ = saving.from_state(state, self._plan(), "encoder" in replacements)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A name such as ``graph_options__window`` sets one option of a group."""
        nested = {name: params.pop(name) for name in list(params) if "_options__" in name}
        super().set_params(**params)
        for name, value in nested.items():
            group, _, option = name.partition("__")
            options = getattr(self, group, None) or {}
            super().set_params(**{group: {**options, option: value}})
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self._model.labels.array

    @property
    def history_(self) -> History:
        return self._model.provenance.history

    @property
    def summary_(self) -> dict[str, Any]:
        return self._model.provenance.summary

    @property
    def text_columns_(self) -> list[str]:
        return self._model.provenance.text_columns

    @property
    def label_distributions_(self) -> np.ndarray:
        return self._transduction().probabilities

    @property
    def transduction_(self) -> Any:
        return self._model.labels.as_given(self._transduction().labels, abstained=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _plan(self) -> Plan:
        return make_plan(self.get_params(deep=False))

    def _predict(self, X: Texts, abstain: bool | float = False) -> Prediction:
        corpus = self._corpus(X)
        links = self._model.links_of(corpus)
        warn_of_unknown(self._model.unknown_links(links))
        with showing_progress(self.progress):
            return self._model.predict(corpus.texts, abstain, links)

    def _corpus(self, X: Texts) -> Corpus:
        """Return the texts as a corpus. Of a table, the columns that were trained on are read."""
        if not isinstance(X, pd.DataFrame):
            return as_corpus(X)
        texts = select_columns(X, self.text_columns_)
        graph = self._model.scorer.link_graph
        if graph is None:
            return as_corpus(texts)
        return Corpus(
            texts,
            ids=X.get(self.summary_["id_column"] or "id"),
            links={name: X[name] for name in graph.sources if name in X},
            nodes={name: X[name] for name in graph.nodes if name in X},
        )

    def _transduction(self) -> Prediction:
        if self._model.transduction is None:
            raise AttributeError("Only a transductive fit labels the documents that it was given.")
        return self._model.transduction
