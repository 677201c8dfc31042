"""The steps of PyG's message passing, computed without a message for each edge.

Each function returns ``None`` for input that it does not cover, which PyG's own step then takes.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GATConv, Linear, MeanAggregation, MessagePassing
from torch_geometric.typing import Adj, Size
from torch_geometric.utils import degree
from torch_geometric.utils import spmm as stock_spmm

from tg_textgraph.ops import neighbour_sum, prepared
from tg_textgraph.ops.adjacency import to_edge_list
from tg_textgraph.ops.attention import edge_attention
from tg_textgraph.ops.memo import memo_of
from tg_textgraph.ops.product import head_sum
from tg_textgraph.ops.reuse import remembered


def propagate(
    layer: MessagePassing, adjacency: Adj, size: Size, x: Any, weights: Tensor | None
) -> Tensor | None:
    """Return the sum or mean of the messages ``weights * x_j`` for each target."""
    source, target = x if isinstance(x, tuple | list) else (x, None)
    has_heads = isinstance(layer, GATConv)
    is_reversed = layer.flow == "target_to_source"
    if not _is_dense_float(source) or not _is_covered(adjacency, matrices=has_heads):
        return None
    if is_reversed and target is not source and x is not source:
        return None
    num_targets = _num_targets(layer, adjacency, size, source, target)
    edge_index, _ = to_edge_list(adjacency, None)
    if is_reversed:
        flip = _flip if torch.compiler.is_compiling() else remembered(_flip)
        edge_index, _ = flip(edge_index, None)
    if has_heads:
        return _propagate_heads(layer, source, edge_index, weights, num_targets)
    return _propagate_rows(layer, source, edge_index, weights, num_targets)


def _propagate_rows(
    layer: MessagePassing, x: Tensor, edge_index: Tensor, weights: Tensor | None, num_targets: int
) -> Tensor | None:
    if layer.node_dim != -2 and (layer.node_dim, x.dim()) != (0, 2):
        return None
    if weights is not None and (weights.numel() != edge_index.size(1) or weights.is_complex()):
        return None
    if layer.explain:
        # The mask scales each message, so it can scale each weight in its place.
        weights = x.new_ones(edge_index.size(1)) if weights is None else weights
        weights = layer.explain_message(weights.view(-1, 1), num_targets)
    if weights is not None:
        weights = weights.flatten()
        x = x.to(torch.promote_types(x.dtype, weights.dtype))
    # The leading dimensions of a batch of signals on one graph become channels.
    x = x.movedim(-2, 0)
    mean = isinstance(layer.aggr_module, MeanAggregation)
    out = _aggregate(x.flatten(1), edge_index, weights, num_targets, mean)
    return out.unflatten(1, x.shape[1:]).movedim(0, -2).contiguous()


def _propagate_heads(
    layer: MessagePassing, x: Tensor, edge_index: Tensor, alpha: Tensor | None, num_targets: int
) -> Tensor | None:
    if alpha is None or x.dim() != 3 or alpha.shape != (edge_index.size(1), x.size(1)):
        return None
    weights = layer.explain_message(alpha, num_targets) if layer.explain else alpha
    x = x.to(torch.promote_types(x.dtype, weights.dtype))
    return head_sum(x, edge_index, weights, num_targets)


def spmm(matrix: Adj, x: Tensor, reduce: str = "sum") -> Tensor:
    """Return PyG's ``spmm``, the product of a sparse matrix whose rows are targets."""
    is_matrix = isinstance(matrix, Tensor) and matrix.layout != torch.strided
    is_covered = is_matrix and matrix.dense_dim() == 0 and _is_covered(matrix, matrices=True)
    is_product = is_covered and _is_dense_float(x) and x.shape[:-1] == matrix.shape[1:]
    if not is_product or reduce not in ("add", "sum", "mean"):
        return stock_spmm(matrix, x, reduce)
    return _aggregate(x, *to_edge_list(matrix, None), matrix.size(0), mean=reduce == "mean")


