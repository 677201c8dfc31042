"""PyG's functions from a graph to a graph, such as ``gcn_norm``, run once for each graph."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from torch import Tensor
from torch_geometric import EdgeIndex

from tg_textgraph.ops.memo import Memo, hold, memo_of
from tg_textgraph.ops.preparation import dense_tensors

Graph = tuple[Tensor, Tensor | None]


def remembered(function: Callable[..., Graph]) -> Callable[..., Graph]:
    """Return ``function(edge_index, edge_attr, ...)``, changed to reuse its results.

    The edges that it returns must not depend on ``edge_attr``. They are then the same tensor at
    each call, and are sorted only once, even if the attributes are learned. Callers must not
    write to the results.
    """

    def call(edge_index: Any, edge_attr: Any = None, *args: Any, **kwargs: Any) -> Graph:
        def run() -> Graph:
            return function(edge_index, edge_attr, *args, **kwargs)

        options = *args, *kwargs.values()
        if not isinstance(edge_index, Tensor) or edge_index.requires_grad:
            return run()
        if any(isinstance(option, Tensor) for option in options):
            return run()

        size = edge_index.sparse_size() if isinstance(edge_index, EdgeIndex) else edge_index.shape
        key = function, type(edge_index), edge_index.layout, size, options, *kwargs
        edges = reduce(Memo.joined, map(memo_of, dense_tensors(edge_index)))

        def run_on_same_edges() -> Graph:
            new_edges, new_attr = run()
            return edges.get((key, "edges"), lambda: _private(new_edges)), new_attr

        def keep() -> Graph:
            new_edges, new_attr = run_on_same_edges()
            return new_edges, None if new_attr is None else _private(new_attr)

        if edge_attr is None:
            return edges.get(key, keep)
        if edge_attr.requires_grad:
            return run_on_same_edges()
        return edges.joined(memo_of(edge_attr)).get(key, keep)

    return call


def _private(tensor: Tensor) -> Tensor:
    """Return a trusted copy. The tensor may be the user's own, which a memo must not keep alive."""
    copy = tensor.detach().clone()
    for part in dense_tensors(copy):
        hold(part)
    return copy
