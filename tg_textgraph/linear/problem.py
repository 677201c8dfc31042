"""The default model's convex problem on the feature matrix of some documents.

Each class minimises ``sum(weight**2 / variance) / 2 + sum(cost * max(0, 1 - sign * score)**2)``.
A CPU solves it by coordinate descent, and a GPU by conjugate gradients.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import count, islice, starmap
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from tg_textgraph.linear.conjugate import descend
from tg_textgraph.linear.coordinates import sweep
from tg_textgraph.linear.device_matrix import DeviceMatrix, as_tensors, upload
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix, Weights

_MOST_STEPS = 150
_STEPS_PER_FULL_SWEEP = 3
# Reading the gap makes the host wait for a GPU, which costs more than a few needless steps.
_STEPS_PER_READING = 10


class Solution(NamedTuple):
    """The solver's coefficients and the scores that they give, each ``[documents, classes]``."""

    coefficients: np.ndarray
    scores: np.ndarray


class Problem:
    """A feature matrix that is ready to be solved many times, under different costs and priors.

    The ``variances`` that its methods take have a row for each of the matrix's columns.
    """

    def __init__(self, matrix: FeatureMatrix, device: torch.device) -> None:
        self.matrix = matrix
        self.device = device
        # Coordinate descent reads one document at a time, so the factors are multiplied out.
        blocks = [matrix.block(kind) for kind in matrix.factors]
        self._sparse = sparse.hstack(blocks, "csr", np.float32)
        self._dense = np.hstack([matrix.dense, np.ones((len(matrix), 1))], dtype=np.float32)

    def solve(
        self,
        costs: np.ndarray,
        variances: Weights,
        start: np.ndarray,
        gap: float,
        watch: Callable[[np.ndarray], None] | None = None,
    ) -> Solution:
        """Return the best coefficients, and the scores of every document.

        Args:
            costs: What an error costs for each document and class. It is negative where the
                document is not in the class. Rows that cost 0 are only scored.
            variances: The prior variances of the weights.
            start: The coefficients to start from, such as those of a similar problem.
            gap: The solver stops when the objective is within about this share of its minimum.
            watch: A function that is given the scores after each step.
        """
        start = np.where(start * costs > 0, start, 0).astype(np.float32)
        costs = costs.astype(np.float32)
        if self.device.type == "cpu":
            steps = self._by_coordinates(costs, variances, start, gap, watch is not None)
        else:
            steps = self._by_gradients(costs, variances, start, gap, watch is not None)
        for solution in islice(steps, _MOST_STEPS):
            if watch:
                watch(solution.scores)
        return solution

    def weights(
        self, coefficients: np.ndarray, variances: Weights, sizes: Mapping[str, int]
    ) -> Weights:
        """Return the weights that the coefficients stand for, in a graph of these ``sizes``."""
        table, dense = self._stacked_weights(coefficients, self._stacked(variances))
        weights = {DENSE: dense.T[:-1].copy(), BIAS: dense[:, -1].copy()}
        start = 0
        for kind in self.matrix.factors:
            nodes = self.matrix.nodes[kind]
            # Unknown words share the number of node 0. Their rows are zeros, and are left out.
            used = np.flatnonzero(table[start : start + len(nodes)].any(axis=1))
            weights[kind] = np.zeros((sizes[kind], len(dense)), np.float32)
            weights[kind][nodes[used]] = table[start + used]
            start += len(nodes)
        return weights

    def _stacked(self, variances: Weights) -> tuple[np.ndarray, np.ndarray]:
        """Return the variances of the sparse columns, and those of the dense ones and the bias."""
        tables = [variances[kind] for kind in self.matrix.factors]
        dense = np.append(variances[DENSE], variances[BIAS])
        return np.concatenate(tables, dtype=np.float32), dense.astype(np.float32)

    def _stacked_weights(
        self, coefficients: np.ndarray, variances: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights as ``[sparse columns, classes]`` and ``[classes, dense columns]``."""
        by_class = sparse.csr_array(coefficients.T)
        table = (by_class @ self._sparse).T.toarray(order="C")
        table *= variances[0]
        return table, by_class @ self._dense * variances[1]

    def _by_coordinates(
        self,
        costs: np.ndarray,
        variances: Weights,
        coefficients: np.ndarray,
        gap: float,
        watched: bool,
    ) -> Iterator[Solution]:
        offsets = self._sparse.indptr.astype(np.uint64)
        columns = self._sparse.indices.astype(np.uint32)
        features = offsets, columns, self._sparse.data, self._dense
        stacked = self._stacked(variances)
        weights = self._stacked_weights(coefficients, stacked)
        curvatures = np.zeros_like(coefficients)
        scores = np.zeros_like(coefficients)

        def visit(rows: np.ndarray, shrunk: bool) -> float:
            return sweep(
                rows, features, stacked, weights, costs, curvatures, coefficients, scores, shrunk
            )

        random = np.random.default_rng(0)
        is_training = costs.any(axis=1)
        for step in count():
            order = random.permutation(np.flatnonzero(is_training))
            remaining = visit(order, shrunk=step % _STEPS_PER_FULL_SWEEP > 0)
            # At the minimum, the objective is half of the sum of the coefficients' sizes.
            done = remaining <= gap * np.abs(coefficients).sum() / 2 or step == _MOST_STEPS - 1
            if done or watched:
                visit(np.flatnonzero(~is_training), shrunk=False)
            yield Solution(coefficients, scores)
            if done:
                break

    @cached_property
    def _on_device(self) -> DeviceMatrix:
        return DeviceMatrix(self.matrix, self.device)

    def _by_gradients(
        self,
        costs: np.ndarray,
        variances: Weights,
        coefficients: np.ndarray,
        gap: float,
        watched: bool,
    ) -> Iterator[Solution]:
        """Yield the solution at each reading of the gap, or at every step if ``watched``."""
        steps = descend(
            self._on_device,
            as_tensors(variances, self.device),
            upload(costs, self.device),
            upload(coefficients, self.device),
        )
        for _ in range(_MOST_STEPS // _STEPS_PER_READING):
            kept = deque(islice(steps, _STEPS_PER_READING), maxlen=None if watched else 1)
            # The gap travels with the solutions, so that the host waits only once.
            parts = [part.flatten() for step in kept for part in (step.coefficients, step.scores)]
            read = torch.cat([*parts, kept[-1].gap[None]]).cpu().numpy()
            yield from starmap(Solution, read[:-1].reshape(len(kept), 2, *costs.shape))
            if read[-1] <= gap:
                break
