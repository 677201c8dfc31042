"""Conjugate gradients for the squared hinge loss, on any device.

The model is linear in its weights, so the best ones are a sum of one coefficient per document
times that document's gradient. The solver keeps those coefficients alone, and so its state and
its line search never touch the large weight tables. Classes step independently, side by side.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tg_textgraph.classify.linear.loss import hinge_loss, slack

_NEWTON_STEPS = 3


class _Step(NamedTuple):
    coefficients: Tensor
    scores: Tensor
    #: The most by which the objective exceeded its minimum before this step, as a share of it.
    gap: Tensor


def descend(
    gram: Callable[[Tensor], Tensor],
    signs: Tensor,
    costs: Tensor,
    start: Tensor,
    coefficients: Tensor | None = None,
) -> Iterator[_Step]:
    """``gram`` gives what any coefficients add to the scores.

    ``start`` is ``gram(coefficients)`` or, with none, another model's scores to add to.
    """
    direction, moved, previous = (torch.zeros_like(signs) for _ in range(3))
    scores, previous_size = start, signs.new_ones(signs.size(1))
    added = torch.zeros_like(signs) if coefficients is None else start
    coefficients = added if coefficients is None else coefficients
    while True:
        errors = slack(signs, scores).relu()
        objective = (coefficients * added / 2 + costs * hinge_loss(signs, scores)).sum()
        gradient = coefficients - 2 * costs * signs * errors
        image = gram(gradient)
        size = (gradient * image).sum(0)
        # Polak and Ribière's rule.
        momentum = ((size - (previous * image).sum(0)) / previous_size).relu()
        direction, moved = momentum * direction - gradient, momentum * moved - image
        previous, previous_size = gradient, size.clamp(min=1e-12)

        length = _line_search(coefficients, scores, direction, moved, signs, costs)
        coefficients, scores = coefficients + length * direction, scores + length * moved
        added = added + length * moved
        yield _Step(coefficients, scores, size.sum() / 2 / objective)


def _line_search(
    coefficients: Tensor,
    scores: Tensor,
    direction: Tensor,
    moved: Tensor,
    signs: Tensor,
    costs: Tensor,
) -> Tensor:
    """Per class, the best length of step, by Newton's method on a piecewise quadratic."""
    slope, curvature = (moved * coefficients).sum(0), (moved * direction).sum(0).relu()
    shortfall, gain = slack(signs, scores), signs * moved
    weighted_gain = 2 * costs * gain
    length = torch.zeros_like(slope)
    for _ in range(_NEWTON_STEPS):
        errors = (shortfall - length * gain).relu()
        first = slope + length * curvature - (weighted_gain * errors).sum(0)
        second = curvature + (weighted_gain * gain * errors.sign()).sum(0)
        length = length - first / second.clamp(min=1e-12)
    return length
