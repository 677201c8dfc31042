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
