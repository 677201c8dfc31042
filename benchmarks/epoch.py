"""One epoch of Text GCN (a training step and an evaluation) beside two stock GCNConv layers.

The stock model gets its best ordinary set-up: a CSR matrix normalised beforehand, fused Adam,
and no product with an identity matrix. With --edge-list it also runs on a plain edge_index, and
each side's memory is measured in a process of its own.
"""

import argparse
import sys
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
from benchmarks.memory import measure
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


def compare(name: str, arguments: argparse.Namespace) -> None:
    dataset = common.load(name, arguments)
    data = dataset[0].to(arguments.device)
    graph = data.x, data.edge_index, data.edge_weight
    edge_index, weights = normalised(data)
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
    if arguments.edge_list:
        tasks["stock_edge_list"] = epoch(stock, normalised(data), data)
    tasks["ours"]()  # The first step loads the kernels that only training uses.
    with prepared(data):
        seconds = common.median_seconds(tasks, arguments.rounds)
    speedup = {peer: seconds[peer] / seconds["ours"] for peer in list(tasks)[1:]}
    records.record(
        arguments.results / "speed.jsonl",
        work=f"epoch {name}",
        device=arguments.device,
        ours=seconds["ours"],
        peer=seconds["stock_csr"],
        seconds=seconds,
        speedup=speedup,
        relative_error=errors,
    )


def normalised(data: Data) -> tuple[Tensor, Tensor]:
    return gcn_norm(data.edge_index, data.edge_weight, data.num_nodes)


def run_alone(name: str, arguments: argparse.Namespace) -> None:
    dataset = common.load(name, arguments)
    data = dataset[0]
    model = TextGCN(data.num_nodes, HIDDEN, dataset.num_classes)
    if arguments.alone == "ours":
        epoch(model, (data.x, data.edge_index, data.edge_weight), data)()
    else:
        epoch(StockGCN(model), normalised(data), data)()


def main() -> None:
    parser = common.parser(__doc__, ["r8", "20ng"])
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--edge-list", action="store_true", help="takes 7 GiB on R8")
    parser.add_argument("--alone", choices=["ours", "stock"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.datasets:
        if arguments.alone:
            run_alone(name, arguments)
            continue
        if arguments.edge_list:  # First, since a new process starts at its parent's peak.
            flags = [*sys.argv[1:], "--datasets", name, "--alone"]
            peaks = {
                side: measure([*flags, side], "benchmarks.epoch")[1]["peak_gib"]
                for side in ("ours", "stock")
            }
            common.report(dataset=name, peak_gib=peaks, share=peaks["ours"] / peaks["stock"])
        compare(name, arguments)


if __name__ == "__main__":
    main()
