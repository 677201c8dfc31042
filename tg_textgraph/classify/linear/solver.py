"""Fitting a :class:`SkipGCN`: a convex problem, solved by conjugate gradients.

Each class minimises ``sum(weight**2 / variance) / 2 + sum(cost * max(0, 1 - sign * score)**2)``.
The model is linear in its weights, so the best ones are a sum of one coefficient per document
times that document's gradient. The solver keeps those coefficients alone, and so its state and
its line search never touch the large weight tables. Classes step independently, side by side.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from tg_textgraph.classify.linear.loss import hinge_loss, slack
from tg_textgraph.nn import SkipGCN
from tg_textgraph.ops import neighbour_sum

_MOST_STEPS = 150
_ROUGH_STEPS = 20
_STEPS_PER_CHECK = 5
# It stops when the objective is provably within this share of its minimum.
_GAP = 0.03
_NEWTON_STEPS = 3
_LEAST_SCALE = 0.25


class Problem:
    """Attached documents, with a model that has weights for their nodes alone."""

    def __init__(
        self, data: HeteroData, sizes: Mapping[str, int], classes: int, device: torch.device
    ) -> None:
        self.sizes, self.device = sizes, device
        self.data = copy.copy(data).apply(lambda t: t.float() if t.is_floating_point() else t)
        self.data = self.data.to(device)
        self.nodes = {kind: self.data[kind].n_id for kind in sizes if len(data[kind].n_id)}
        for kind, nodes in self.nodes.items():
            self.data[kind].n_id = torch.arange(len(nodes), device=device)
        used = {kind: len(nodes) for kind, nodes in self.nodes.items()}
        self.model = blank_model(used, data["document"].x.size(1), classes, device)

    def in_whole_graph(self) -> HeteroData:
        """The documents as a model of the whole graph reads them."""
        data = copy.copy(self.data)
        for kind, nodes in self.nodes.items():
            data[kind].n_id = nodes
        return data

    def class_counts(self, members: Tensor) -> dict[str, Tensor]:
        """By node type, ``[nodes, classes]``: how many documents of each class contain the node."""
        counts: dict[str, Tensor] = {}
        for kind in ("word", "phrase", "piece"):
            if kind in self.nodes:
                target, sent = (
                    ("word", counts["word"]) if kind == "piece" else ("document", members)
                )
                edges = self.data[kind, "in", target].edge_index.flip(0)
                counts[kind] = neighbour_sum(sent, edges, num_targets=len(self.nodes[kind]))
        return counts

    def nb_scales(self, members: Tensor) -> dict[str, Tensor]:
        return {
            kind: nb_scale(sums, self.sizes[kind])
            for kind, sums in self.class_counts(members).items()
        }

    def solve(
        self,
        signs: Tensor,
        costs: Tensor,
        variances: Mapping[str, Tensor],
        watch: Callable[[Tensor], None],
        rough: bool = False,
    ) -> Tensor:
        """Fit the model, and return every document's scores. Rows that cost 0 are only scored.

        Args:
            signs: ``[documents, classes]``, 1 for a member and -1 otherwise.
            costs: What each of those errors costs.
            variances: The prior variance of each of the model's parameters, by name.
            watch: Gets the scores after each step.
            rough: Stop early, when the classes' order has settled but the margins have not.
        """
        gram = _GramProduct(self.model, self.data, variances)
        steps = _descend(gram, signs, costs, torch.zeros_like(signs))
        for number, step in enumerate(islice(steps, _ROUGH_STEPS if rough else _MOST_STEPS), 1):
            watch(step.scores)
            if number % _STEPS_PER_CHECK == 0 and step.close:  # Rarely, since it makes a GPU wait.
                break
        return gram(step.coefficients)

    def coefficients(
        self,
        signs: Tensor,
        costs: Tensor,
        variances: Mapping[str, Tensor],
        start: Tensor,
        steps: int,
    ) -> Tensor:
        """Those of the least change to another model, which gives the scores ``start``."""
        descent = _descend(_GramProduct(self.model, self.data, variances), signs, costs, start)
        return next(islice(descent, steps - 1, None)).coefficients

    def whole_model(self) -> SkipGCN:
        """The fitted model, with weights for every node of the graph."""
        channels, classes = self.model.weight.shape
        whole = blank_model(self.sizes, channels, classes, self.device).requires_grad_(False)
        for kind, conv in whole.convs.items():
            if kind in self.nodes:  # Unknown words add their zeros to node 0.
                conv.weight.index_add_(0, self.nodes[kind], self.model.convs[kind].weight.detach())
        whole.weight.copy_(self.model.weight.detach())
        whole.bias.copy_(self.model.bias.detach())
        return whole


def blank_model(
    sizes: Mapping[str, int], in_channels: int, classes: int, device: torch.device
) -> SkipGCN:
    """A model whose weights are all zero, made without a draw from torch's random state."""
    with torch.device("meta"):
        model = SkipGCN(sizes, in_channels, classes)
    for parameter in model.to_empty(device=device).parameters():
        parameter.detach().zero_()
    return model


def nb_scale(counts: Tensor, nodes: int) -> Tensor:
    """A factor on each weight's prior variance, from its node's naive Bayes log-count ratio.

    This is the feature scaling of Wang and Manning's NBSVM. The graph has ``nodes`` of this type.
    """

    def log_shares(counts: Tensor) -> Tensor:
        return counts.log1p() - (counts.sum(0) + nodes).log()

    ratio = log_shares(counts) - log_shares((counts.sum(1, keepdim=True) - counts).relu())
    return _LEAST_SCALE + ratio**2 / 2


class _GramProduct:
    """Sets the weights that coefficients stand for, and returns the scores that these give."""

    def __init__(self, model: SkipGCN, data: HeteroData, variances: Mapping[str, Tensor]) -> None:
        self.model, self.data = model, data
        self.parameters = dict(model.named_parameters())
        self.variances = variances
        with torch.enable_grad():
            self.scores = model(data)

    def __call__(self, coefficients: Tensor) -> Tensor:
        gradients = torch.autograd.grad(self.scores, list(self.parameters.values()), coefficients)
        for (name, parameter), gradient in zip(self.parameters.items(), gradients, strict=True):
            torch.mul(gradient, self.variances[name], out=parameter.detach())
        with torch.enable_grad():
            self.scores = self.model(self.data)
        return self.scores.detach()


class _Step(NamedTuple):
    coefficients: Tensor
    scores: Tensor
    #: Whether the objective was near its minimum before this step.
    close: Tensor


def _descend(gram: _GramProduct, signs: Tensor, costs: Tensor, start: Tensor) -> Iterator[_Step]:
    coefficients, direction, moved, previous = (torch.zeros_like(signs) for _ in range(4))
    scores, previous_size = start, signs.new_ones(signs.size(1))
    while True:
        errors = slack(signs, scores).relu()
        objective = (coefficients * (scores - start) / 2 + costs * hinge_loss(signs, scores)).sum()
        gradient = coefficients - 2 * costs * signs * errors
        image = gram(gradient)
        size = (gradient * image).sum(0)
        # Polak and Ribière's rule.
        momentum = ((size - (previous * image).sum(0)) / previous_size).relu()
        direction, moved = momentum * direction - gradient, momentum * moved - image
        previous, previous_size = gradient, size.clamp(min=1e-12)

        length = _line_search(coefficients, scores, direction, moved, signs, costs)
        coefficients, scores = coefficients + length * direction, scores + length * moved
        yield _Step(coefficients, scores, size.sum() / 2 <= _GAP * objective)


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
