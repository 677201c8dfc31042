"""The low-rank form of a graph."""

import numpy as np
import torch
from scipy import sparse

from tg_textgraph.ops import neighbour_sum

_EXTRA_DIRECTIONS = 20
_POWER_STEPS = 3


def factorise(edges: sparse.csr_array, rank: int, seed: int) -> np.ndarray:
    """A symmetric matrix's leading eigenvectors, each times the root of its eigenvalue's size.

    This is Halko, Martinsson and Tropp's randomised method. scikit-learn has it too, but its
    sparse products take several times as long as ours.
    """
    entries = edges.tocoo()
    graph = torch.from_numpy(np.stack(entries.coords)), torch.from_numpy(entries.data)
    shape = edges.shape[0], min(rank + _EXTRA_DIRECTIONS, edges.shape[0])
    image = torch.randn(shape, generator=torch.Generator().manual_seed(int(seed)))
    image = neighbour_sum(image, *graph)
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr(image).Q
        image = neighbour_sum(basis, *graph)
    values, vectors = torch.linalg.eigh(basis.T @ image)
    leading = values.abs().argsort(descending=True, stable=True)[:rank]
    leading = leading[values[leading].abs() > 1e-4 * values.abs().max()]
    # From the image, not the basis, so that a node without edges gets exactly zero.
    factors = (image @ vectors[:, leading] / values[leading].abs().sqrt()).numpy()
    return np.pad(factors, [(0, 0), (0, max(0, 1 - len(leading)))])
