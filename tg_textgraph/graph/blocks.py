"""The edges of attached documents as sparse matrices, before they become a ``HeteroData``."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class Blocks(NamedTuple):
    """The result of :meth:`WordGraph.attach` as arrays. Each matrix is ``[targets, sources]``."""

    nodes: dict[str, np.ndarray]
    edges: dict[tuple[str, str, str], sparse.csr_array]
    x: np.ndarray
    usable: np.ndarray

    def to_data(self) -> HeteroData:
        import torch
        from torch_geometric.data import HeteroData

        data = HeteroData()
        shared = {}
        data["document"].x = torch.from_numpy(self.x)
        data["document"].usable = torch.from_numpy(self.usable)
        for kind, nodes in self.nodes.items():
            data[kind].n_id = torch.from_numpy(nodes)
        for (source, relation, target), matrix in self.edges.items():
            # Relations between the same types have the same edges, so products share one layout.
            if (source, target) not in shared:
                targets = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
                ends = np.stack([matrix.indices, targets])
                shared[source, target] = torch.from_numpy(ends).long()
            data[source, relation, target].edge_index = shared[source, target]
            data[source, relation, target].edge_weight = torch.from_numpy(matrix.data)
        return data


def log_counts(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return a matrix of log(1 + x), where x is the sum of the weights at each position."""
    counts = sparse.csr_array((weights, (rows, columns)), shape=shape)
    np.log1p(counts.data, out=counts.data)
    return counts


def unit_rows(matrix: sparse.csr_array, column_factors: np.ndarray) -> sparse.csr_array:
    """Return the matrix with its columns scaled and then its rows normalised to length 1.

    An entry that becomes zero is still stored.
    """
    values = matrix.data * column_factors[matrix.indices]
    return divide_rows(matrix, row_lengths(matrix, values), values)


def row_lengths(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return np.sqrt(np.bincount(rows, values**2, matrix.shape[0]))


def divide_rows(
    matrix: sparse.csr_array, lengths: np.ndarray, values: np.ndarray
) -> sparse.csr_array:
    values = values / np.repeat(np.where(lengths, lengths, 1), np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
