"""One epoch of Text GCN (a training step and an evaluation) beside two stock GCNConv layers.

The stock model gets its best ordinary set-up: a CSR matrix normalised beforehand, fused Adam,
and no product with an identity matrix.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks import common, records
from tg_textgraph.nn import TextGCN
from tg_textgraph.ops import prepared

HIDDEN = 200
TOLERANCE = 1e-3


class StockGCN(torch.nn.Module):
    """The same model as ``ours``, with a copy of its weights."""

    def __init__(self, ours: TextGCN) -> None:
        super().__init__()
        first, second = (conv.weight.detach().clone() for conv in ours.convs)
        self.embedding = torch.nn.Parameter(first)
        self.first = GCNConv(HIDDEN, HIDDEN, normalize=False, bias=False)
        self.first.lin = torch.nn.Identity()  # One-hot input times W0 is W0.
        self.second = GCNConv(*second.shape, normalize=False, bias=False)
        self.second.lin.weight.data = second.T.contiguous()

    def forward(self, *graph: Tensor) -> Tensor:
        kept = F.dropout(self.embedding.new_ones(len(self.embedding), 1), 0.5, self.training)
        x = self.first(self.embedding * kept if self.training else self.embedding, *graph)
        return self.second(F.dropout(x.relu(), 0.5, self.training), *graph)


def loss_of(logits: Tensor, data: Data) -> Tensor:
    return F.cross_entropy(logits[data.train_mask], data.y[data.train_mask])


def epoch(model: torch.nn.Module, inputs: tuple[Tensor, ...], data: Data) -> Callable[[], None]:
    optimizer = torch.optim.Adam(model.parameters(), 0.02, fused=True)

    def run() -> None:
        model.train()
        optimizer.zero_grad()
        loss_of(model(*inputs), data).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            model(*inputs)

    return run


def compare(name: str, arguments: argparse.Namespace) -> dict:
    dataset = common.load(name, arguments)
    data = dataset[0].to(arguments.device)
    graph = data.x, data.edge_index, data.edge_weight
    edge_index, weights = gcn_norm(data.edge_index, data.edge_weight, data.num_nodes)
    adjacency = to_torch_csr_tensor(edge_index.flip(0), weights, data.num_nodes)
    del edge_index, weights

    torch.manual_seed(0)
    ours = TextGCN(data.num_nodes, HIDDEN, dataset.num_classes).to(arguments.device).eval()
    stock = StockGCN(ours).to(arguments.device).eval()
    outputs = ours(*graph), stock(adjacency)
    for logits in outputs:
        loss_of(logits, data).backward()
    pairs = {
        "outputs": outputs,
        "first_gradient": (ours.convs[0].weight.grad, stock.embedding.grad),
        "second_gradient": (ours.convs[1].weight.grad, stock.second.lin.weight.grad.T),
    }
    errors = {key: ((a - b).norm() / b.norm()).item() for key, (a, b) in pairs.items()}
    if not all(error < TOLERANCE for error in errors.values()):
        raise SystemExit(f"The two models disagree on {name}: {errors}")

    tasks = {"ours": epoch(ours, graph, data), "stock_csr": epoch(stock, (adjacency,), data)}
    for task in tasks.values():
        task()  # The first step loads the kernels that only training uses.
    with prepared(data):
        seconds = common.median_seconds(tasks, arguments.rounds)
    return {
        "work": f"epoch {name}",
        "ours": seconds["ours"],
        "peer": seconds["stock_csr"],
        "relative_error": errors,
    }


def main() -> None:
    parser = common.parser(__doc__, ["r8", "20ng"])
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.datasets:
        row = compare(name, arguments)
        records.record(arguments.results / "speed.jsonl", device=arguments.device, **row)


if __name__ == "__main__":
    main()
