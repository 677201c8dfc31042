"""What a model's scorer is given: the texts or their sentences, and an encoder's vectors."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph.text.corpus import Document, is_legible
from tg_textgraph.text.terms.sentences import split_sentences

if TYPE_CHECKING:
    from tg_textgraph.encoders.documents import Encoder


class Passages(NamedTuple):
    """The texts that are scored for some documents: the documents themselves, or parts of them."""

    texts: list[Document]
    #: The position of each text's document, counted from 0, or ``None`` for whole documents.
    owners: np.ndarray | None = None
    #: The result of :meth:`Features.vectors` for the texts, if it is known already.
    vectors: np.ndarray | None = None


@dataclass(frozen=True)
class Features:
    """How a model reads documents.

    Attributes:
        encoder: The model's encoder, if it has one.
        mean: The mean of the training texts' vectors. It is empty if documents get no vectors.
        by_sentence: Whether a document is scored one sentence at a time.
    """

    encoder: Encoder | None = None
    mean: np.ndarray = field(default_factory=lambda: np.zeros(0))
    by_sentence: bool = False

    @classmethod
    def fit(cls, encoder: Encoder, encoded: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return features that are centred on the encoder's output, and that output centred."""
        mean = encoded.mean(axis=0, dtype=np.float64)
        return cls(encoder, mean), normalize(encoded - mean)

    def passages(self, documents: list[Document]) -> Passages:
        """Return the texts to score for these documents."""
        if not self.by_sentence:
            return Passages(documents)
        sentences, owners = split_sentences(documents)
        return Passages(sentences, owners)

    def vectors(self, texts: list[Document]) -> np.ndarray:
        """Return the encoder's vectors less ``mean``, at length 1, or an array with no columns."""
        if self.encoder is None or not self.mean.size:
            return np.zeros((len(texts), 0))
        return normalize(self.encoder(texts) - self.mean)

    def uncentred(self, vectors: np.ndarray) -> np.ndarray:
        """Return the encoder's own vectors, of length 1, that :meth:`vectors` made these from."""
        along = vectors @ self.mean
        lengths = np.sqrt(np.maximum(along**2 + 1 - self.mean @ self.mean, 0)) - along
        return self.mean + lengths[:, None] * vectors

    def usable(self, texts: list[Document], by_graph: np.ndarray) -> np.ndarray:
        """Return which texts the model can read, given those that the graph can.

        An encoder can read any text that has a letter or a digit.
        """
        if self.encoder is None or not self.mean.size:
            return by_graph
        return by_graph | np.array([is_legible(text) for text in texts])