def attention(
    layer: GATConv, adjacency: Adj, size: Size, scores: Any, edge_attr: Tensor | None
) -> Tensor | None:
    """Return a GAT's attention coefficients after dropout, ``[edges, heads]``."""
    source, target = scores if isinstance(scores, tuple | list) else (scores, scores)
    reads_edges = layer.lin_edge is not None
    if not _is_dense_float(source) or source.dim() != 2 or layer.flow != "source_to_target":
        return None
    if not _is_covered(adjacency, matrices=not reads_edges):
        return None
    if reads_edges and (type(layer.lin_edge) is not Linear or layer.lin_edge.bias is not None):
        return None
    num_targets = _num_targets(layer, adjacency, size, source, target)
    edge_index, _ = to_edge_list(adjacency, None)
    if target is None:
        target = source.new_zeros(num_targets, source.size(1))

    edge_score = None
    if reads_edges and edge_attr is not None:
        if len(edge_attr) != edge_index.size(1) or edge_attr.dim() > 2 or not len(edge_attr):
            return None
        edge_attr = edge_attr.view(-1, 1) if edge_attr.dim() == 1 else edge_attr
        # The score is linear in the attributes, so only the unit vectors need to be transformed.
        units = torch.eye(edge_attr.size(1), dtype=edge_attr.dtype, device=edge_attr.device)
        transformed = layer.lin_edge(units).view(-1, layer.heads, layer.out_channels)
        edge_score = edge_attr @ (transformed * layer.att_edge).sum(-1)
    alpha = edge_attention(source, target, edge_score, edge_index, layer.negative_slope)
    return F.dropout(alpha, layer.dropout, layer.training)


def _aggregate(
    x: Tensor, edge_index: Tensor, weights: Tensor | None, num_targets: int, mean: bool
) -> Tensor:
    if not mean:
        return neighbour_sum(x, edge_index, weights, num_targets=num_targets)

    def count() -> Tensor:
        return degree(edge_index[1].long(), num_targets, torch.long).clamp(min=1)[:, None]

    # The sum of many half-precision rows can overflow where their mean does not.
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    total = partial(neighbour_sum, wide, edge_index, weights, num_targets=num_targets)
    if torch.compiler.is_compiling():
        return (total() / count()).to(x.dtype)
    with prepared(edge_index):  # The sum and the count then share one check of the edges.
        return (total() / memo_of(edge_index).get(("in-degree", num_targets), count)).to(x.dtype)


def _flip(edge_index: Tensor, _: None) -> tuple[Tensor, None]:
    return edge_index.flip(0), None


def _num_targets(
    layer: MessagePassing, adjacency: Adj, size: Size, source: Tensor, target: Tensor | None
) -> int:
    """Return the number of output rows, after PyG's own checks of the sizes."""
    sizes = layer._check_input(adjacency, size)  # noqa: SLF001
    sizes = sizes if layer.flow == "source_to_target" else sizes[::-1]
    for side, rows in enumerate((source, target)):
        if rows is not None:
            layer._set_size(sizes, side, rows)  # noqa: SLF001
    return sizes[0] if sizes[1] is None else sizes[1]


def _is_dense_float(x: Any) -> bool:
    is_dense = isinstance(x, Tensor) and x.layout == torch.strided
    return is_dense and x.is_floating_point() and x.dim() >= 2


def _is_covered(adjacency: Adj, matrices: bool) -> bool:
    """Return whether this is an edge list or, with ``matrices``, a matrix of unique entries."""
    if not isinstance(adjacency, Tensor):
        return False
    if adjacency.layout == torch.strided:
        return adjacency.dtype in (torch.int32, torch.int64)
    if adjacency.layout == torch.sparse_coo:
        return matrices and adjacency.is_coalesced()
    return matrices and adjacency.layout in (torch.sparse_csr, torch.sparse_csc)
