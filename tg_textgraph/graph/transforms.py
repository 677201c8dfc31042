"""PyG transforms that prepare a text graph for other people's layers."""

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import BaseTransform

from tg_textgraph._errors import check_integer
from tg_textgraph.graph.data import DOCUMENT, TOPIC, WORD, node_type_names
from tg_textgraph.graph.relations import edge_keys, edge_type_ids


class ToHeteroData(BaseTransform):
    """Split a text graph into ``document``, ``word`` and ``topic`` nodes, and each column's.

    Relations have the names of :func:`edge_type_ids`, as in ``("word", "to", "document")``. Node
    ids in ``x`` stay those of the whole graph, so one embedding can serve all types.
    """

    def forward(self, data: Data) -> HeteroData:
        # A transform that adds edges, such as self loops, does not extend edge_type. It can be
        # rebuilt from the node types, unless the graph has relations of the user's own.
        if len(data.get("edge_type", ())) != data.num_edges and "relation_names" not in data:
            data.edge_type = torch.zeros_like(data.edge_index[0])
        kinds, node_type = data.node_type.unique(return_inverse=True)
        relations = list(edge_type_ids(data))
        edge_type = edge_keys(data).unique(True, True)[1]
        names = [node_type_names(data)[kind] for kind in kinds]
        del data.edge_type, data.relation_names, data.node_type_names
        return data.to_heterogeneous(node_type, edge_type, names, relations)


class LSAFeatures(BaseTransform):
    """Replace the node ids in ``x`` by dense vectors of length 1, which any layer can read.

    Words get their coordinates in a truncated SVD of the TF-IDF matrix. Documents and topics
    get the weighted sum of their words, and the nodes of a node column that of their documents.

    Args:
        channels: The width of the vectors. Those beyond the matrix's size are zero.
        seed: Seeds the randomised SVD.
    """

    def __init__(self, channels: int = 100, seed: int = 0) -> None:
        check_integer("channels", channels, 1)
        self.channels = channels
        self.seed = seed

    def forward(self, data: Data) -> Data:
        kinds = data.node_type.cpu().numpy()
        (sources, targets) = data.edge_index.cpu().numpy()
        is_word = kinds == WORD
        kept = is_word[targets] & ~is_word[sources]
        entries = data.edge_weight.cpu().numpy()[kept], (sources[kept], targets[kept])
        to_words = sparse.csr_array(entries, shape=(len(kinds), len(kinds)))[:, is_word]
        documents = normalize(to_words[kinds == DOCUMENT])
        words = randomized_svd(documents, self.channels, random_state=self.seed)[2].T

        x = to_words @ words
        x[is_word] = words
        named = kinds[targets] > TOPIC
        np.add.at(x, targets[named], normalize(x)[sources[named]])
        x = np.pad(normalize(x), [(0, 0), (0, self.channels - x.shape[1])])
        data.x = torch.from_numpy(x).to(data.edge_weight)
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, seed={self.seed})"
