"""One small graph for each document: its words, joined where they share a window."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.text.vocabulary import Tokens


def window_graphs(tokens: Tokens, window: int) -> tuple[Data, dict[str, Tensor]]:
    """Return all documents' graphs joined, and their ``slices``, for an ``InMemoryDataset``.

    An edge's weight is the number of windows that contain both words, counted once for each pair of
    their positions. A document without a word has one node, whose id is the number of words.
    """
    size = len(tokens.words) + 1
    documents = tokens.documents()
    lengths = np.diff(tokens.offsets)
    empty = np.flatnonzero(lengths == 0) * size + size - 1
    keys, nodes = np.unique(np.append(documents * size + tokens.ids, empty), return_inverse=True)
    starts = np.searchsorted(keys, np.arange(len(tokens) + 1) * size)

    places = np.arange(len(documents)) - tokens.offsets[documents]
    last_window = np.minimum(places, np.maximum(lengths - window, 0)[documents])
    pairs = []
    counts = []
    for gap in range(1, window):
        first = np.flatnonzero(places + gap < lengths[documents])
        first = first[nodes[first] != nodes[first + gap]]
        second = first + gap
        shared = last_window[first] - np.maximum(places[first] + gap - window + 1, 0) + 1
        for source, target in ((first, second), (second, first)):
            pairs.append(nodes[source] * len(keys) + nodes[target])
            counts.append(shared)
    edges, slots = np.unique(np.concatenate(pairs), return_inverse=True)
    weights = np.bincount(slots, np.concatenate(counts), len(edges)).astype(np.float32)
    ends = np.stack(np.divmod(edges, len(keys)))

    cuts = torch.from_numpy(np.searchsorted(ends[0], starts))
    x = (keys % size)[:, None]
    edge_index = ends - starts[keys[ends[0]] // size]
    data = Data(
        x=torch.from_numpy(x),
        edge_index=torch.from_numpy(edge_index),
        edge_weight=torch.from_numpy(weights),
    )
    return data, {"x": torch.from_numpy(starts), "edge_index": cuts, "edge_weight": cuts}
