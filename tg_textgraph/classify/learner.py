"""The interface that every model is trained behind.

The estimator, the bundle and the commands know nothing else of a model. To add one, subclass
:class:`Learner` and list it in ``classify.models``.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, check_integer, check_positive
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.history import History
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Document

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

    from tg_textgraph.encoders.documents import Encoder
    from tg_textgraph.graph import TopicModel

FINAL_FIT, FIRST_FOLD = "final fit", "first tuning fold"
# An explanation by deletion scores one text for each word, so it takes only the first words.
_MOST_DELETED_WORDS = 300


@dataclass(frozen=True)
class FineTuning:
    """The encoder's options that only training reads."""

    fine_tune_epochs: int = 3
    fine_tune_rate: float = 5e-5

    def __post_init__(self) -> None:
        check_integer("fine_tune_epochs", self.fine_tune_epochs, 1)
        check_positive("fine_tune_rate", self.fine_tune_rate)


@dataclass(frozen=True)
class LearnerOptions:
    """The estimator's parameters that concern the model, with their defaults resolved."""

    model: str
    preset: str | None
    transductive: bool
    val_size: float | None
    topics: int | str
    seed: int
    graph_options: Mapping[str, Any]
    model_options: Mapping[str, Any]
    device: str | torch.device
    fine_tuning: FineTuning | None = None
    #: The user's own, of which ``model`` is then the name.
    factory: Callable[..., torch.nn.Module] | None = None


class TrainingSet(NamedTuple):
    """Everything to learn from, with one row per document."""

    texts: list[Document]
    ids: list[str]
    #: The encoder's vectors; without an encoder, no columns.
    vectors: np.ndarray
    targets: Targets
    #: ``[documents, 1]``, or a column per class for several labels. 0 for rows without a label.
    weights: np.ndarray

    def with_validation(self, options: LearnerOptions) -> TrainingSet:
        """Unless it has validation rows, a tenth of the training rows become those."""
        share = 0.1 if options.val_size is None else options.val_size
        random = np.random.default_rng(options.seed)
        return self._replace(targets=self.targets.holding_out("val", share, random))

    def calibration(self, scores: np.ndarray) -> Calibration:
        """A temperature, fitted to the validation rows' ``scores``."""
        held, start = self.targets.splits == "val", Calibration([], [1.0], self.targets.multi_label)
        return start.fit(scores[held], self.targets.members()[held], self.weights[held])

    def seen(self, outputs: Outputs) -> Seen:
        rows = np.arange(len(self.texts))
        return Seen(self.targets, rows, self.ids, rows, outputs)


class Outputs(NamedTuple):
    """A model's class scores and embeddings for documents or words, and which it could read."""

    scores: np.ndarray
    embeddings: np.ndarray
    usable: np.ndarray

    @classmethod
    def of_scores(cls, scores: np.ndarray, usable: np.ndarray) -> Outputs:
        """For a model whose hidden layers are not known, the centred scores are the embedding."""
        centred = scores - scores.mean(axis=1, keepdims=True)
        return cls(scores.astype(np.float64), centred.astype(np.float32), usable)

    def pooled(self, owners: np.ndarray) -> tuple[Outputs, np.ndarray]:
        """From sentences to their ``owners``: each class's best score, and the row that has it."""
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        usable = np.logical_or.reduceat(self.usable, starts)
        scores = np.where((self.usable | ~usable[owners])[:, None], self.scores, -np.inf)
        best = np.maximum.reduceat(scores, starts)
        rows = np.where(scores == best[owners], np.arange(len(owners))[:, None], len(owners))
        embeddings = normalize(np.add.reduceat(self.embeddings, starts))
        return Outputs(best, embeddings, usable), np.minimum.reduceat(rows, starts)


class Seen(NamedTuple):
    """The documents of a fit. A stream keeps ``ids`` and ``outputs`` of its first few alone."""

    targets: Targets
    #: For every document, its row of ``targets``.
    rows: np.ndarray
    ids: list[str]
    #: Likewise, for the documents of ``ids``.
    named_rows: np.ndarray
    outputs: Outputs


