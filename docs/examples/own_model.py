"""Our layers in your own model and loop, and in PyG's Sequential."""

import sys

import torch
import torch.nn.functional as F
from torch_geometric.nn import Sequential

from tg_textgraph.classify import train
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import GatedGCNConv, TextGCNConv
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
data = TextGraphBuilder(topics=4).build(sample_corpus()).to(device)
graph = data.x, data.edge_index, data.edge_weight


class Residual(torch.nn.Module):
    def __init__(self, nodes, hidden, classes):
        super().__init__()
        self.first = GatedGCNConv(nodes, hidden, gate="gtu", dropout=0.5)
        self.second = TextGCNConv(hidden, hidden)
        self.head = torch.nn.Linear(hidden, classes)

    def forward(self, x, edge_index, edge_weight):
        x = self.first(x, edge_index, edge_weight)
        return self.head(x + self.second(x, edge_index, edge_weight).relu())


model = Residual(data.num_nodes, 32, 4).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02, fused=True)
for _ in range(40):
    optimizer.zero_grad()
    F.cross_entropy(model(*graph)[data.train_mask], data.y[data.train_mask]).backward()
    optimizer.step()

sequential = Sequential(
    "x, edge_index, edge_weight",
    [
        (TextGCNConv(data.num_nodes, 32), "x, edge_index, edge_weight -> x"),
        torch.nn.ReLU(),
        (TextGCNConv(32, 4), "x, edge_index, edge_weight -> x"),
    ],
).to(device)
train(sequential, data)  # The package's loop, with early stopping, takes any such model.

accuracy = {
    name: (net.eval()(*graph).argmax(1) == data.y)[data.test_mask].float().mean().item()
    for name, net in {"own loop": model, "Sequential": sequential}.items()
}
print(accuracy)
