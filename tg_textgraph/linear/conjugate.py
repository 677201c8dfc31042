"""Conjugate gradients for the squared hinge loss, on any device.

The model is linear, so its best weights are a sum of one coefficient per document times that
document's features. The solver keeps those coefficients alone, so its state and its line search
are much smaller than the weights. Each class takes its own steps, side by side with the others.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tg_textgraph.linear.device_matrix import DeviceMatrix, Tensors
from tg_textgraph.linear.loss import hinge_loss, slack

_NEWTON_STEPS = 3


class Step(NamedTuple):
    """The solver's state after one step."""

    coefficients: Tensor
    scores: Tensor
    #: The most by which the objective exceeded its minimum before this step, as a share of it.
    gap: Tensor


def descend(
    matrix: DeviceMatrix,
    variances: Tensors,
    costs: Tensor,
    coefficients: Tensor,
    base_scores: Tensor | None = None,
) -> Iterator[Step]:
    """Yield ever better solutions, without end. No step reads a value back from the device.

    Args:
        matrix: The documents' features.
        variances: The prior variances of the weights of the matrix's columns.
        costs: What an error costs for each document and class. It is negative where the document
            is not in the class.
        coefficients: Those to start from.
        base_scores: The scores of another model, to which the solution is added. The
            coefficients must then start at zero.
    """

    def scores_of(values: Tensor) -> Tensor:
        return matrix.scores(matrix.weights(values, variances))

    signs = costs.sign()
    costs = costs.abs()
    added = scores_of(coefficients) if base_scores is None else torch.zeros_like(costs)
    scores = added if base_scores is None else base_scores
    direction = torch.zeros_like(costs)
    direction_scores = torch.zeros_like(costs)
    previous_gradient = torch.zeros_like(costs)
    previous_size = costs.new_ones(costs.size(1))
    while True:
        errors = slack(signs, scores).relu()
        objective = (coefficients * added / 2 + costs * hinge_loss(signs, scores)).sum()
        gradient = coefficients - 2 * costs * signs * errors
        gradient_scores = scores_of(gradient)
        size = (gradient * gradient_scores).sum(0)
        # This is Polak and Ribière's rule.
        momentum = ((size - (previous_gradient * gradient_scores).sum(0)) / previous_size).relu()
        direction = momentum * direction - gradient
        direction_scores = momentum * direction_scores - gradient_scores
        previous_gradient = gradient
        previous_size = size.clamp(min=1e-12)

        length = _line_search(coefficients, scores, direction, direction_scores, signs, costs)
        coefficients = coefficients + length * direction
        scores = scores + length * direction_scores
        added = added + length * direction_scores
        yield Step(coefficients, scores, size.sum() / 2 / objective)


def _line_search(
    coefficients: Tensor,
    scores: Tensor,
    direction: Tensor,
    direction_scores: Tensor,
    signs: Tensor,
    costs: Tensor,
) -> Tensor:
    """Return the best step length for each class, by Newton's method on a piecewise quadratic."""
    slope = (direction_scores * coefficients).sum(0)
    curvature = (direction_scores * direction).sum(0).relu()
    shortfall = slack(signs, scores)
    gain = signs * direction_scores
    weighted_gain = 2 * costs * gain
    length = torch.zeros_like(slope)
    for _ in range(_NEWTON_STEPS):
        errors = (shortfall - length * gain).relu()
        first = slope + length * curvature - (weighted_gain * errors).sum(0)
        second = curvature + (weighted_gain * gain * errors.sign()).sum(0)
        length = length - first / second.clamp(min=1e-12)
    return length
