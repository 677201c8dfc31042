"""Mini-batches from PyG's NodeLoader, with neighbours drawn by edge weight. Nothing compiles."""

import sys

import torch
import torch.nn.functional as F
from torch_geometric.loader import NodeLoader

from tg_textgraph.graph import TextGraphBuilder, WeightedSampler
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
data = TextGraphBuilder().build(sample_corpus())
sampler = WeightedSampler(data, [10, 10])
loader = NodeLoader(
    data, sampler, data.train_mask, transform=sampler.reweight, batch_size=32, shuffle=True
)

model = TextGCN(data.num_nodes, 32, 4).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(15):
    for batch in loader:
        batch = batch.to(device)  # x holds each node's id in the whole graph.
        logits = model(batch.x, batch.edge_index, batch.edge_weight)
        optimizer.zero_grad()
        F.cross_entropy(logits[: batch.batch_size], batch.y[: batch.batch_size]).backward()
        optimizer.step()

data = data.to(device)
right = model.eval()(data.x, data.edge_index, data.edge_weight).argmax(1) == data.y
accuracy = {"sampled": right[data.test_mask].float().mean().item()}
print(accuracy)
