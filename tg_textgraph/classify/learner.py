"""The interface that every model is trained behind.

The estimator, the bundle and the commands know nothing else of a model. To add one, subclass
:class:`Learner` and list it in ``classify.models``.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from tg_textgraph._errors import InputError
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.history import History
from tg_textgraph.graph import TextGraphBuilder, WordGraph
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, Document

FINAL_FIT, FIRST_FOLD = "final fit", "first tuning fold"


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
    device: torch.device


class TrainingSet(NamedTuple):
    """Everything to learn from, with one row per document."""

    texts: list[Document]
    ids: list[str]
    #: The encoder's vectors; without an encoder, no columns.
    vectors: np.ndarray
    targets: Targets
    #: ``[documents, 1]``, or a column per class for several labels. 0 for rows without a label.
    weights: np.ndarray

    def seen(self, outputs: "Outputs") -> "Seen":
        rows = np.arange(len(self.texts))
        return Seen(self.targets, rows, self.ids, rows, outputs)


class Outputs(NamedTuple):
    """A model's class scores and embeddings for documents or words, and which it could read."""

    scores: np.ndarray
    embeddings: np.ndarray
    usable: np.ndarray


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


@dataclass
class Contributions:
    """What each part of one document adds to a score. The words include the phrases."""

    words: dict[str, float]
    phrases: dict[str, float] = field(default_factory=dict)
    topics: dict[int, float] = field(default_factory=dict)
    encoder: float = 0.0


class Learner(ABC):
    """A model with its graph. The constructor checks the options, and trains nothing."""

    #: It tokenises texts, and has the topic model.
    graph: TextGraphBuilder | WordGraph

    def __init__(self, options: LearnerOptions) -> None:
        self.options, self.device = options, options.device

    @abstractmethod
    def fit(self, documents: TrainingSet) -> FitResult: ...

    def fit_stream(self, corpora: Iterable[Corpus], class_weight: Any, **plan: Any) -> FitResult:
        raise InputError(f"A stream trains skip-gcn alone, not {self.options.model}.")

    @abstractmethod
    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        """Attach new documents to the frozen graph."""

    @abstractmethod
    def word_outputs(self) -> tuple[list[str], Outputs]:
        """The words that have embeddings. Their scores rank them within each class."""

    @abstractmethod
    def topic_embeddings(self) -> np.ndarray: ...

    @abstractmethod
    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """Share out ``scores @ direction`` among the parts of one document."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...
