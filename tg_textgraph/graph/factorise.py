"""The low-rank factorisation of a graph's adjacency matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tg_textgraph.ops.cpu import Pattern

_EXTRA_DIRECTIONS = 20
_POWER_STEPS = 3
# Up to this many nodes, a dense product is quick and saves compiling the sparse kernel.
_MOST_DENSE_NODES = 1000


def factorise(edges: sparse.csr_array, rank: int, seed: int) -> np.ndarray:
    """Return a symmetric matrix's leading eigenvectors, each scaled by sqrt(|eigenvalue|).

    This is Halko, Martinsson and Tropp's randomised method. scikit-learn has it too, but its
    sparse products take several times as long as ours.
    """
    multiply = product_with(edges)
    shape = edges.shape[0], min(rank + _EXTRA_DIRECTIONS, edges.shape[0])
    image = torch.randn(
        shape, dtype=torch.float32, generator=torch.Generator().manual_seed(int(seed))
    )
    image = multiply(image)
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr(image).Q
        image = multiply(basis)
    values, vectors = torch.linalg.eigh(basis.T @ image)
    leading = values.abs().argsort(descending=True, stable=True)[:rank]
    leading = leading[values[leading].abs() > 1e-4 * values.abs().max()]
    # Using the image and not the basis gives a node without edges exactly zero.
    factors = (image @ vectors[:, leading] / values[leading].abs().sqrt()).numpy()
    return np.pad(factors, [(0, 0), (0, max(0, 1 - len(leading)))])


def product_with(edges: sparse.csr_array) -> Callable[[Tensor], Tensor]:
    """Return a function that multiplies the matrix by a dense one."""
    if max(edges.shape) <= _MOST_DENSE_NODES:
        return torch.from_numpy(edges.toarray()).matmul
    entries = edges.tocoo()
    pattern = Pattern(torch.from_numpy(entries.row), torch.from_numpy(entries.col), edges.shape)
    return partial(pattern.multiply, pattern.arrange(torch.from_numpy(entries.data)), None)
