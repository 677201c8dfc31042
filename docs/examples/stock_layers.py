"""PyG's own layers and transforms on a text graph, and dense features in place of node ids."""

import sys

import torch
from torch_geometric import transforms as T
from torch_geometric.nn import GAT, GCN, GraphSAGE

from tg_textgraph.classify import train
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.graph import LSAFeatures
from tg_textgraph.nn import TextGCN, accelerate
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
ids = TextGraphDataset(None, sample_corpus(), transform=T.ToDevice(device))[0]
dense = T.Compose([LSAFeatures(16), T.AddSelfLoops("edge_weight")])(ids)


class Embedded(torch.nn.Module):
    """Stock layers cannot read node ids, so an embedding goes in front."""

    def __init__(self, nodes, network):
        super().__init__()
        self.embedding = torch.nn.Embedding(nodes, network.in_channels)
        torch.nn.init.normal_(self.embedding.weight, std=0.01)
        self.network = network

    def forward(self, x, edge_index, edge_weight):
        return self.network(self.embedding(x[:, 0]), edge_index, edge_weight)


runs = {
    "GCNConv": (Embedded(ids.num_nodes, GCN(32, 32, 2, 4)), ids),
    "SAGEConv": (GraphSAGE(16, 32, 2, 4), dense),
    "GATConv": (GAT(16, 32, 2, 4), dense),
    "TextGCNConv": (TextGCN(16, 32, 4), dense),
}
accuracy = {}
for name, (model, data) in runs.items():
    train(accelerate(model).to(device), data)
    predicted = model(data.x, data.edge_index, data.edge_weight).argmax(1)
    accuracy[name] = (predicted == data.y)[data.test_mask].float().mean().item()
print(accuracy)
