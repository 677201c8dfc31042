"""Documents, words and topics as three node types, through to_hetero and HeteroConv."""

import sys

import torch
import torch.nn.functional as F
from torch_geometric.nn import HeteroConv, to_hetero

from tg_textgraph.graph import LSAFeatures, TextGraphBuilder, ToHeteroData
from tg_textgraph.nn import TextGCNConv
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
graph = TextGraphBuilder(topics=4).build(sample_corpus())
data = ToHeteroData()(LSAFeatures(16)(graph)).to(device)
inputs, documents = (data.x_dict, data.edge_index_dict, data.edge_weight_dict), data["document"]


class TwoLayers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        # A relation between two node types has no self loops.
        self.first = TextGCNConv(16, 32, add_self_loops=False)
        self.second = TextGCNConv(32, 4, add_self_loops=False)

    def forward(self, x, edge_index, edge_weight):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)


models = {
    "to_hetero": to_hetero(TwoLayers(), data.metadata()),
    "HeteroConv": HeteroConv(
        {r: TextGCNConv(16, 4, add_self_loops=False) for r in data.edge_types}
    ),
}
accuracy = {}
for name, model in models.items():
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.05)
    for _ in range(50):
        optimizer.zero_grad()
        logits = model(*inputs)["document"]
        F.cross_entropy(logits[documents.train_mask], documents.y[documents.train_mask]).backward()
        optimizer.step()
    accuracy[name] = (logits.argmax(1) == documents.y)[documents.test_mask].float().mean().item()
print(accuracy)
