"""PyG's layers, accelerated and stock: one forward and backward pass on a plain edge list.

The times are CPU seconds on one thread, so other load on the machine changes them little. The
memory is read from Linux's /proc.
"""

import argparse
import copy
import ctypes
import re
import time
from pathlib import Path

import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks import common, records
from tg_textgraph.nn import accelerate

WIDTH = 64
TOLERANCE = 1e-4
SMALL_NODES = 500
#: Each layer, and whether it is given the edge weights.
LAYERS = {
    "GCNConv": (lambda: pyg.GCNConv(WIDTH, WIDTH), True),
    "SGConv, K=2": (lambda: pyg.SGConv(WIDTH, WIDTH, 2), True),
    "APPNP, K=10": (lambda: pyg.APPNP(10, 0.1), True),
    "SAGEConv": (lambda: pyg.SAGEConv(WIDTH, WIDTH), False),
    "GraphConv": (lambda: pyg.GraphConv(WIDTH, WIDTH), True),
    "ChebConv, K=2": (lambda: pyg.ChebConv(WIDTH, WIDTH, 2), True),
    "GATConv, 4 heads": (lambda: pyg.GATConv(WIDTH, WIDTH // 4, heads=4), False),
}


def step(layer, x, graph):
    """The CPU seconds of a pass, with its output and the gradient of the features."""
    started = time.process_time()
    out = layer(x, *graph)
    gradients = torch.autograd.grad(out, [x, *layer.parameters()], x.detach())
    return time.process_time() - started, out.detach(), gradients[0]


def resident_gib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def with_peak(*arguments):
    """The result of `step`, and the GiB by which it raised the resident memory at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = resident_gib("VmRSS")
    return *step(*arguments), resident_gib("VmHWM") - before


def on_csr(stock, x, graph, rounds):
    """The seconds of the stock layer's own fused path, with its normalisation cached if it can."""
    if isinstance(stock, pyg.GATConv | pyg.ChebConv):
        return None
    layer = copy.deepcopy(stock)
    layer.cached = isinstance(layer, pyg.GCNConv | pyg.APPNP)  # SGConv would cache its output.
    matrix = to_torch_csr_tensor(graph[0].flip(0), *graph[1:], size=len(x))
    return min(step(layer, x, [matrix])[0] for _ in range(rounds + 1))


def compare(name, data, rounds):
    make, is_weighted = LAYERS[name]
    torch.manual_seed(0)
    stock = make()
    ours = accelerate(copy.deepcopy(stock))
    x = torch.randn(data.num_nodes, WIDTH, requires_grad=True)
    graph = [data.edge_index, data.edge_weight][: 1 + is_weighted]
    step(ours, x, [part.clone() for part in graph])  # This loads the kernels.
    ctypes.CDLL(None).malloc_trim(0)  # Memory that is free but resident would hide a peak.

    seconds = {"new_graph": [], "ours": [], "peer": []}
    peaks = {"ours": [], "peer": []}
    for _ in range(rounds):
        new_graph = [part.clone() for part in graph]
        first, *_, ours_gib = with_peak(ours, x, new_graph)
        again, *found = step(ours, x, new_graph)
        del new_graph
        peer, *expected, peer_gib = with_peak(stock, x, graph)
        for values, value in zip(seconds.values(), (first, again, peer), strict=True):
            values.append(value)
        peaks["ours"].append(ours_gib)
        peaks["peer"].append(peer_gib)
    error = max(float((a - b).norm() / b.norm()) for a, b in zip(found, expected, strict=True))
    if not error < TOLERANCE:
        raise SystemExit(f"The two forms of {name} differ by {error}.")
    return {
        **{side: min(values) for side, values in seconds.items()},
        **{f"{side}_gib": max(values) for side, values in peaks.items()},
        "csr": on_csr(stock, x, graph, rounds),
        "relative_error": error,
    }


def run(name: str, arguments: argparse.Namespace) -> None:
    data = common.load(name, arguments)[0]
    torch.manual_seed(0)
    small = data.subgraph(torch.randperm(data.num_nodes)[:SMALL_NODES])
    for layer in arguments.layers:
        # Stock attention takes several GiB, so it runs once.
        cases = [(data, 1 if layer.startswith("GAT") else arguments.rounds)]
        if layer == "GCNConv":
            cases.append((small, 50))
        for graph, rounds in cases:
            records.record(
                arguments.results / "layers.jsonl",
                dataset=name,
                layer=layer,
                edges=graph.num_edges,
                rounds=rounds,
                **compare(layer, graph, rounds),
            )


def main() -> None:
    parser = common.parser(__doc__, ["r8"])
    parser.add_argument("--layers", nargs="+", choices=LAYERS, default=list(LAYERS))
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.datasets:
        run(name, arguments)


if __name__ == "__main__":
    main()
