"""APPNP, a layer of your own, on our kernel. It gives what PyG's APPNP does."""

import sys

import torch
import torch_geometric.nn

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import Propagation
from tg_textgraph.text import sample_corpus


class APPNP(torch.nn.Module):
    def __init__(self, steps, alpha):
        super().__init__()
        self.steps, self.alpha, self.propagate = steps, alpha, Propagation()

    def forward(self, x, edge_index, edge_weight=None):
        out = x
        for _ in range(self.steps):
            out = self.propagate(out, edge_index, edge_weight).lerp(x, self.alpha)
        return out


data = TextGraphBuilder().build(sample_corpus()).to(sys.argv[1] if sys.argv[1:] else "cpu")
inputs = torch.randn(data.num_nodes, 4).to(data.x.device), data.edge_index, data.edge_weight
ours, theirs = APPNP(10, 0.1)(*inputs), torch_geometric.nn.APPNP(10, 0.1)(*inputs)
print(f"The largest difference is {(difference := (ours - theirs).abs().max()):.1e}")
