"""Every adjacency format that PyG knows, as one edge list."""

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, SparseTensor

from tg_textgraph._errors import InputError
from tg_textgraph.ops.memo import memo


def to_edge_list(adjacency: Adj, edge_weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Return ``(edge_index, edge_weight)``, with the edges in the order they were stored.

    As in PyG, a sparse matrix is read target by source, and brings its own weights.
    """
    if isinstance(adjacency, EdgeIndex):
        return adjacency.as_tensor(), edge_weight
    if isinstance(adjacency, Tensor) and adjacency.layout == torch.strided:
        return adjacency, edge_weight
    if edge_weight is not None:
        raise InputError("A sparse matrix holds its own weights: pass no edge_weight with it.")
    if isinstance(adjacency, SparseTensor):
        offsets, sources, weights = adjacency.csr()
    elif isinstance(adjacency, Tensor):
        matrix = adjacency.to_sparse_csr()
        offsets, sources, weights = matrix.crow_indices(), matrix.col_indices(), matrix.values()
    else:
        raise InputError(
            f"edge_index must be a tensor or a SparseTensor, not a {type(adjacency).__name__}."
        )

    def expand() -> Tensor:
        targets = torch.repeat_interleave(offsets.diff(), output_size=len(sources))
        return torch.stack([sources, targets]).long()

    return memo([offsets, sources], "edge list", expand), weights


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


def check_edge_ends(edge_index: Tensor, num_sources: int, num_targets: int) -> None:
    """The kernels trust their indices, so this runs before any of them sees a graph."""
    if edge_index.size(1) >= 2**31:
        raise InputError("A graph may have at most 2,147,483,647 edges. Prune it.")
    for ends, count in zip(edge_index, (num_sources, num_targets), strict=True):
        if len(ends) and (ends.min() < 0 or ends.max() >= count):
            raise InputError(
                f"edge_index refers to nodes {int(ends.min())} to {int(ends.max())}, "
                f"but x has {count} rows."
            )
