"""An untrained model: its options, checked by the family that it belongs to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from tg_textgraph._errors import InputError
from tg_textgraph.classify.families import CORPUS_GRAPH, MODELS, Family, import_part
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.scorer import Scorer
from tg_textgraph.text.corpus import Document

if TYPE_CHECKING:
    from tg_textgraph.encoders.documents import Encoder


@dataclass(frozen=True)
class Plan(ABC):
    """All that is known of a model before it sees a text. Training and loading start from one."""

    options: Options
    #: Whether the model learns from a corpus's links and node columns.
    reads_links: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def of(cls, options: Options) -> Self:
        """Return the plan for these options, and refuse any that the model does not take."""

    @abstractmethod
    def check_effects(self) -> None:
        """Refuse options that training would ignore. A saved model opens in spite of them."""

    @abstractmethod
    def load_scorer(self, state: dict[str, Any], encoder: Encoder | None) -> Scorer:
        """Return the scorer whose ``state_dict`` is given."""

    def check_reads_links(self) -> None:
        """Refuse links and node columns, if the model would ignore them."""
        if not self.reads_links:
            raise InputError(
                f"{self.options.model} has no graph of documents, so it cannot use links or node "
                "columns. Leave them out, or choose another model."
            )

    def encode(self, encoder: Encoder | None, texts: list[Document]) -> tuple[Features, np.ndarray]:
        """Return the features that are fitted to the training texts, and those texts' vectors."""
        if encoder is None:
            return Features(), np.zeros((len(texts), 0))
        return Features.fit(encoder, encoder(texts))


def family_of(options: Options) -> Family:
    """Return the family of the model that the options name."""
    return CORPUS_GRAPH if options.factory else MODELS[options.model]


def make_plan(parameters: Mapping[str, Any]) -> Plan:
    """Check the estimator's parameters, and return the plan of the model that they describe."""
    options = Options.of(parameters)
    plan = import_part(family_of(options).plan).of(options)
    if options.device not in ("auto", "cpu"):
        _ = options.torch_device  # Choosing a device refuses one that is not there.
    return plan
