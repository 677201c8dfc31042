"""The addition of new documents to a graph that is already built."""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD
from tg_textgraph.graph.relations import BUILT_IN, EdgeType, add_edges, padded
from tg_textgraph.graph.targets import UNLABELLED


def with_documents(
    data: Data, blocks: Mapping[EdgeType, tuple[sparse.coo_array, int]], x: Tensor | None
) -> Data:
    """Return a copy of the graph with new document nodes at its end.

    Each block is a matrix ``[sources, new documents]`` with the node number of its first source.
    """
    words, _ = blocks["word", BUILT_IN, "document"]
    size = data.num_nodes
    count = words.shape[1]
    larger = copy.copy(data)
    x = _inputs(data, words.T.tocsr()) if x is None else x
    add_edges(larger, {edge: (*block, size) for edge, block in blocks.items()})
    for name in data.node_attrs():
        larger[name] = padded(data[name], count, 0)
    if "y" in data.node_attrs():
        larger.y[size:] = torch.nan if data.y.is_floating_point() else UNLABELLED
    larger.x[size:] = x.to(larger.x)
    if "num_nodes" in larger:
        larger.num_nodes = size + count
    return larger


def share_edges(data: Data, originals: Tensor, copies: Tensor) -> None:
    """Give each copy of a document the relations, links and names of its original, in place.

    The copy only receives them. It gets no edge from a name that the original alone has, because
    a new document would not find that name in the graph.
    """
    sources, targets = data.edge_index
    copy_of = torch.full_like(data.node_type, -1)
    copy_of[originals] = copies
    kinds = data.node_type[sources]
    relations = torch.tensor(list(data.get("relation_names", ())), dtype=torch.long)
    is_shared_name = (kinds > TOPIC) & (targets.bincount(minlength=data.num_nodes)[sources] > 1)
    is_extra = (kinds == DOCUMENT) | is_shared_name | torch.isin(data.edge_type, relations)
    edges = is_extra & (copy_of[targets] >= 0)
    more = torch.stack([sources[edges], copy_of[targets[edges]]])
    data.edge_index = torch.cat([data.edge_index, more], dim=1)
    data.edge_weight = torch.cat([data.edge_weight, data.edge_weight[edges]])
    data.edge_type = torch.cat([data.edge_type, data.edge_type[edges]])


def _inputs(data: Data, words: sparse.csr_array) -> Tensor:
    """Return the rows of ``x`` for new documents, given their TF-IDF weights."""
    of_words, of_documents = (data.x[data.node_type == kind].cpu() for kind in (WORD, DOCUMENT))
    if data.x.is_floating_point():
        sums = words @ of_words.numpy()
        return torch.from_numpy(normalize(sums)) * of_documents.norm(dim=1).mean()
    if len(of_documents.unique()) == 1:
        return of_documents[:1]
    return of_words[np.ravel(words.argmax(axis=1))]


def renumbered(data: Data, order: Tensor) -> Data:
    """Return a copy in which node ``i`` is the given graph's node ``order[i]``."""
    moved = copy.copy(data)
    order = order.to(data.edge_index.device)
    for name in data.node_attrs():
        moved[name] = data[name][order]
    moved.edge_index = order.argsort()[data.edge_index]
    return moved
