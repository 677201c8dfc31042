"""The default model's convex problem on some documents, as one sparse and one dense matrix.

Each class minimises ``sum(weight**2 / variance) / 2 + sum(cost * max(0, 1 - sign * score)**2)``.
A CPU solves it by coordinate descent, and a GPU by conjugate gradients.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from tg_textgraph.classify.linear.conjugate import descend
from tg_textgraph.classify.linear.coordinates import sweep
from tg_textgraph.graph.blocks import Blocks

_MOST_STEPS = 150


class Solution(NamedTuple):
    """Each is ``[documents, classes]``."""

    coefficients: np.ndarray
    scores: np.ndarray


class Problem:
    """``variances`` are by the name of a :class:`SkipGCN`'s parameter, for these rows' nodes."""

    def __init__(self, blocks: Blocks, device: torch.device) -> None:
        self.blocks, self.device, features = blocks, device, blocks.features()
        self.kinds = list(features)
        self.matrix = sparse.hstack(list(features.values()), "csr", np.float32)
        self.dense = np.hstack([blocks.x, np.ones((len(blocks.x), 1))], dtype=np.float32)

    def solve(
        self,
        costs: np.ndarray,
        variances: Mapping[str, np.ndarray],
        start: np.ndarray,
        gap: float,
        watch: Callable[[np.ndarray], None] | None = None,
    ) -> Solution:
        """Fit, and score every document.

        Args:
            costs: What each error costs, negated where a row is not in a class. Rows that cost 0
                are only scored.
            start: The coefficients to start from, such as a similar problem's.
            gap: Stop when the objective is within about this share of its minimum.
            watch: Gets the scores after each step.
        """
        costs, start = costs.astype(np.float32), np.where(start * costs > 0, start, 0)
        task = costs, self._stacked(variances), start.astype(np.float32), gap
        on_cpu = self.device.type == "cpu"
        steps = self._by_coordinates(*task, bool(watch)) if on_cpu else self._by_gradients(*task)
        for solution in islice(steps, _MOST_STEPS):
            if watch:
                watch(solution.scores)
        return solution

    def weights(
        self,
        coefficients: np.ndarray,
        variances: Mapping[str, np.ndarray],
        sizes: Mapping[str, int],
    ) -> dict[str, np.ndarray]:
        """The state of the :class:`SkipGCN` that they stand for, on a graph of these ``sizes``."""
        table, matrix = self._weights(coefficients, self._stacked(variances))
        state, start = {"weight": matrix.T[:-1].copy(), "bias": matrix[:, -1].copy()}, 0
        for kind in self.kinds:
            nodes = self.blocks.nodes[kind]
            whole = state[f"convs.{kind}.weight"] = np.zeros((sizes[kind], len(matrix)), np.float32)
            used = np.flatnonzero(table[start : start + len(nodes)].any(axis=1))
            whole[nodes[used]] = table[start + used]  # Unknown words, at node 0, have only zeros.
            start += len(nodes)
        return state

    def _stacked(self, variances: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        tables = [variances[f"convs.{kind}.weight"] for kind in self.kinds]
        dense = np.append(variances["weight"], variances["bias"])
        return np.concatenate(tables, dtype=np.float32), dense.astype(np.float32)

    def _weights(
        self, coefficients: np.ndarray, variances: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = sparse.csr_array(coefficients.T)
        table = (rows @ self.matrix).T.toarray(order="C")
        return np.multiply(table, variances[0], out=table), rows @ self.dense * variances[1]

    def _by_coordinates(
        self,
        costs: np.ndarray,
        variances: tuple[np.ndarray, np.ndarray],
        start: np.ndarray,
        gap: float,
        watched: bool,
    ) -> Iterator[Solution]:
        columns = self.matrix.indices.astype(np.uint32)
        features = self.matrix.indptr.astype(np.uint64), columns, self.matrix.data, self.dense
        model = features, variances, self._weights(start, variances)
        state = np.zeros_like(start), start, np.zeros_like(start)
        solution, random = Solution(*state[1:]), np.random.default_rng(0)
        training, others = (np.flatnonzero(costs.any(axis=1) == side) for side in (True, False))
        for step in count():
            # Every third sweep looks at all margins again.
            left = sweep(random.permutation(training), *model, costs, *state, step % 3 > 0)
            # At the minimum, the objective is half of the sum of the coefficients' sizes.
            done = left <= gap * np.abs(start).sum() / 2 or step == _MOST_STEPS - 1
            if done or watched:
                sweep(others, *model, costs, *state, False)
            yield solution
            if done:
                break

    def _by_gradients(
        self,
        costs: np.ndarray,
        variances: tuple[np.ndarray, np.ndarray],
        start: np.ndarray,
        gap: float,
    ) -> Iterator[Solution]:
        from tg_textgraph.ops import neighbour_sum

        entries = self.matrix.tocoo()
        arrays = np.stack(entries.coords).astype(np.int64), entries.data, self.dense, *variances
        to_nodes, values, x, table, dense, signed, first = (
            torch.from_numpy(array).to(self.device) for array in (*arrays, costs, start)
        )
        to_documents = to_nodes.flip(0)

        def gram(coefficients: torch.Tensor) -> torch.Tensor:
            weights = table * neighbour_sum(coefficients, to_nodes, values, num_targets=len(table))
            scores = neighbour_sum(weights, to_documents, values, num_targets=len(x))
            return scores + x @ (dense[:, None] * (x.T @ coefficients))

        for step in descend(gram, signed.sign(), signed.abs(), gram(first), first):
            yield Solution(step.coefficients.cpu().numpy(), step.scores.cpu().numpy())
            if step.gap <= gap:
                break
