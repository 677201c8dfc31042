"""Every adjacency format gives one answer, also for directed edges whose weights learn."""

import sys

import torch
from torch_geometric import EdgeIndex
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import sort_edge_index

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import GatedGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
data = TextGraphBuilder().build(sample_corpus()).to(device)
size = data.num_nodes, data.num_nodes
model = GatedGCN(data.num_nodes, 16, 4).to(device).eval()

edge_index, weights = sort_edge_index(data.edge_index, data.edge_weight, sort_by_row=False)
scores = torch.randn_like(weights).requires_grad_()  # One per direction: no longer symmetric.
weights = weights * scores.sigmoid()

# A sparse matrix is read target by source: the transpose of edge_index.
sources, targets = edge_index
offsets = torch.searchsorted(targets, torch.arange(data.num_nodes + 1, device=device))
formats = {
    "edge_index": (edge_index, weights),
    "EdgeIndex": (EdgeIndex(edge_index, sparse_size=size), weights),
    "CSR": (torch.sparse_csr_tensor(offsets, sources, weights, size, check_invariants=True),),
}
if WITH_TORCH_SPARSE:
    formats["SparseTensor"] = (SparseTensor(targets, None, sources, weights, size),)

answers = []
for name, graph in formats.items():
    out = model(data.x, *graph)
    gradients = torch.autograd.grad(out.sum(), [scores, *model.parameters()], retain_graph=True)
    answers.append([out, *gradients])
    torch.testing.assert_close(answers[-1], answers[0], rtol=1e-4, atol=1e-8)
    print(name, "agrees")
