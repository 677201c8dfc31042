"""Recognising a text that is unlike every training document and every class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from tg_textgraph._errors import check_stored

_MOST_DOCUMENTS = 3000
# With fewer distinct documents, their closeness to each other says little about new ones.
_FEWEST_DOCUMENTS = 50
_NEIGHBOURS = 10
_UNUSUAL = 0.01
# The least close 1% of the documents end some way below the median. The floor is this factor lower.
_MARGIN = 1.25
# The log-odds of being in scope grow by this much from the floor to the median.
_SHARPNESS = 20.0
_COSINES_AT_ONCE = 2**23


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The part of an encoder's space that a model knows.

    A text's closeness is its mean cosine to the ten nearest training documents. The encoder did not
    learn from those, so a new text of their kind is as close to them as they are to each other.

    Attributes:
        documents: The vectors of a sample of the training documents, at half precision.
        names: The vectors of the classes' names. A class may have had no document.
        median: The closeness of a usual training document.
        floor: The lowest closeness that is in scope.
        named: The cosine to a name that puts a text in scope, whatever its closeness.
    """

    documents: np.ndarray
    names: np.ndarray
    median: float
    floor: float
    named: float

    def __post_init__(self) -> None:
        check_stored(
            scope=len(self.documents) > _NEIGHBOURS
            and self.documents.shape[1:] == self.names.shape[1:]
            and -np.inf < self.floor < self.median <= 1
            and np.isfinite(self.named)
        )

    @classmethod
    def fit(cls, documents: np.ndarray, names: np.ndarray, seed: int) -> Self | None:
        """Return the scope of these vectors of length 1, or ``None`` if they are too few."""
        distinct = np.unique(documents.astype(np.float16), axis=0)
        kept = np.random.default_rng(seed).permutation(distinct)[:_MOST_DOCUMENTS]
        if len(kept) < _FEWEST_DOCUMENTS:
            return None
        vectors = normalize(kept.astype(np.float32))
        closeness = _mean_of_highest(vectors @ vectors.T - 2 * np.eye(len(kept)))
        unusual, median = np.quantile(closeness, [_UNUSUAL, 0.5]).clip(max=1).tolist()
        return cls(
            documents=kept,
            names=names.astype(np.float16),
            median=median,
            floor=median - _MARGIN * max(median - unusual, 1e-3),
            named=float(np.median((vectors @ names.T.astype(np.float32)).max(axis=1))),
        )

    def chance(self, vectors: np.ndarray) -> np.ndarray:
        """Return the probability that each of these vectors of length 1 is in scope."""
        documents, names = self._unit_vectors
        step = max(_COSINES_AT_ONCE // (len(documents) + len(names)), 1)
        leads = []
        for start in range(0, len(vectors), step):
            part = vectors[start : start + step].astype(np.float32)
            by_documents = _mean_of_highest(part @ documents.T) - self.floor
            by_names = (part @ names.T).max(axis=1) - self.named
            leads.append(np.maximum(by_documents, by_names))
        return special.expit(_SHARPNESS * np.concatenate(leads) / (self.median - self.floor))

    @cached_property
    def _unit_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        documents = normalize(self.documents.astype(np.float32))
        return documents, normalize(self.names.astype(np.float32))


def _mean_of_highest(cosines: np.ndarray) -> np.ndarray:
    return np.partition(cosines, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:].mean(axis=1)
