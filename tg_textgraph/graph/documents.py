"""One small graph for each document: its words, joined where they share a window."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.text.vocabulary import Tokens


def window_graphs(tokens: Tokens, window: int) -> tuple[Data, dict[str, Tensor]]:
    """All the graphs joined, and their ``slices``, as an ``InMemoryDataset`` keeps them.

    An edge weighs the number of windows that hold both words, once for each pair of their
    positions. A document without a word has one node, whose id is the number of words.
    """
    size, documents, lengths = len(tokens.words) + 1, tokens.documents(), np.diff(tokens.offsets)
    empty = np.flatnonzero(lengths == 0) * size + size - 1
    keys, nodes = np.unique(np.append(documents * size + tokens.ids, empty), return_inverse=True)
    starts = np.searchsorted(keys, np.arange(len(tokens) + 1) * size)

    places = np.arange(len(documents)) - tokens.offsets[documents]
    last_window = np.minimum(places, np.maximum(lengths - window, 0)[documents])
    pairs, counts = [], []
    for gap in range(1, window):
        first = np.flatnonzero(places + gap < lengths[documents])
        first = first[nodes[first] != nodes[first + gap]]
        pairs += [
            nodes[a] * len(keys) + nodes[b] for a, b in ((first, first + gap), (first + gap, first))
        ]
        counts += 2 * [last_window[first] - np.maximum(places[first] + gap - window + 1, 0) + 1]
    edges, slots = np.unique(np.concatenate(pairs), return_inverse=True)
    weights = np.bincount(slots, np.concatenate(counts), len(edges)).astype(np.float32)
    ends = np.stack(np.divmod(edges, len(keys)))

    cuts = torch.from_numpy(np.searchsorted(ends[0], starts))
    x, edge_index = (keys % size)[:, None], ends - starts[keys[ends[0]] // size]
    data = Data(*map(torch.from_numpy, (x, edge_index)), edge_weight=torch.from_numpy(weights))
    return data, {"x": torch.from_numpy(starts), "edge_index": cuts, "edge_weight": cuts}
