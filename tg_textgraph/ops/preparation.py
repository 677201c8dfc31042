"""A context in which the layers use a graph without checking it at every call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import Adj, SparseTensor

from tg_textgraph._errors import InputError
from tg_textgraph.ops.memo import hold, release


@contextmanager
def prepared(*graph: Data | HeteroData | Adj | None) -> Iterator[None]:
    """Let the layers sort and normalise a graph once, and then use it without checking it.

    Outside this block, a layer reads all the edges at each call to see whether they have changed,
    which also forces a GPU to synchronise. Inside it, a layer only notices in-place torch
    operations, so do not write to the graph through NumPy or ``.data``. Nothing is copied.

    Args:
        graph: A ``Data`` or a ``HeteroData``, or the tensors that you pass to the layers. They
            must be on their device already.

    Example:
        >>> from tg_textgraph.nn import TextGCNConv
        >>> ids, edge_index = torch.arange(3)[:, None], torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> with prepared(ids, edge_index):
        ...     TextGCNConv(3, 2)(ids, edge_index).shape
        torch.Size([3, 2])
    """
    for part in graph:
        if not isinstance(part, Data | HeteroData | Tensor | SparseTensor | None):
            raise InputError(f"prepared takes graphs and tensors, not a {type(part).__name__}.")
    tensors = [tensor for part in graph for tensor in dense_tensors(part)]
    # Tensors that an outer block holds stay held after this one.
    held = [tensor for tensor in tensors if hold(tensor)]
    try:
        yield
    finally:
        for tensor in held:
            release(tensor)


def dense_tensors(part: Any) -> list[Tensor]:
    """Return the plain tensors that a graph or an adjacency of any format is stored in."""
    if isinstance(part, Data | HeteroData):
        values = [value for store in part.stores for value in store.values()]
        return [tensor for value in values for tensor in dense_tensors(value)]
    if isinstance(part, EdgeIndex):
        return [part.as_tensor()]
    if isinstance(part, SparseTensor):
        return [tensor for tensor in part.csr() if tensor is not None]
    if not isinstance(part, Tensor):
        return []
    if part.layout == torch.sparse_coo:
        return [part._indices(), part._values()]  # noqa: SLF001 (it may be uncoalesced)
    if part.layout == torch.sparse_csr:
        return [part.crow_indices(), part.col_indices(), part.values()]
    if part.layout == torch.sparse_csc:
        return [part.ccol_indices(), part.row_indices(), part.values()]
    return [part] if part.layout == torch.strided else []
