"""What the estimator asks of a model, whichever graph it learns on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol

import numpy as np

from tg_textgraph._errors import InputError, listing
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.training import History
from tg_textgraph.graph import TopicModel
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.vocabulary import Tokens


class Lesson(NamedTuple):
    """Everything to learn from, with one row per document."""

    texts: list[Document]
    #: The encoder's vectors; without an encoder, no columns.
    vectors: np.ndarray
    targets: Targets
    #: ``[documents, 1]``, or a column per class for several labels. 0 for rows without a label.
    weights: np.ndarray


class Reading(NamedTuple):
    """What a model makes of some documents, words or topics."""

    scores: np.ndarray
    embeddings: np.ndarray
    usable: np.ndarray


class Outcome(NamedTuple):
    calibration: Calibration
    history: History
    #: Of the lesson's documents.
    reading: Reading
    validation_rows: int
    build_seconds: float
    graph_counts: dict[str, int]
    #: What validation chose.
    settings: dict[str, float]


@dataclass
class Parts:
    """What each part of one document adds to a score. The words include the phrases."""

    words: dict[str, float]
    phrases: dict[str, float] = field(default_factory=dict)
    topics: dict[int, float] = field(default_factory=dict)
    encoder: float = 0.0


class Learner(Protocol):
    @property
    def topic_model(self) -> TopicModel | None: ...

    def fit(self, lesson: Lesson) -> Outcome: ...

    def tokenize(self, texts: list[Document]) -> Tokens: ...

    def read(self, texts: list[Document], vectors: np.ndarray) -> Reading:
        """Attach new documents to the frozen graph."""

    def read_words(self) -> tuple[list[str], Reading]:
        """The words that have embeddings. Their scores rank them within each class."""

    def embed_topics(self) -> np.ndarray: ...

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Parts:
        """Share out ``scores @ direction`` among the parts of one document."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def check_options(model: str, options: Mapping[str, Any], *owners: Any, more: Any = ()) -> None:
    """Refuse options that are no field of the ``owners``, so that none is ignored."""
    known = {*more, *(field.name for owner in owners for field in fields(owner))}
    known -= {"model", "seed", "topics"}
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"The model {model} takes no option {listing(unknown)} here. Choose another model, or "
            f"among these: {', '.join(sorted(known))}."
        )
