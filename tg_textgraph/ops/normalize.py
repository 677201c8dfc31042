"""The edge weights of the normalised adjacency matrix S = D^-1/2 (A + I) D^-1/2."""

import torch
from torch import Tensor

from tg_textgraph._errors import InputError

_BAD_WEIGHTS = (
    "Edge weights must be finite and not negative to be normalised. Fix them (for learned "
    "weights, with softplus or sigmoid), or pass normalize=False."
)


def edge_coefficients(
    edge_index: Tensor,
    edge_weight: Tensor,
    num_sources: int,
    num_targets: int | None,
    normalize: bool,
    add_self_loops: bool,
) -> tuple[Tensor, Tensor | None]:
    """Return the final weight of each edge, in the given order, and of each node's added loop.

    A node that already has a loop keeps it, and its added loop gets weight 0. A node's degree is
    the sum of its incoming weights. ``num_targets`` marks a bipartite graph, where a source's
    degree is the sum of its outgoing weights.
    """
    sources = edge_index[0]
    targets = edge_index[1]
    loops = None
    if add_self_loops:
        has_loop = edge_weight.new_zeros(num_sources)
        has_loop = has_loop.index_add(0, targets, (sources == targets).to(edge_weight.dtype))
        loops = (has_loop == 0).to(edge_weight.dtype)
    if not normalize:
        return edge_weight, loops
    check_weights(edge_weight)

    def inverse_root_degree(ends: Tensor, count: int) -> Tensor:
        degree = edge_weight.new_zeros(count) if loops is None else loops
        return inverse_root(degree.index_add(0, ends, edge_weight))

    if num_targets is None:
        left = right = inverse_root_degree(targets, num_sources)
    else:
        left = inverse_root_degree(targets, num_targets)
        right = inverse_root_degree(sources, num_sources)
    weights = left.index_select(0, targets) * edge_weight
    weights = weights * right.index_select(0, sources)
    return weights, None if loops is None else loops * left * right


def inverse_root(degree: Tensor) -> Tensor:
    """Return 1 / sqrt(degree), or 0 for a node without edges."""
    return degree.masked_fill(degree == 0, torch.inf).rsqrt()


def check_weights(edge_weight: Tensor) -> None:
    """Refuse weights that cannot be normalised."""
    valid = ((edge_weight >= 0) & (edge_weight < torch.inf)).all()
    if torch.compiler.is_compiling():
        torch._assert_async(valid, _BAD_WEIGHTS)
    elif not valid:
        raise InputError(_BAD_WEIGHTS)
