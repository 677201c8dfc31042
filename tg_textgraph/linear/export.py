"""The default model as one convolution on a plain graph, which is what PyG's explainers take.

The model is linear, so each feature can be a node that sends its row of weights to the documents.
"""

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data

from tg_textgraph.linear.matrix import BIAS, DENSE, NEIGHBOUR, FeatureMatrix
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.nn import TextGCNConv

#: The names of the values of ``node_type``. A component is one column of the dense features, and a
#: neighbour is a node of the graph of documents.
KINDS = ("document", "word", "topic", "phrase", "piece", "component", NEIGHBOUR)


def as_convolution(model: LinearModel) -> TextGCNConv:
    """Return a layer that gives the model's scores on the graphs of :func:`as_graph`."""
    bias = torch.tensor(model.weights[BIAS])
    sizes = _sizes(model)
    weights = model.weights | {"component": model.weights[DENSE]}
    tables = [
        weights.get(kind, np.zeros((sizes[kind], len(bias)), np.float32))
        for kind in KINDS
        if kind in sizes
    ]
    weight = torch.from_numpy(np.concatenate(tables))
    with torch.device("meta"):  # This leaves the caller's random state as it is.
        conv = TextGCNConv(len(weight), len(bias), bias=True, normalize=False)
    conv.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return conv.eval()


def as_graph(model: LinearModel, matrix: FeatureMatrix, documents: list[str]) -> Data:
    """Return a graph of the named documents, followed by a node for each feature that they have.

    ``x`` holds each node's row in the convolution's weights. All documents share the row 0.
    """
    blocks = {kind: matrix.block(kind) for kind in matrix.factors}
    blocks["component"] = sparse.csr_array(matrix.dense)
    nodes = matrix.nodes | {"component": np.arange(matrix.dense.shape[1])}
    rows = [0] * len(documents)
    node_types = [0] * len(documents)
    names = list(documents)
    used_columns = []
    first_row = 1
    for node_type, kind in enumerate(KINDS):
        if kind not in blocks:
            continue
        used = np.flatnonzero(abs(blocks[kind]).sum(axis=0))
        used_columns.append(blocks[kind][:, used])
        rows += (first_row + nodes[kind][used]).tolist()
        names += [model.name(kind, node) for node in nodes[kind][used].tolist()]
        node_types += [node_type] * len(used)
        first_row += _sizes(model).get(kind, 0)
    edges = sparse.hstack(used_columns, format="coo")
    return Data(
        x=torch.tensor(rows)[:, None],
        edge_index=torch.from_numpy(np.stack([edges.col + len(documents), edges.row])).long(),
        edge_weight=torch.from_numpy(edges.data).float(),
        node_type=torch.tensor(node_types),
        name=names,
    )


def _sizes(model: LinearModel) -> dict[str, int]:
    """Return the number of rows that each type of node has in the convolution's weights."""
    return {"document": 1, "component": len(model.weights[DENSE]), **model.sizes}
