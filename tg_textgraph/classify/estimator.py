"""The scikit-learn estimator."""

import tempfile
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tg_textgraph._errors import InputError, check_choice, check_integer, check_seed, check_share
from tg_textgraph._files import StrPath
from tg_textgraph.classify import parameters
from tg_textgraph.classify.bundle import read_bundle, write_bundle
from tg_textgraph.classify.encoding import DocumentEncoder, load_encoder
from tg_textgraph.classify.explanation import Embeddings, Explanation, topic_names
from tg_textgraph.classify.fitted import Examples, Features, Fitted
from tg_textgraph.classify.gcn_learner import GCNLearner
from tg_textgraph.classify.labels import (
    LISTS,
    SINGLE,
    Labels,
    check_sample_weight,
    read_indicators,
    read_labels,
    row_weights,
    training_rows,
)
from tg_textgraph.classify.learner import Learner, Lesson, Outcome, check_options
from tg_textgraph.classify.mini_batch import STREAM_GRAPH, StreamOptions
from tg_textgraph.classify.shard import Shard
from tg_textgraph.classify.skip_learner import SkipLearner
from tg_textgraph.classify.training import History
from tg_textgraph.graph.builder import warn_of_wordless
from tg_textgraph.graph.nodes import NODE_TYPES
from tg_textgraph.graph.targets import Targets
from tg_textgraph.ops import team
from tg_textgraph.ops.device import choose_device
from tg_textgraph.text.corpus import Corpus, Document, as_corpus

Texts = Corpus | Iterable[Document]

MODELS = ("skip-gcn", "text-gcn", "gated-gcn")


