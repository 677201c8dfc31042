"""The operators of ``attention`` on CPUs, in a few passes over the edges in their given order.

The edges are cut into parts, each with its own sums for the nodes. The parts depend only on the
graph, so results do not depend on the number of threads.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from tg_textgraph._kernels import kernel, map_ranges
from tg_textgraph.ops.cpu import large_empty, map_entries
from tg_textgraph.ops.edges import check_edge_ends_once

_MOST_PARTS = 16
# A part has at least this many edges for each node, which bounds the memory of its sums.
_EDGES_PER_NODE = 16
# The rough number of multiply-adds that take as long as one edge and head of a pass.
_WORK = 16
# Coefficients below 1e-30 become zero. Smaller ones lead to subnormal numbers, which are slow.
_LOWEST_EXPONENT = -69.0


def attention(
    source: Tensor, target: Tensor, edge: Tensor | None, edge_index: Tensor, slope: float
) -> Tensor:
    """Return the attention coefficients, ``[edges, heads]``."""
    out = large_empty(source, edge_index.size(1), source.size(1))
    alpha = out.numpy()
    scores = _arrays(source, target, edge)
    sources, targets = _arrays(*edge_index)
    score = partial(_score, *scores, sources, targets, alpha.dtype.type(slope), alpha)
    highest = _by_node(score, alpha, len(target), -np.inf).max(axis=0)
    totals = _by_node(partial(_exponentiate, alpha, targets, highest), alpha, len(target))
    divide = partial(_divide, alpha, targets, totals.sum(axis=0))
    map_entries(divide, len(alpha), _WORK * alpha.shape[1])
    return out


def score_gradients(
    grad: Tensor,
    alpha: Tensor,
    source: Tensor,
    target: Tensor,
    edge: Tensor | None,
    edge_index: Tensor,
    slope: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the sources', the targets' and the edges' scores."""
    check_edge_ends_once(edge_index, len(source), len(target))
    out = large_empty(alpha, *alpha.shape)
    by_edge = out.numpy()
    outputs = _arrays(grad, alpha)
    scores = _arrays(source, target, edge)
    sources, targets = _arrays(*edge_index)
    means = _by_node(partial(_sum_products, *outputs, targets), by_edge, len(target)).sum(axis=0)
    typed_slope = by_edge.dtype.type(slope)
    spread = partial(_spread, *outputs, means, *scores, sources, targets, typed_slope, by_edge)
    by_node = _by_node(spread, by_edge, len(source) + len(target)).sum(axis=0)
    by_source, by_target = torch.from_numpy(by_node).split([len(source), len(target)])
    return by_source.clone(), by_target.clone(), out


def _arrays(first: Tensor, *others: Tensor | None) -> list[np.ndarray]:
    """Return the tensors as arrays. ``None`` becomes a matrix without rows."""
    tensors = (first.new_empty(0, 0) if tensor is None else tensor for tensor in (first, *others))
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _by_node(
    task: Callable[[np.ndarray, int, int], None], like: np.ndarray, nodes: int, initial: float = 0
) -> np.ndarray:
    """Run ``task(sums, start, stop)`` on each part, and return all, ``[parts, nodes, heads]``."""
    edges, heads = like.shape
    parts = min(edges // (_EDGES_PER_NODE * max(nodes, 1)) + 1, _MOST_PARTS)
    bounds = np.arange(parts + 1) * edges // parts
    sums = np.full((parts, nodes, heads), initial, like.dtype)

    def run(first: int, last: int) -> None:
        for part in range(first, last):
            task(sums[part], bounds[part], bounds[part + 1])

    map_ranges(run, bounds * heads * _WORK)
    return sums


@kernel
def _score(
    source: np.ndarray,
    target: np.ndarray,
    edge: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    slope: float,
    out: np.ndarray,
    highest: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write each edge's score into ``out``, and each target's highest into ``highest``."""
    for entry in range(np.uint64(start), np.uint64(stop)):
        j = np.uint64(sources[entry])
        i = np.uint64(targets[entry])
        for head in range(out.shape[1]):
            score = source[j, head] + target[i, head]
            if len(edge):
                score += edge[entry, head]
            zero = out.dtype.type(0)
            score = max(score, zero) + slope * min(score, zero)
            out[entry, head] = score
            highest[i, head] = max(highest[i, head], score)


@kernel
def _exponentiate(
    scores: np.ndarray,
    targets: np.ndarray,
    highest: np.ndarray,
    totals: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for entry in range(np.uint64(start), np.uint64(stop)):
        i = np.uint64(targets[entry])
        for head in range(scores.shape[1]):
            exponent = scores[entry, head] - highest[i, head]
            value = scores.dtype.type(0) if exponent < _LOWEST_EXPONENT else np.exp(exponent)
            scores[entry, head] = value
            totals[i, head] += value


@kernel
def _divide(
    values: np.ndarray, targets: np.ndarray, totals: np.ndarray, start: int, stop: int
) -> None:
    for entry in range(np.uint64(start), np.uint64(stop)):
        i = np.uint64(targets[entry])
        for head in range(values.shape[1]):
            values[entry, head] /= totals[i, head]


@kernel
def _sum_products(
    first: np.ndarray,
    second: np.ndarray,
    targets: np.ndarray,
    totals: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for entry in range(np.uint64(start), np.uint64(stop)):
        i = np.uint64(targets[entry])
        for head in range(first.shape[1]):
            totals[i, head] += first[entry, head] * second[entry, head]


@kernel
def _spread(
    grad: np.ndarray,
    alpha: np.ndarray,
    means: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    edge: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    slope: float,
    by_edge: np.ndarray,
    by_node: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write the scores' gradients. ``by_node`` has the sources' rows, and then the targets'."""
    by_target = by_node[len(source) :]
    for entry in range(np.uint64(start), np.uint64(stop)):
        j = np.uint64(sources[entry])
        i = np.uint64(targets[entry])
        for head in range(grad.shape[1]):
            score = source[j, head] + target[i, head]
            if len(edge):
                score += edge[entry, head]
            positive = grad.dtype.type(score > 0)
            factor = positive + slope * (grad.dtype.type(1) - positive)
            value = factor * alpha[entry, head] * (grad[entry, head] - means[i, head])
            by_edge[entry, head] = value
            by_node[j, head] += value
            by_target[i, head] += value
