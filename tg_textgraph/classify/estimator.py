"""The scikit-learn estimator."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tg_textgraph._errors import (
    InputError,
    check_choice,
    check_integer,
    check_seed,
    check_share,
    option,
    warn_of_wordless,
)
from tg_textgraph._files import StrPath
from tg_textgraph._lazy import outside_inference_mode
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify import models
from tg_textgraph.classify.abstention import check_target
from tg_textgraph.classify.explanation import Embeddings, Explanation, topic_names
from tg_textgraph.classify.features import optional_encoder
from tg_textgraph.classify.fitted import Examples, Fitted, learn_abstention
from tg_textgraph.classify.history import History
from tg_textgraph.classify.labels import LISTS, SINGLE, Labels, read_indicators, read_labels
from tg_textgraph.classify.learner import (
    FineTuning,
    FitResult,
    Learner,
    LearnerOptions,
    Outputs,
    TrainingSet,
)
from tg_textgraph.classify.storage import parameters
from tg_textgraph.classify.storage.damage import reporting_damage
from tg_textgraph.classify.weights import check_sample_weight, row_weights, training_rows
from tg_textgraph.graph.nodes import NODE_TYPES
from tg_textgraph.graph.targets import Targets
from tg_textgraph.storage.bundle import read_bundle, write_bundle
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, select_columns, text_key
from tg_textgraph.text.hashed_words import is_hash
from tg_textgraph.text.label_forms import LabelReader, each_label, spelled_as

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

    from tg_textgraph.encoders.documents import Encoder

Texts = Corpus | Iterable[Document]
_FINE_TUNING = [field.name for field in fields(FineTuning)]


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
        model_options: ``self_training``, and values to use untuned for ``cost``, ``nb_weight``,
            ``graph_variance``, ``encoder_variance`` and ``softmax_weight``. For the other models,
            the keyword arguments of their modules or of your factory, such as ``hidden_channels``;
            the fields of :class:`~tg_textgraph.classify.Schedule`; and ``batch_size`` and
            ``num_neighbors``.
        encoder_options: ``max_length`` (128 tokens); ``cache``: a folder, or ``False``;
            ``pooling`` and ``prefix``, in place of the model's own; ``bfloat16``;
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
        text_columns_: The columns that it was trained on, which it reads of a table again.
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
        usable = self.learn(X, y, unlabelled, sample_weight)
        warn_of_wordless(int((~usable).sum()), len(usable))
        if outside is not None:
            found = self.outputs(outside).scores.max(axis=1)
            self._state: Fitted = replace(
                self.fitted, abstention=self.fitted.abstention.with_examples(found)
            )
        return self

    @outside_inference_mode
    def learn(self, X: Texts, y: Any, unlabelled: Texts | None, sample_weight: Any) -> np.ndarray:
        """The work of :meth:`fit`. In place of a warning, it returns which texts were usable."""
        started, learner = time.perf_counter(), self.new_learner()
        transductive = learner.options.transductive
        corpus, labels = read_labels(X, y, self.hierarchy)
        columns = corpus.text_columns
        if columns and isinstance(unlabelled, pd.DataFrame):
            unlabelled = select_columns(unlabelled, columns)
        corpus, weights = training_rows(corpus, unlabelled, sample_weight, transductive)
        # A hierarchy's inner labels need no rows of their own.
        targets = Targets.from_corpus(corpus, 0, 0, self.seed, labels.classes, not labels.parents)
        weights = row_weights(targets, self.class_weight, weights)
        with showing_progress(self.progress):
            vectors = learner.encode(self.new_encoder(), corpus.texts)
            result = learner.fit(TrainingSet(corpus.texts, corpus.ids, vectors, targets, weights))

        self.adopt_fit(learner, replace(labels, classes=targets.classes), result, started, columns)
        keys = [text_key(text) for text in corpus.texts]
        self._trained = {keys[i] for i in np.flatnonzero(targets.splits != "")}
        copies = np.flatnonzero(pd.Index(keys, dtype=object).duplicated())
        learner.graph.count_copies([corpus.texts[i] for i in copies])
        outputs = result.documents.outputs
        outputs = outputs._replace(usable=learner.features.usable(corpus.texts, outputs.usable))
        if transductive:
            self.label_distributions_ = self.fitted.probabilities(outputs)
            self.transduction_ = self.fitted.labels.predictions(self.label_distributions_)
        return outputs.usable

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
        from tg_textgraph.ops import processes

        extras = ("preset", "topics", "encoder", "encoder_options", "transductive", "hierarchy")
        if any(getattr(self, name) for name in extras):
            raise InputError(f"A stream trains skip-gcn alone, with no {', '.join(extras)}.")
        started, learner = time.perf_counter(), self.new_learner()
        with showing_progress(self.progress and processes.rank() == 0):
            result = learner.fit_stream(corpora, self.class_weight, **options)
        targets = result.documents.targets
        labels = Labels(targets.classes, LISTS if targets.multi_label else SINGLE)
        self.adopt_fit(learner, labels, result, started, result.text_columns)
        return self

    def predict(self, X: Texts, *, abstain: bool | float = False) -> Any:
        """A label per document; for several labels, lists or a matrix, as ``fit`` was given.

        With ``abstain``, a text that is like no class, or too uncertain, gets ``None``; in a
        matrix, a row of zeros. It is ``True``, or the precision that the others should reach.
        """
        check_target(abstain)
        outputs = self.outputs(X)
        warn_of_wordless(int((~outputs.usable).sum()), len(outputs.usable))
        return self.fitted.predictions(outputs, abstain)

    def predict_proba(self, X: Texts) -> np.ndarray:
        """``[documents, classes]``. A document with no usable word gets the classes' shares."""
        outputs = self.outputs(X)
        warn_of_wordless(int((~outputs.usable).sum()), len(outputs.usable))
        return self.fitted.probabilities(outputs)

    def decide(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each row's label, or list of labels, and the probability that it is right."""
        return self.fitted.choose(probabilities)

    def predict_stream(
        self, corpora: Iterable[Corpus], *, abstain: bool | float = False
    ) -> Iterator[tuple[str, Any, float]]:
        """``(id, label, confidence)`` for each document, holding one corpus at a time."""
        for part in self.fitted.stream(corpora, abstain):
            yield from zip(part.corpus.ids, part.labels, part.confidences.tolist(), strict=True)

    def score(self, X: Texts, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled documents whose label, or whole set of labels, is right.

        Of a ``Corpus`` with labelled test rows, only those are scored. If most of the scored
        documents were trained on, a warning says so.
        """
        classes = self.fitted.labels.classes
        corpus = as_corpus(self._texts(X), read_indicators(y, classes)[0], exact_labels=True)
        weights = check_sample_weight(sample_weight, len(corpus))
        weights = weights * [label is not None for label in corpus.labels]
        is_test = np.array([split == "test" for split in corpus.splits], bool)
        if weights[is_test].any():
            weights = np.where(is_test, weights, 0)
        if not weights.any():
            raise InputError("No document has a label to score.")
        corpus = corpus.select(np.flatnonzero(weights))
        weights = weights[weights > 0]
        if isinstance(X, Corpus):
            self.warn_of_training_rows(corpus)
        predicted = LabelReader(exact=True).read([row[1] for row in self.predict_stream([corpus])])
        pairs = zip(predicted, spelled_as(corpus.labels, classes), strict=True)
        right = [each_label(mine) == each_label(true) for mine, true in pairs]
        return float(np.average(right, weights=weights))

    @outside_inference_mode
    def explain(self, text: Document, label: Any = None, neighbours: int = 5) -> Explanation:
        """What raises and lowers the score of one document's likeliest label, or another."""
        check_choice("label", label, [*self.fitted.labels.classes, None])
        check_integer("neighbours", neighbours, 0)
        return self.fitted.explain(Corpus([text]).texts[0], label, neighbours)

    def top_words(self, count: int = 10) -> dict[Hashable, list[str]]:
        """By label, the words that raise its score most. Hashed words are left out."""
        check_integer("count", count, 1)
        words, outputs = self.fitted.learner.word_outputs()
        readable = np.array([not is_hash(word) for word in words], bool)
        found = {}
        for label, scores in zip(self.fitted.labels.classes, outputs.scores.T, strict=True):
            order = np.argsort(-scores, kind="stable")
            best = order[readable[order] & (scores[order] > 0)][:count]
            found[label] = [words[i] for i in best]
        return found

    def embed(self, X: Texts) -> np.ndarray:
        """One vector per document, in the space of :meth:`embeddings`."""
        return self.outputs(X).embeddings

    def embeddings(self, kind: str) -> Embeddings:
        """The names and vectors of each labelled ``"document"``, ``"word"`` or ``"topic"``."""
        check_choice("kind", kind, NODE_TYPES)
        learner, examples = self.fitted.learner, self.fitted.examples
        if kind == "document":
            return Embeddings(list(examples.ids), examples.embeddings.copy())
        if kind == "topic":
            return Embeddings(topic_names(learner), learner.topic_embeddings())
        words, outputs = learner.word_outputs()
        return Embeddings(list(words), outputs.embeddings)

    @property
    def module_(self) -> torch.nn.Module:
        """The trained module. On ``graph_``, row ``i`` of its output is document ``i``'s scores."""
        return self.fitted.module

    @property
    def graph_(self) -> Data:
        """The graph of the documents that were trained on. ``graph_.name`` names its nodes."""
        return self.fitted.graph

    def graph_of(self, X: Texts) -> Data:
        """A graph for ``module_`` in which these texts, attached as new ones, come first."""
        learner, texts = self.fitted.learner, self._texts(X).texts
        return learner.graph_of(texts, learner.features(texts))

    def save(self, folder: StrPath) -> None:
        """Write a bundle of JSON and safetensors. It holds words and ids, but no code.

        A word that only one training text has is stored as a hash. The texts are not stored,
        unless one of your relations compares new documents with them.
        """
        parameters.check_labels(self.fitted.labels.classes)
        state = self.fitted.state_dict()
        summary = self.summary_
        if summary.get("topic_words"):
            spelled = set(state["learner"]["graph"]["words"])
            topics = [[w for w in words if w in spelled] for words in summary["topic_words"]]
            summary = summary | {"topic_words": topics}
        described = {"summary": summary, "history": asdict(self.history_)}
        write_bundle(folder, {"parameters": self._fit_parameters} | described | state)

    @classmethod
    @outside_inference_mode
    def load(cls, folder: StrPath, *, device: Any = "auto", **replacements: Any) -> Self:
        """Open a saved classifier. No code in the folder is run.

        Args:
            replacements: Your own ``model`` factory, ``tokenizer``, ``stemmer`` or ``relations``,
                which a bundle cannot hold; the ``encoder``'s new place; or its ``cache``.
        """
        state = read_bundle(folder)
        with reporting_damage(folder):
            has_encoder = bool(state["encoder"]["fingerprint"])
            stored = parameters.from_json(state["parameters"], has_encoder, replacements)
            self = cls(**stored, device=device)
            moved = {"revision": None} if "encoder" in replacements else {}
            encoder = self.new_encoder({"saved": state["encoder"] | moved} if has_encoder else {})
            fitted = Fitted.from_state(state, self.new_learner(), encoder)
            self._adopt(fitted, History(**state["history"]), state["summary"])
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

    def outputs(self, X: Texts) -> Outputs:
        with showing_progress(self.progress):
            return self.fitted.predict(self._texts(X).texts)

    def _texts(self, X: Texts) -> Corpus:
        named = isinstance(X, pd.DataFrame)
        return as_corpus(select_columns(X, self.fitted.text_columns) if named else X)

    def warn_of_training_rows(self, scored: Corpus) -> None:
        """Warn if most of these documents were trained on."""
        trained = sum(text_key(text) in self._trained for text in scored.texts)
        if 2 * trained <= len(scored):
            return
        warnings.warn(
            f"{trained:,} of the {len(scored):,} scored documents are training rows, so the score "
            "is too high. Use Evaluation.run(classifier, corpus), which holds the test rows out.",
            stacklevel=3,
        )

    @property
    def fitted(self) -> Fitted:
        check_is_fitted(self, "classes_")
        return self._state

    def _adopt(self, fitted: Fitted, history: History, summary: dict[str, Any]) -> None:
        self._state, self._fit_parameters = fitted, parameters.to_json(self.get_params())
        self.classes_, self.history_, self.summary_ = fitted.labels.array(), history, summary
        self.text_columns_, self._trained = fitted.text_columns, set()
        for name in ("label_distributions_", "transduction_"):
            self.__dict__.pop(name, None)

    def new_learner(self) -> Learner:
        """An untrained one. Making it checks the options."""
        model, factory = models.resolve(self.model or ("text-gcn" if self.preset else "skip-gcn"))
        check_seed(self.seed)
        check_share("val_size", self.val_size or 0)
        transductive = bool(self.preset if self.transductive is None else self.transductive)
        kind = model, self.preset, transductive, self.val_size, self.topics, self.seed
        options = self.graph_options or {}, self.model_options or {}, self.device
        return models.create_learner(LearnerOptions(*kind, *options, self._fine_tuning(), factory))

    def _fine_tuning(self) -> FineTuning | None:
        check_choice("fine_tune", self.fine_tune, [True, False, None])
        given = {k: v for k, v in (self.encoder_options or {}).items() if k in _FINE_TUNING}
        if self.fine_tune is False or not (self.fine_tune or self._own_encoder()):
            if given:
                raise InputError(f"{next(iter(given))} needs {option('fine_tune')}.")
            return None
        if not (self.encoder or self._own_encoder()):
            raise InputError(f"{option('fine_tune')} needs an {option('encoder')}.")
        return FineTuning(**given)

    def _own_encoder(self) -> str | None:
        return models.ENCODERS.get(self.model) if isinstance(self.model, str) else None

    def new_encoder(self, more: Mapping[str, Any] | None = None) -> Encoder | None:
        options = {k: v for k, v in (self.encoder_options or {}).items() if k not in _FINE_TUNING}
        encoder = optional_encoder(
            self.encoder or self._own_encoder(), options | dict(more or {}), self.device
        )
        if self._fine_tuning() and not hasattr(encoder, "model"):
            raise InputError("A file of word vectors cannot be fine-tuned. Name a model instead.")
        return encoder

    def adopt_fit(
        self,
        learner: Learner,
        labels: Labels,
        fit: FitResult,
        started: float,
        columns: list[str],
        **changes: Any,
    ) -> None:
        """Become the classifier of a learner's fit. ``changes`` are fields of ``Fitted``."""
        targets, rows, topics = *fit.documents[:2], learner.topic_model
        seconds, labelled = time.perf_counter() - started, int((targets.splits != "")[rows].sum())
        counts = {"labelled": labelled, "validated": fit.validation_rows}
        summary = {
            "model": learner.options.model,
            "graph": fit.graph_counts,
            "rows": counts | {"unlabelled": len(rows) - labelled},
            "settings": fit.settings,
            "history_of": fit.history_of,
            "topic_words": topics.top_words() if topics else [],
            "device": str(learner.device),
            "seconds": {"build": fit.build_seconds, "train": seconds - fit.build_seconds},
        }
        priors, examples = labels.priors(targets, rows), Examples.of(fit.documents)
        abstention = learn_abstention(fit.calibration, labels)
        fitted = Fitted(learner, fit.calibration, labels, priors, examples, abstention, columns)
        self._adopt(replace(fitted, **changes), fit.history, summary)
