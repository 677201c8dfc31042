"""The attention coefficients of a GAT, which keep one number for each edge and head.

The operators here are written in torch's own, for any device. ``cpu_attention`` has faster ones.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from tg_textgraph.ops import cpu_attention
from tg_textgraph.ops.edges import check_edge_ends_once


def edge_attention(
    source_score: Tensor,
    target_score: Tensor,
    edge_score: Tensor | None,
    edge_index: Tensor,
    negative_slope: float,
) -> Tensor:
    """Return the softmax of the scores over each node's incoming edges, as ``[edges, heads]``.

    An edge's score is the leaky ReLU of the sum of its source's, its target's and its own. Each of
    those has one column for each head.
    """
    dtype = torch.promote_types(source_score.dtype, torch.float32)
    wide_edge_score = None if edge_score is None else edge_score.to(dtype)
    scores = source_score.to(dtype), target_score.to(dtype), wide_edge_score
    return _attention(*scores, edge_index, negative_slope).to(source_score.dtype)


def _summed_scores(source: Tensor, target: Tensor, edge: Tensor | None, index: Tensor) -> Tensor:
    scores = source.index_select(0, index[0]) + target.index_select(0, index[1])
    return scores if edge is None else scores + edge


@torch.library.custom_op(
    "tg_textgraph::attention", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe]
)
def _attention(
    source: Tensor, target: Tensor, edge: Tensor | None, edge_index: Tensor, slope: float
) -> Tensor:
    check_edge_ends_once(edge_index, len(source), len(target))
    if source.is_cpu:
        return cpu_attention.attention(source, target, edge, edge_index, slope)
    scores = F.leaky_relu(_summed_scores(source, target, edge, edge_index), slope)
    return softmax(scores, edge_index[1].long(), num_nodes=len(target))


@_attention.register_fake
def _(source: Tensor, _target: Tensor, _edge: Any, edge_index: Tensor, _slope: float) -> Tensor:
    return source.new_empty(edge_index.size(1), source.size(1))


def _score_gradients(
    grad: Tensor,
    alpha: Tensor,
    source: Tensor,
    target: Tensor,
    edge: Tensor | None,
    edge_index: Tensor,
    slope: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the sources', the targets' and the edges' scores."""
    sources, targets = edge_index.long()
    mean = scatter(grad * alpha, targets, dim_size=len(target))
    by_edge = alpha * (grad - mean.index_select(0, targets))
    by_edge = by_edge.where(_summed_scores(source, target, edge, edge_index) > 0, slope * by_edge)
    by_source = scatter(by_edge, sources, dim_size=len(source))
    return by_source, scatter(by_edge, targets, dim_size=len(target)), by_edge


_fast_score_gradients = torch.library.custom_op(
    "tg_textgraph::score_gradients", _score_gradients, mutates_args=()
)
_fast_score_gradients.register_kernel("cpu", cpu_attention.score_gradients)


@_fast_score_gradients.register_fake
def _(_grad: Tensor, alpha: Tensor, source: Tensor, target: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return tuple(like.new_empty(like.shape) for like in (source, target, alpha))


def _save_attention(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.slope = inputs
    ctx.save_for_backward(output, *tensors)


def _attention_gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    # A second derivative needs operators that autograd can follow.
    gradients: Any = _score_gradients if torch.is_grad_enabled() else _fast_score_gradients
    by_source, by_target, by_edge = gradients(grad, *ctx.saved_tensors, ctx.slope)
    return by_source, by_target, by_edge if ctx.needs_input_grad[2] else None, None, None


_attention.register_autograd(_attention_gradients, setup_context=_save_attention)
