"""Conversion of every adjacency format of PyG to an edge list."""

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, SparseTensor

from tg_textgraph._errors import InputError
from tg_textgraph.ops.memo import hold, memo_of


def to_edge_list(adjacency: Adj, edge_weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Return ``(edge_index, edge_weight)``, with the edges in the order they were stored.

    As in PyG, the rows of a sparse matrix are targets, and its values are the edge weights.
    """
    if isinstance(adjacency, EdgeIndex):
        return adjacency.as_tensor(), edge_weight
    if isinstance(adjacency, Tensor) and adjacency.layout == torch.strided:
        return adjacency, edge_weight
    if edge_weight is not None:
        raise InputError("A sparse matrix holds its own weights: pass no edge_weight with it.")
    if isinstance(adjacency, SparseTensor):
        offsets, sources, weights = adjacency.csr()
        return _expanded(offsets, sources, by_target=True), weights
    if not isinstance(adjacency, Tensor):
        raise InputError(
            f"edge_index must be a tensor or a SparseTensor, not a {type(adjacency).__name__}."
        )
    if adjacency.layout == torch.sparse_coo:
        # Repeated entries add up, as repeated edges do. Only autograd needs them to be merged.
        matrix = adjacency.coalesce() if adjacency.requires_grad else adjacency
        ends = matrix._indices()  # noqa: SLF001 (torch's documented way to an uncoalesced tensor)
        weights = matrix.values() if matrix.is_coalesced() else matrix._values()  # noqa: SLF001
        return memo_of(ends).get("edge list", lambda: _held(ends.flip(0))), weights
    if adjacency.layout == torch.sparse_csc:
        offsets = adjacency.ccol_indices()
        targets = adjacency.row_indices()
        return _expanded(offsets, targets, by_target=False), adjacency.values()
    matrix = adjacency.to_sparse_csr()
    return _expanded(matrix.crow_indices(), matrix.col_indices(), by_target=True), matrix.values()


def _expanded(offsets: Tensor, others: Tensor, by_target: bool) -> Tensor:
    def expand() -> Tensor:
        own = torch.repeat_interleave(offsets.diff(), output_size=len(others))
        return _held(torch.stack([others, own] if by_target else [own, others]).long())

    return memo_of(offsets).joined(memo_of(others)).get(("edge list", by_target), expand)


def _held(edge_index: Tensor) -> Tensor:
    """Return the edge list, marked as trusted so that it is not hashed again at every use."""
    hold(edge_index)
    return edge_index
