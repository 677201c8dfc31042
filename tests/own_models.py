"""Models as researchers write them."""

import torch
from torch_geometric.nn import GCNConv, RGCNConv, SAGEConv

from tg_textgraph.nn import TextGCN


class StockLayers(torch.nn.Module):
    def __init__(self, num_nodes, num_classes, width=64):
        super().__init__()
        self.embedding = torch.nn.Embedding(num_nodes, width)
        self.first, self.second = GCNConv(width, width, cached=True), GCNConv(-1, num_classes)

    def forward(self, x, edge_index, edge_weight):
        x = self.first(self.embedding(x[:, 0]), edge_index, edge_weight).relu()
        return self.second(x, edge_index, edge_weight)


class Unweighted(torch.nn.Module):
    """Its root weight could read a label off a document's own id."""

    def __init__(self, num_nodes, num_classes):
        super().__init__()
        self.embedding, self.conv = torch.nn.Embedding(num_nodes, 16), SAGEConv(16, num_classes)
        torch.nn.init.normal_(self.embedding.weight, std=0.1)

    def forward(self, x, edge_index):
        return self.conv(self.embedding(x[:, 0]), edge_index)


class Relational(torch.nn.Module):
    def __init__(self, num_nodes, num_classes, num_edge_types):
        super().__init__()
        self.embedding = torch.nn.Embedding(num_nodes, 16)
        self.conv = RGCNConv(16, num_classes, num_edge_types)
        torch.nn.init.normal_(self.embedding.weight, std=0.1)

    def forward(self, x, edge_index, edge_type):
        return self.conv(self.embedding(x[:, 0]), edge_index, edge_type)


def text_gcn(num_nodes, num_classes):
    return TextGCN(num_nodes, 16, num_classes)
