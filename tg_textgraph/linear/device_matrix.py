"""The products of a feature matrix in torch, for the solver that runs on any device."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix
from tg_textgraph.ops import neighbour_sum

#: Weights, or their prior variances, under the same names as in ``matrix.Weights``.
Tensors = Mapping[str, Tensor]


def as_tensors(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """Return copies of the arrays in single precision on the device."""
    return {
        name: torch.tensor(array, dtype=torch.float32, device=device)
        for name, array in arrays.items()
    }


class DeviceMatrix:
    """A :class:`FeatureMatrix` on a device.

    Its products take and return weights for its own columns alone, which :meth:`select` picks out
    of the weights of the whole graph.
    """

    def __init__(self, matrix: FeatureMatrix, device: torch.device) -> None:
        self.dense = torch.from_numpy(matrix.dense).to(device, torch.float32)
        self.nodes = {
            kind: torch.from_numpy(nodes).to(device, torch.long)
            for kind, nodes in matrix.nodes.items()
        }
        self.factors = {
            kind: [_Factor(factor, device) for factor in factors]
            for kind, factors in matrix.factors.items()
            if len(matrix.nodes[kind])
        }

    def select(self, whole: Tensors) -> Tensors:
        """Return the rows of the whole graph's weights that belong to this matrix's columns."""
        selected = {kind: whole[kind][self.nodes[kind]] for kind in self.factors}
        return {**selected, DENSE: whole[DENSE], BIAS: whole[BIAS]}

    def add_to(self, whole: Tensors, selected: Tensors) -> None:
        """Add weights for this matrix's columns to those of the whole graph, in place."""
        for kind in self.factors:
            whole[kind].index_add_(0, self.nodes[kind], selected[kind])
        whole[DENSE].add_(selected[DENSE])
        whole[BIAS].add_(selected[BIAS])

    def scores(self, weights: Tensors) -> Tensor:
        """Return the matrix times the weights, ``[documents, classes]``."""
        scores = self.dense @ weights[DENSE] + weights[BIAS]
        for kind, factors in self.factors.items():
            product = weights[kind]
            for factor in reversed(factors):
                product = factor.times(product)
            scores += product
        return scores

    def weights(self, coefficients: Tensor, variances: Tensors) -> Tensors:
        """Return the weights that one coefficient for each document and class stands for.

        They are the transposed matrix times the coefficients, scaled by the prior variances.
        """
        sums = {DENSE: self.dense.T @ coefficients, BIAS: coefficients.sum(0)}
        for kind, factors in self.factors.items():
            sums[kind] = coefficients
            for factor in factors:
                sums[kind] = factor.transposed_times(sums[kind])
        return {name: total.mul_(variances[name]) for name, total in sums.items()}


class _Factor:
    """A sparse matrix as an edge list from its columns to its rows, and the reverse list."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        entries = matrix.tocoo()
        self.rows, self.columns = matrix.shape
        self.to_rows = torch.from_numpy(np.stack([entries.col, entries.row])).to(device, torch.long)
        self.to_columns = self.to_rows.flip(0)
        self.values = torch.from_numpy(entries.data).to(device, torch.float32)

    def times(self, x: Tensor) -> Tensor:
        return neighbour_sum(x, self.to_rows, self.values, num_targets=self.rows)

    def transposed_times(self, x: Tensor) -> Tensor:
        return neighbour_sum(x, self.to_columns, self.values, num_targets=self.columns)
