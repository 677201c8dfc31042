"""The products of a feature matrix in torch, for the solver that runs on any device."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix
from tg_textgraph.ops import csr, neighbour_sum
from tg_textgraph.ops.memo import hold

#: Weights, or their prior variances, under the same names as in ``matrix.Weights``.
Tensors = Mapping[str, Tensor]


def upload(array: np.ndarray, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return a copy of the array on the device, without waiting for the device's queued work."""
    return torch.tensor(array, dtype=dtype).to(device, non_blocking=True)


def as_tensors(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """Return copies of the arrays in single precision on the device."""
    return {name: upload(array, device) for name, array in arrays.items()}


class DeviceMatrix:
    """A :class:`FeatureMatrix` on a device.

    Its products take and return weights for its own columns alone, which :meth:`select` picks out
    of the weights of the whole graph.
    """

    def __init__(self, matrix: FeatureMatrix, device: torch.device) -> None:
        self.dense = upload(matrix.dense, device)
        self.nodes = {
            kind: upload(nodes, device, torch.long) for kind, nodes in matrix.nodes.items()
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
    """A sparse matrix on a device, as its own product and that of its transpose."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self.times = _product_of(matrix, device)
        self.transposed_times = _product_of(matrix.T, device)


def _product_of(matrix: sparse.sparray, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Return the function that multiplies the matrix by a dense one on the device."""
    if device.type == "cpu":
        entries = matrix.tocoo()
        edge_index = upload(np.stack([entries.col, entries.row]), device, torch.long)
        values = upload(entries.data, device)
        # Nothing else can write to these copies, so they need no check at each product.
        hold(edge_index)
        hold(values)
        rows = matrix.shape[0]
        return lambda x: neighbour_sum(x, edge_index, values, num_targets=rows)
    # The host puts the entries in order, so a GPU has nothing to sort or to check.
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    offsets = upload(matrix.indptr, device, torch.int32)
    columns = upload(matrix.indices, device, torch.int32)
    on_device = csr.matrix(offsets, columns, upload(matrix.data, device), matrix.shape)
    return lambda x: on_device @ x.contiguous()
