"""A batch fit of LDA that uses the package's sparse products."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tg_textgraph.ops import cpu

# Variational updates with a small prior stay close to their starting point. So plain EM, which does
# not, finds the topics first.
_EM_STEPS = 40
_VARIATIONAL_STEPS = 15


def fit_lda(counts: sparse.csr_array, topics: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the pseudo-counts ``[documents, topics]`` and ``[topics, words]``, with priors 1/K."""
    entries = counts.tocoo()
    rows, columns = (torch.from_numpy(ends) for ends in entries.coords)
    seen = torch.from_numpy(entries.data).float()
    forward = cpu.Pattern(rows, columns, counts.shape)
    backward = cpu.Pattern(columns, rows, counts.shape[::-1])
    random = np.random.default_rng(seed)
    documents, words = (
        torch.from_numpy(random.gamma(10, size=(size, topics))).float() for size in counts.shape
    )
    for step in range(_EM_STEPS + _VARIATIONAL_STEPS):
        shares = _shares if step < _EM_STEPS else _expected_shares
        theta = shares(documents, 1)
        beta = shares(words, 0)
        ratio = seen / (cpu.row_dots(theta, rows, beta, columns) + 1e-25)
        documents = 1 / topics + theta * forward.multiply(forward.arrange(ratio), None, beta)
        words = 1 / topics + beta * backward.multiply(backward.arrange(ratio), None, theta)
    return documents.double().numpy(), np.ascontiguousarray(words.double().numpy().T)


def _shares(counts: Tensor, dim: int) -> Tensor:
    return counts / counts.sum(dim, keepdim=True)


def _expected_shares(counts: Tensor, dim: int) -> Tensor:
    """Return exp E[log share], with a floor that keeps products clear of subnormal numbers."""
    return (counts.digamma() - counts.sum(dim, keepdim=True).digamma()).clamp(min=-30).exp()
