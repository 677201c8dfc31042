"""The graph that joins each document of a filing to its nearest documents."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from tg_textgraph.taxonomy.filing.topic_graph import Vectors, unit

_MOST_NEIGHBOURS = 60


class Neighbours(NamedTuple):
    """Each document's nearest documents and their cosines, from the document itself outwards."""

    rows: np.ndarray
    cosines: np.ndarray

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        """Return the neighbours in both spaces together."""
        centred = unit(vectors.encoder - vectors.encoder.mean(axis=0))
        both = unit(np.hstack([vectors.graph, centred], dtype=np.float32))
        search = NearestNeighbors(n_neighbors=min(_MOST_NEIGHBOURS, len(both))).fit(both)
        distances, rows = search.kneighbors(both)
        return cls(rows, 1 - distances**2 / 2)

    def around(self, count: int) -> sparse.csr_array:
        """Return edges of weight 1 from the ``count`` nearest, the document itself among them."""
        rows = self.rows[:, :count]
        return _edges(rows, np.ones(rows.shape))

    def others(self, count: int) -> sparse.csr_array:
        """Return edges from the ``count`` nearest other documents. A row sums to 1, or to 0.

        An edge weighs what its cosine exceeds that of the next document by.
        """
        last = min(count + 1, self.rows.shape[1] - 1)
        weights = self.cosines[:, 1:last] - self.cosines[:, last, None] + 1e-6
        return normalize(_edges(self.rows[:, 1:last], weights), "l1")


def _edges(rows: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    entries = weights.ravel().astype(np.float32), rows.ravel(), offsets
    return sparse.csr_array(entries, shape=(len(rows), len(rows)))
