"""The assembly of a PyG ``Data`` from blocks of its adjacency matrix, and counts of its parts."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data

from tg_textgraph._kernels import kernel
from tg_textgraph.graph.nodes import NODE_TYPES

DOCUMENT, WORD, TOPIC = range(len(NODE_TYPES))


def assemble(blocks: Mapping[tuple[int, int], sparse.csr_array], sizes: Sequence[int]) -> Data:
    """Return the undirected graph of the blocks, which are keyed by row and column node type.

    A block between two types is mirrored; a block within one must be symmetric. Edges come
    out sorted by source and then target. Only pairs of types that have edges get an
    ``edge_type``, because ``Data.to_heterogeneous`` needs ids without gaps.
    """
    directed = {}
    for (source, target), block in blocks.items():
        if block.nnz:
            directed[source, target] = block
            if source != target:
                directed[target, source] = block.T.tocsr()

    types = range(len(sizes))
    starts = np.cumsum([0, *sizes])
    # For each node, the number of its edges to each type of node, and their edge_type.
    runs = np.zeros((starts[-1], len(sizes)), np.int64)
    run_types = np.zeros_like(runs)
    for edge_type, ((source, target), block) in enumerate(directed.items()):
        runs[starts[source] : starts[source + 1], target] = np.diff(block.indptr)
        run_types[starts[source] : starts[source + 1], target] = edge_type
    run_starts = (np.cumsum(runs) - runs.ravel()).reshape(runs.shape)

    edge_index = np.empty((2, runs.sum()), np.int64)
    edge_weight = np.empty(runs.sum(), np.float32)
    for (source, target), block in directed.items():
        first = starts[source]
        _place(
            block.indptr, block.indices, block.data, first, starts[target],
            run_starts[first:, target].copy(), edge_index, edge_weight,
        )  # fmt: skip
    return Data(
        x=torch.arange(starts[-1])[:, None],
        edge_index=torch.from_numpy(edge_index),
        edge_weight=torch.from_numpy(edge_weight),
        edge_type=torch.from_numpy(np.repeat(run_types.ravel(), runs.ravel())),
        node_type=torch.from_numpy(np.repeat(types, sizes)).long(),
    )


def add_nodes(data: Data, sizes: Mapping[str, int]) -> None:
    """Add nodes of new types, with ids of their own, to a graph from :func:`assemble` in place."""
    if sizes:
        data.node_type_names = dict(enumerate(sizes, len(NODE_TYPES)))
        kinds = np.repeat(list(data.node_type_names), list(sizes.values()))
        data.node_type = torch.cat([data.node_type, torch.from_numpy(kinds)])
        data.x = torch.arange(len(data.node_type))[:, None]


def node_type_names(data: Data) -> list[str]:
    """Return the name of each value of ``data.node_type``."""
    return [*NODE_TYPES, *data.get("node_type_names", {}).values()]


def graph_counts(data: Data) -> dict[str, int]:
    """Return the numbers of documents, words and topics, and of the edges between them.

    Word-word edges are counted in both directions, and all others in one.
    """
    count = len(NODE_TYPES) + 1  # The last type stands for all others.
    kinds = data.node_type.clamp(max=count - 1).to(torch.uint8)
    pairs = kinds[data.edge_index[0]] * count + kinds[data.edge_index[1]]
    edges = pairs.bincount(minlength=count**2).view(count, -1).tolist()
    nodes = kinds.bincount(minlength=count).tolist()
    return {
        "documents": nodes[DOCUMENT],
        "words": nodes[WORD],
        "topics": nodes[TOPIC],
        "doc_word_edges": edges[DOCUMENT][WORD],
        "word_word_edges": edges[WORD][WORD],
        "doc_topic_edges": edges[DOCUMENT][TOPIC],
        "word_topic_edges": edges[WORD][TOPIC],
    }


def wordless_documents(data: Data) -> torch.Tensor:
    """Return a mask of the documents that get no edge of positive weight from another node."""
    sources, targets = data.edge_index
    degree = data.edge_weight.new_zeros(data.num_nodes)
    degree.index_add_(0, targets, data.edge_weight.masked_fill(sources == targets, 0))
    return (degree == 0) & (data.node_type == DOCUMENT)


@kernel
def _place(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    first_source: int,
    first_target: int,
    slots: np.ndarray,
    edge_index: np.ndarray,
    edge_weight: np.ndarray,
) -> None:
    """Write row ``r`` of a CSR block into the edge list, from position ``slots[r]`` on."""
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            slot = slots[row] + entry - offsets[row]
            edge_index[0, slot] = first_source + row
            edge_index[1, slot] = first_target + columns[entry]
            edge_weight[slot] = values[entry]
