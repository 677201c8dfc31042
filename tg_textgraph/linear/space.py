"""The space in which the default model finds a document's nearest neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from tg_textgraph.linear.matrix import FeatureMatrix

_DIMENSIONS = 128
_PIECE_DIMENSIONS = 100
_MOST_PIECES = 10_000
_FITTED_DOCUMENTS = 2500
# The length of each view that comes from the corpus. The encoder's has length 1.
_CORPUS_WEIGHT = 0.7


@dataclass(frozen=True, kw_only=True)
class DocumentSpace:
    """The principal components of several views of a document, each centred and of a set length.

    The views are the encoder's vector, the sum of the word vectors, the latent semantic analysis of
    the pieces, and the shares of the topics. A model may lack any of them.

    Attributes:
        rank: The number of the feature matrix's dense columns that are word vectors.
        piece_nodes: The commonest pieces, in rising order.
        pieces: The vector of each of those.
        mean: The mean of the views, side by side.
        basis: ``[columns of the views, dimensions]``.
    """

    rank: int
    piece_nodes: np.ndarray
    pieces: np.ndarray
    mean: np.ndarray
    basis: np.ndarray

    @classmethod
    def fit(cls, matrix: FeatureMatrix, rank: int, seed: int) -> Self:
        """Return the space of a sample of the matrix's documents."""
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(matrix.usable))
        sample = matrix.select(rows[:_FITTED_DOCUMENTS])
        nodes = np.zeros(0, np.int64)
        pieces = np.zeros((0, 0), np.float16)
        if "piece" in sample.factors:
            words, spellings = sample.factors["piece"]
            commonest = np.argsort(-(words.sum(axis=0) @ spellings), kind="stable")[:_MOST_PIECES]
            nodes = np.sort(sample.nodes["piece"][commonest])
            block = words @ _edges_to(nodes, sample)
            pieces = _components(block, _PIECE_DIMENSIONS, seed).astype(np.float16)
        views = _views(sample, rank, nodes, pieces)
        mean = np.hstack(views).mean(axis=0)
        basis = _components(_joined(views, mean), _DIMENSIONS, seed)
        return cls(rank=rank, piece_nodes=nodes, pieces=pieces, mean=mean, basis=basis)

    def __call__(self, matrix: FeatureMatrix) -> np.ndarray:
        """Return a vector of length 1 for each of the matrix's documents."""
        views = _views(matrix, self.rank, self.piece_nodes, self.pieces)
        return normalize(_joined(views, self.mean) @ self.basis)


def _edges_to(piece_nodes: np.ndarray, matrix: FeatureMatrix) -> sparse.csr_array:
    """Return the edges between the matrix's words and these pieces, as ``[words, pieces]``."""
    edges = matrix.factors["piece"][1].tocoo()
    nodes = matrix.nodes["piece"][edges.col]
    kept = np.isin(nodes, piece_nodes)
    entries = edges.data[kept], (edges.row[kept], np.searchsorted(piece_nodes, nodes[kept]))
    return sparse.csr_array(entries, shape=(edges.shape[0], len(piece_nodes)))


def _views(
    matrix: FeatureMatrix, rank: int, piece_nodes: np.ndarray, pieces: np.ndarray
) -> list[np.ndarray]:
    """Return the documents' views, with the encoder's first."""
    views = [matrix.dense[:, rank:], matrix.dense[:, :rank]]
    if pieces.size:
        by_word = _edges_to(piece_nodes, matrix) @ pieces.astype(np.float64)
        views.append(matrix.factors["piece"][0] @ by_word)
    if "topic" in matrix.factors:
        views.append(matrix.block("topic").toarray())
    return views


def _joined(views: list[np.ndarray], mean: np.ndarray) -> np.ndarray:
    """Return the views side by side, each one centred and scaled to its length."""
    joined = np.hstack(views, dtype=np.float64) - mean
    ends = np.cumsum([view.shape[1] for view in views])
    for number, view in enumerate(np.split(joined, ends[:-1], axis=1)):
        length = _CORPUS_WEIGHT if number else 1.0
        view *= length / np.maximum(np.linalg.norm(view, axis=1, keepdims=True), 1e-9)
    return joined


def _components(x: np.ndarray | sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """Return the leading right singular vectors of a matrix, as ``[columns, at most count]``."""
    return randomized_svd(x.astype(np.float32), count, n_iter=2, random_state=seed)[2].T