@dataclass(frozen=True)
class FitResult:
    documents: Seen
    calibration: Calibration
    history: History
    #: Which fit ``history`` describes: ``FINAL_FIT`` or ``FIRST_FOLD``.
    history_of: str
    validation_rows: int
    build_seconds: float
    graph_counts: dict[str, int]
    #: What validation chose.
    settings: dict[str, float] = field(default_factory=dict)
    #: Those of a stream.
    text_columns: list[str] = field(default_factory=list)


@dataclass
class Contributions:
    """What each part of one document adds to a score. The words include the phrases."""

    words: dict[str, float]
    phrases: dict[str, float] = field(default_factory=dict)
    topics: dict[int, float] = field(default_factory=dict)
    encoder: float = 0.0


class Learner(ABC):
    """A model with its graph. The constructor checks the options, and trains nothing."""

    #: It tokenises texts.
    graph: GraphOptions
    #: Set before ``fit`` and ``load_state_dict``.
    features = Features()

    def __init__(self, options: LearnerOptions) -> None:
        self.options = options

    @cached_property
    def device(self) -> torch.device:
        """Chosen when first needed: the default model predicts without torch."""
        from tg_textgraph.ops.device import choose_device

        return choose_device(self.options.device)

    @property
    def topic_model(self) -> TopicModel | None:
        return getattr(self.graph, "topic_model_", None)

    def check_effects(self) -> None:
        """Refuse options that training would ignore. A saved model opens with them."""
        self.graph.check_effects(self.options.graph_options)

    def encode(self, encoder: Encoder | None, texts: list[Document]) -> np.ndarray:
        """Begin training: adopt the encoder, and return the vectors for the training set."""
        self.check_effects()
        self.features, vectors = Features.fit(encoder, texts)
        return vectors

    @abstractmethod
    def fit(self, documents: TrainingSet) -> FitResult: ...

    def fit_stream(self, corpora: Any, class_weight: Any, **plan: Any) -> FitResult:
        raise InputError(f"A stream trains skip-gcn alone, not {self.options.model}.")

    @abstractmethod
    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        """Attach new documents to the frozen graph."""

    @abstractmethod
    def module(self) -> torch.nn.Module:
        """The model, which gives the scores of the documents of the next two methods' graphs."""

    @abstractmethod
    def training_graph(self) -> Data: ...

    @abstractmethod
    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data: ...

    @abstractmethod
    def words(self) -> list[str]:
        """The words that have embeddings."""

    def word_outputs(self) -> tuple[list[str], Outputs]:
        """Those words, each read as a document. Their scores rank them within each class."""
        words = self.words()
        vectors = np.zeros((len(words), self.features.mean.size))
        found = self.predict([[word] for word in words], vectors)
        return words, found._replace(scores=found.embeddings - found.embeddings.mean(axis=0))

    def topic_embeddings(self) -> np.ndarray:
        words = self.word_outputs()[1].embeddings
        if self.topic_model is None:
            return words[:0]
        return normalize(self.topic_model.word_given_topic() @ words).astype(np.float32)

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """Share out ``scores @ direction`` among the parts of one document.

        Any model can be asked this way: a part's share is what the score loses without it.
        """
        analyzer = self.graph.analyzer
        tokens = list(analyzer.tokenize(text) if isinstance(text, str) else text)
        word_of = {token: analyzer.word(token) for token in dict.fromkeys(tokens)}
        words = [word for word in dict.fromkeys(word_of.values()) if word][:_MOST_DELETED_WORDS]
        texts: list[Document] = [[t for t in tokens if word_of[t] != word] for word in words]
        vectors = np.vstack([vector.repeat(len(words) + 1, axis=0), 0 * vector])
        *without, whole, bare = self.predict([*texts, tokens, tokens], vectors).scores @ direction
        lost = {word: float(whole - score) for word, score in zip(words, without, strict=True)}
        return Contributions(lost, encoder=float(whole - bare))

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def not_stored(model: str) -> AttributeError:
    return AttributeError(
        f"A saved {model} keeps what prediction needs, and not the graph that it was trained on."
    )
