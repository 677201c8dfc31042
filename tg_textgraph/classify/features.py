"""An encoder's vectors, as every model reads them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.text.corpus import Document, is_legible

if TYPE_CHECKING:
    from tg_textgraph.encoders.documents import Encoder


@dataclass(frozen=True)
class Features:
    """The vectors less their mean in training, at length 1. With no ``mean``, there are none."""

    encoder: Encoder | None = None
    mean: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def fit(cls, encoder: Encoder | None, texts: list[Document]) -> tuple[Self, np.ndarray]:
        if encoder is None:
            return cls(), np.zeros((len(texts), 0))
        return cls.of(encoder, encoder(texts))

    @classmethod
    def of(cls, encoder: Encoder, vectors: np.ndarray) -> tuple[Self, np.ndarray]:
        mean = vectors.mean(axis=0, dtype=np.float64)
        return cls(encoder, mean), normalize(vectors - mean)

    def __call__(self, texts: list[Document]) -> np.ndarray:
        if self.encoder is None or not self.mean.size:
            return np.zeros((len(texts), 0))
        return normalize(self.encoder(texts) - self.mean)

    def usable(self, texts: list[Document], by_graph: np.ndarray) -> np.ndarray:
        """An encoder can read any text with a letter or a digit, whatever words the graph knows."""
        if self.encoder is None or not self.mean.size:
            return by_graph
        return by_graph | np.array([is_legible(text) for text in texts])


def optional_encoder(
    name: StrPath | None, options: Mapping[str, Any] | None, device: Any
) -> Encoder | None:
    if name is None:
        if options:
            raise InputError("There are options for an encoder, but no encoder is named.")
        return None
    from tg_textgraph.encoders import load_encoder

    return load_encoder(name, device, **options or {})
