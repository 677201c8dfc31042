"""The default model as one convolution on a plain graph, which is what PyG's explainers take.

The model is linear, so each feature can be a node that sends its row of weights to the documents.
"""

from collections.abc import Mapping

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data

from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.blocks import Blocks
from tg_textgraph.nn import SkipGCN, TextGCNConv

#: By ``node_type``. A component is one dimension of the PMI vectors, or of the encoder's.
KINDS = ("document", "word", "topic", "phrase", "piece", "component")


def blank_model(
    sizes: Mapping[str, int], in_channels: int, classes: int, device: torch.device
) -> SkipGCN:
    """A model whose weights are all zero, made without a draw from torch's random state."""
    with torch.device("meta"):
        model = SkipGCN(sizes, in_channels, classes)
    for parameter in model.to_empty(device=device).parameters():
        parameter.detach().zero_()
    return model


def as_convolution(weights: Mapping[str, np.ndarray], sizes: Mapping[str, int]) -> TextGCNConv:
    bias = torch.tensor(weights["bias"])
    rows = {"document": 1, **sizes}
    tables = [
        weights.get(f"convs.{kind}.weight", np.zeros((rows[kind], len(bias)), np.float32))
        for kind in KINDS
        if kind in rows
    ]
    weight = torch.from_numpy(np.concatenate([*tables, weights["weight"]]))
    with torch.device("meta"):
        conv = TextGCNConv(*weight.shape, bias=True, normalize=False)
    conv.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return conv.eval()


def as_graph(graph: WordGraph, blocks: Blocks, documents: list[str]) -> Data:
    """The documents, which share the id 0, and then the features that they have."""
    features = blocks.features()
    features["component"] = sparse.csr_array(blocks.x)
    nodes, sizes = blocks.nodes | {"component": np.arange(blocks.x.shape[1])}, graph.sizes
    ids, names, kinds, parts = [0] * len(documents), list(documents), [0] * len(documents), []
    start = 1
    for kind in (kind for kind in KINDS if kind in features):
        used = np.flatnonzero(abs(features[kind]).sum(axis=0))
        parts.append(features[kind][:, used])
        ids += (start + nodes[kind][used]).tolist()
        names += [graph.name(kind, node) for node in nodes[kind][used].tolist()]
        kinds += [KINDS.index(kind)] * len(used)
        start += sizes.get(kind, 0)
    edges = sparse.hstack(parts, format="coo")
    return Data(
        x=torch.tensor(ids)[:, None],
        edge_index=torch.from_numpy(np.stack([edges.col + len(documents), edges.row])).long(),
        edge_weight=torch.from_numpy(edges.data).float(),
        node_type=torch.tensor(kinds),
        name=names,
    )