@dataclass(eq=False, repr=False)
class TextGraphClassifier(ClassifierMixin, BaseEstimator):
    """Learns a graph from raw texts, and labels new texts by attaching them to it.

    Args:
        model: ``"skip-gcn"``, or the papers' ``"text-gcn"`` or ``"gated-gcn"``. By default the
            first, and under a preset the second.
        preset: ``"paper"`` or ``"paper-mr"``: the papers' preprocessing and schedule.
        topics: The number of LDA topic nodes, or ``"auto"``.
        encoder: A Hugging Face encoder's name or folder. Its frozen vectors become the features
            of the document nodes.
        transductive: Let the texts of a corpus's test rows into the graph, and label every
            document given to ``fit`` from its place there. By default, only under a preset.
        class_weight: ``"balanced"``, or a weight by label.
        hierarchy: Each label's parent. A prediction may then stop at an inner label, or at the
            root, where it is ``None``. Score it with :meth:`score`, not scikit-learn's scorers.
        val_size: The share of labelled rows held out at a time, if none is marked ``"val"``.
            By default 0.2 for ``"skip-gcn"``, and 0.1 for the others.
        graph_options: Arguments of :class:`~tg_textgraph.graph.WordGraph`, or for the papers'
            models of :class:`~tg_textgraph.graph.TextGraphBuilder`; ``tokenizer``, for one.
        model_options: ``self_training``, and values to use untuned for ``cost``,
            ``graph_variance`` and ``encoder_variance``. For the papers' models,
            ``hidden_channels``, ``num_layers``, ``dropout``, ``gate``, ``gate_first``, and the
            fields of :class:`~tg_textgraph.classify.Schedule`.
        encoder_options: ``max_length`` (128 tokens), and ``cache``: a folder, or ``False``.
        seed: Decides everything random.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        progress: Whether to show progress on standard error.

    Attributes:
        classes_: The labels, in the order of ``predict_proba``'s columns.
        history_: The learning curves.
        summary_: The model's name, counts of the graph and of the rows, the settings that
            validation chose, each topic's words, the device, and the seconds taken.
        label_distributions_: If transductive, the probabilities for the documents of ``fit``.
        transduction_: If transductive, their predicted labels.
    """

    model: str | None = None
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

    def fit(
        self, X: Texts, y: Any = None, *, unlabelled: Texts | None = None, sample_weight: Any = None
    ) -> Self:
        """Learn from texts, or from a :class:`~tg_textgraph.text.Corpus` and its splits.

        Args:
            X: One string, or one list of tokens, per document.
            y: One label per document, or ``None`` where it has none. For several labels, a list
                or a set per document, or a matrix of zeros and ones.
            unlabelled: More texts to learn from. They come after those of ``X``.
            sample_weight: One number per document of ``X``. At 0, its label is not used.
        """
        started = time.perf_counter()
        learner, transductive = self._learner(), self._is_transductive()
        corpus, labels = read_labels(X, y, self.hierarchy)
        corpus, weights = training_rows(corpus, unlabelled, sample_weight, transductive)
        # A hierarchy's inner labels need no rows of their own.
        targets = Targets.from_corpus(corpus, 0, 0, self.seed, labels.classes, not labels.parents)
        weights = row_weights(targets, self.class_weight, weights)
        features, vectors = Features.fit(self._encoder(), corpus.texts)
        outcome = learner.fit(Lesson(corpus.texts, vectors, targets, weights))

        reading = features.heard(corpus.texts, outcome.reading)
        warn_of_wordless(int((~reading.usable).sum()), len(corpus))
        labels, rows = replace(labels, classes=targets.classes), np.arange(len(corpus))
        examples = Examples.of(corpus.ids, targets, rows, reading)
        priors, labelled = labels.priors(targets, rows), targets.splits != ""
        fitted = Fitted(learner, features, outcome.calibration, labels, priors, examples)
        self._adopt(fitted, outcome.history, self._summary(learner, outcome, labelled, started))
        if transductive:
            self.label_distributions_ = fitted.probabilities(reading)
            self.transduction_ = labels.predictions(self.label_distributions_)
        return self

    def fit_stream(self, corpora: Iterable[Corpus], **options: Any) -> Self:
        """Train the default model in mini-batches, on more documents than memory holds.

        Under ``torch.distributed``, every process makes this call with the same corpora. The group
        needs a backend for the CPU: ``"gloo"``, or on GPUs ``"cpu:gloo,cuda:nccl"``.

        Args:
            corpora: Such as :func:`~tg_textgraph.text.stream_corpus` gives. They are read once.
            **options: ``batch_size`` (2,048 for each process); ``epochs`` (5, and fewer past
                125,000 rows); ``checkpoint``, a folder to resume from and to write to every
                ``checkpoint_seconds`` (60).
        """
        started = time.perf_counter()
        extras = ("preset", "topics", "encoder", "encoder_options", "transductive", "hierarchy")
        if self._model_name() != "skip-gcn" or any(getattr(self, name) for name in extras):
            raise InputError(f"A stream trains skip-gcn alone, with no {', '.join(extras)}.")
        learner = self._learner(STREAM_GRAPH)
        assert isinstance(learner, SkipLearner)
        team.check_backend()
        check_options("skip-gcn", options, StreamOptions)
        plan = StreamOptions(**options)
        with tempfile.TemporaryFile() as scratch:
            shard = Shard.read(corpora, learner.tokenize, scratch)
            weights = row_weights(shard.labels, self.class_weight, 1, np.bincount(shard.codes))
            outcome = learner.fit_shard(shard, weights, plan)

        labels = Labels(shard.labels.classes, LISTS if shard.labels.multi_label else SINGLE)
        named = shard.codes[shard.rows[: len(shard.ids)]]
        examples = Examples.of(shard.ids, shard.labels, named, outcome.reading)
        priors = labels.priors(shard.labels, shard.codes)
        labelled = (shard.labels.splits != "")[shard.codes]
        fitted = Fitted(
            learner, Features(None, np.zeros(0)), outcome.calibration, labels, priors, examples
        )
        self._adopt(fitted, outcome.history, self._summary(learner, outcome, labelled, started))
        return self

    def predict(self, X: Texts) -> Any:
        """A label per document; for several labels, lists or a matrix, as ``fit`` was given."""
        return self._fitted.labels.predictions(self.predict_proba(X))

    def predict_proba(self, X: Texts) -> np.ndarray:
        """``[documents, classes]``. A document with no usable word gets the classes' shares."""
        reading = self._fitted.read(as_corpus(X).texts)
        warn_of_wordless(int((~reading.usable).sum()), len(reading.usable))
        return self._fitted.probabilities(reading)

    def decide(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each row's label, or list of labels, and the probability that it is right."""
        return self._fitted.labels.choose(probabilities)

    def predict_stream(self, corpora: Iterable[Corpus]) -> Iterator[tuple[str, Any, float]]:
        """``(id, label, confidence)`` for each document, holding one corpus at a time."""
        wordless = documents = 0
        for corpus in corpora:
            reading = self._fitted.read(corpus.texts)
            wordless, documents = wordless + int((~reading.usable).sum()), documents + len(corpus)
            labels, confidences = self.decide(self._fitted.probabilities(reading))
            yield from zip(corpus.ids, labels, confidences.tolist(), strict=True)
        warn_of_wordless(wordless, documents)

    def score(self, X: Texts, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled documents whose label, or whole set of labels, is right."""
        corpus = as_corpus(X, read_indicators(y, self._fitted.labels.classes)[0])
        weights = check_sample_weight(sample_weight, len(corpus))
        weights = weights * [label is not None for label in corpus.labels]
        if not weights.any():
            raise InputError("No document has a label to score.")
        predicted = Corpus(corpus.texts, [row[1] for row in self.predict_stream([corpus])]).labels
        right = [mine == true for mine, true in zip(predicted, corpus.labels, strict=True)]
        return float(np.average(right, weights=weights))

    def explain(self, text: Document, label: Any = None, neighbours: int = 5) -> Explanation:
        """What speaks for and against one document's likeliest label, or another."""
        check_choice("label", label, [*self._fitted.labels.classes, None])
        check_integer("neighbours", neighbours, 0)
        return self._fitted.explain(Corpus([text]).texts[0], label, neighbours)

    def top_words(self, count: int = 10) -> dict[Hashable, list[str]]:
        """By label, the words that speak for it most."""
        check_integer("count", count, 1)
        words, reading = self._fitted.learner.read_words()
        return {
            label: [words[i] for i in np.argsort(-scores, kind="stable")[:count] if scores[i] > 0]
            for label, scores in zip(self._fitted.labels.classes, reading.scores.T, strict=True)
        }

    def embed(self, X: Texts) -> np.ndarray:
        """One vector per document, in the space of :meth:`embeddings`."""
        return self._fitted.read(as_corpus(X).texts).embeddings

    def embeddings(self, kind: str) -> Embeddings:
        """The names and vectors of each labelled ``"document"``, ``"word"`` or ``"topic"``."""
        check_choice("kind", kind, NODE_TYPES)
        learner, examples = self._fitted.learner, self._fitted.examples
        if kind == "document":
            return Embeddings(list(examples.ids), examples.embeddings.copy())
        if kind == "topic":
            return Embeddings(topic_names(learner), learner.embed_topics())
        words, reading = learner.read_words()
        return Embeddings(list(words), reading.embeddings)

    def save(self, folder: StrPath) -> None:
        """Write a bundle of JSON and safetensors. It holds words and ids, but no text or code."""
        parameters.check_labels(self._fitted.labels.classes)
        described = {"summary": self.summary_, "history": asdict(self.history_)}
        stored = {"parameters": self._fit_parameters}
        write_bundle(folder, stored | described | self._fitted.state_dict())

    @classmethod
    def load(cls, folder: StrPath, *, device: Any = "auto", **replacements: Any) -> Self:
        """Open a saved classifier. No code in the folder is run.

        Args:
            replacements: Your own ``tokenizer`` or ``stemmer``, which a bundle cannot hold; the
                ``encoder``'s new place; or its ``cache``.
        """
        state = read_bundle(folder)
        try:
            self = cls(**parameters.from_json(state["parameters"], replacements), device=device)
            encoder = self._encoder()
            if (encoder and encoder.fingerprint) != state["encoder"]["fingerprint"]:
                raise InputError(
                    f"The encoder {self.encoder} is not the one that {folder} was trained with."
                )
            fitted = Fitted.from_state(state, self._learner(), encoder)
            self._adopt(fitted, History(**state["history"]), state["summary"])
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise InputError(f"The model.json in {folder} is damaged: {error!r}.") from error
        return self

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A name such as ``graph_options__window`` sets one of the options."""
        nested = {name: params.pop(name) for name in list(params) if "_options__" in name}
        super().set_params(**params)
        for name, value in nested.items():
            group, _, option = name.partition("__")
            super().set_params(**{group: {**(getattr(self, group, None) or {}), option: value}})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _fitted(self) -> Fitted:
        check_is_fitted(self, "classes_")
        return self._state

    def _adopt(self, fitted: Fitted, history: History, summary: dict[str, Any]) -> None:
        self._state, self._fit_parameters = fitted, parameters.to_json(self.get_params())
        self.classes_, self.history_, self.summary_ = fitted.labels.array(), history, summary
        for name in ("label_distributions_", "transduction_"):
            self.__dict__.pop(name, None)

    def _model_name(self) -> str:
        return self.model or ("text-gcn" if self.preset else "skip-gcn")

    def _is_transductive(self) -> bool:
        return bool(self.preset if self.transductive is None else self.transductive)

    def _learner(self, graph_defaults: Mapping[str, Any] | None = None) -> Learner:
        check_choice("model", self._model_name(), MODELS)
        check_seed(self.seed)
        check_share("val_size", self.val_size or 0)
        options = {**(graph_defaults or {}), **(self.graph_options or {})}, self.model_options or {}
        common = {name: getattr(self, name) for name in ("topics", "val_size", "seed", "progress")}
        common["device"] = choose_device(self.device)
        common["transductive"] = self._is_transductive()
        if self._model_name() != "skip-gcn":
            return GCNLearner(self._model_name(), *options, preset=self.preset, **common)
        if self.preset:
            raise InputError("A preset is for the papers' models: text-gcn and gated-gcn.")
        return SkipLearner(*options, **common)

    def _encoder(self) -> DocumentEncoder | None:
        device = choose_device(self.device)
        return load_encoder(self.encoder, self.encoder_options, device, self.progress)

    def _summary(
        self, learner: Learner, outcome: Outcome, labelled: np.ndarray, started: float
    ) -> dict[str, Any]:
        seconds, count = time.perf_counter() - started, int(labelled.sum())
        return {
            "model": self._model_name(),
            "graph": outcome.graph_counts,
            "rows": {
                "labelled": count,
                "validated": outcome.validation_rows,
                "unlabelled": len(labelled) - count,
            },
            "settings": outcome.settings,
            "topic_words": learner.topic_model.top_words() if learner.topic_model else [],
            "device": str(choose_device(self.device)),
            "seconds": {"build": outcome.build_seconds, "train": seconds - outcome.build_seconds},
        }
