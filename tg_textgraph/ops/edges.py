"""Checks on an edge list."""

import torch
from torch import Tensor

from tg_textgraph._errors import InputError
from tg_textgraph.ops.memo import memo_of


def check_edge_shapes(edge_index: Tensor, edge_weight: Tensor | None) -> None:
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise InputError(
            "edge_index must hold whole numbers in the shape [2, edges], not "
            f"{edge_index.dtype} in the shape {list(edge_index.shape)}."
        )
    if edge_weight is not None and edge_weight.shape != edge_index.shape[1:]:
        raise InputError(
            f"There are {edge_index.size(1)} edges, but edge_weight has the shape "
            f"{list(edge_weight.shape)}. Give one weight per edge."
        )


def check_edge_ends_once(edge_index: Tensor, num_sources: int, num_targets: int) -> None:
    """Run :func:`check_edge_ends`, unless the same edges have passed it already."""
    ends = num_sources, num_targets
    memo_of(edge_index).get(ends, lambda: check_edge_ends(edge_index, *ends))


def check_edge_ends(edge_index: Tensor, num_sources: int, num_targets: int) -> None:
    """Raise an error if an edge refers to a missing node. The kernels do not check indices."""
    if edge_index.size(1) >= 2**31:
        raise InputError("A graph may have at most 2,147,483,647 edges. Prune it.")
    if not edge_index.size(1):
        return
    # All four bounds are read at once, so that the host waits for a GPU only once.
    bounds = torch.stack([bound for ends in edge_index for bound in ends.aminmax()]).view(2, 2)
    for (lowest, highest), count in zip(bounds.tolist(), (num_sources, num_targets), strict=True):
        if lowest < 0 or highest >= count:
            raise InputError(
                f"edge_index refers to nodes {lowest} to {highest}, but x has {count} rows."
            )
