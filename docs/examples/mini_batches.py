"""Mini-batches from NeighborLoader, which needs torch-sparse or pyg-lib."""

import sys

import torch
import torch.nn.functional as F
from torch_geometric.loader import NeighborLoader
from torch_geometric.transforms import GCNNorm

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
# A batch does not hold its outermost nodes' degrees, so normalise the whole graph first.
data = GCNNorm()(TextGraphBuilder().build(sample_corpus()))
model = TextGCN(data.num_nodes, 32, 4, normalize=False).to(device)


def forward(batch):
    """x holds each node's id in the whole graph, so every batch finds its own weights."""
    batch = batch.to(device)
    return model(batch.x, batch.edge_index, batch.edge_weight)[: batch.get("batch_size")]


optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
loader = NeighborLoader(data, [10, 10], input_nodes=data.train_mask, batch_size=32, shuffle=True)
for _ in range(15):
    for batch in loader:
        optimizer.zero_grad()
        F.cross_entropy(forward(batch), batch.y[: batch.batch_size]).backward()
        optimizer.step()

model.eval()
every_neighbour = NeighborLoader(data, [-1, -1], input_nodes=data.test_mask, batch_size=8)
logits = torch.cat([forward(batch) for batch in every_neighbour]).cpu()
torch.testing.assert_close(logits, forward(data.clone()).cpu()[data.test_mask])
accuracy = {"mini-batch": (logits.argmax(1) == data.y[data.test_mask]).float().mean().item()}
print(accuracy)
