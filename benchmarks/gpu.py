"""What a GPU gains: kernels beside stock PyG on that GPU, and whole fits beside the machine's CPU.

epochs    a Text GCN epoch and the product, as in benchmarks.epoch and benchmarks.product
layers    PyG's layers on R8's edge list, accelerated and stock, as in benchmarks.layers
fits      the default model, and Text GCN in full and in sampled batches
encoder   the default model on MR, with all-MiniLM-L6-v2 frozen and fine-tuned
corel     CoRel on the recipes

--data is a folder that holds classification/ and taxonomy/.
"""

import argparse
import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from benchmarks import common, epoch, layers, product, records
from benchmarks.models import ENCODER, SAMPLED
from tg_textgraph import TextGraphClassifier
from tg_textgraph.nn import accelerate
from tg_textgraph.ops import neighbour_sum, prepared
from tg_textgraph.taxonomy import CoRel
from tg_textgraph.text import read_corpus

WARM_UP_ROWS = 300


def epochs(arguments: argparse.Namespace) -> Iterator[dict]:
    for name in arguments.datasets:
        yield epoch.compare(name, arguments)
        yield from product.compare(name, arguments)
        data = common.load(name, arguments)[0].to(arguments.device)
        x = torch.randn(data.num_nodes, product.WIDTH, device=arguments.device)
        graph = data.edge_index, data.edge_weight
        tasks = {"ours": partial(neighbour_sum, x.bfloat16(), *graph)}
        tasks["peer"] = partial(neighbour_sum, x, *graph)
        with prepared(data):
            yield {"work": f"bfloat16 {name}"} | common.median_seconds(tasks, arguments.rounds)


def stock_layers(arguments: argparse.Namespace) -> Iterator[dict]:
    data = common.load("r8", arguments)[0].to(arguments.device)
    x = torch.randn(data.num_nodes, layers.WIDTH, device=arguments.device, requires_grad=True)
    for name, (make, is_weighted) in layers.LAYERS.items():
        stock = make().to(arguments.device)
        graph = [data.edge_index, data.edge_weight][: 1 + is_weighted]
        sides = {"ours": accelerate(copy.deepcopy(stock)), "peer": stock}
        tasks = {side: partial(layers.step, layer, x, graph) for side, layer in sides.items()}
        found, expected = (task()[1:] for task in tasks.values())
        error = max(float((a - b).norm() / b.norm()) for a, b in zip(found, expected, strict=True))
        if not error < layers.TOLERANCE:
            raise SystemExit(f"The two forms of {name} differ by {error}.")
        peaks = {f"{side}_gib": peak_gib(task) for side, task in tasks.items()}
        yield {"work": name} | common.median_seconds(tasks, arguments.rounds) | peaks


def peak_gib(task: Callable[[], object]) -> float | None:
    """By how much the task raises the GPU's allocated memory, if there is a GPU."""
    if not torch.cuda.is_available():
        return None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    task()
    return (torch.cuda.max_memory_allocated() - before) / 2**30


def fit(work: str, name: str, arguments: argparse.Namespace, on_cpu: bool, **options) -> dict:
    corpus = common.corpus(name, arguments)
    few = common.training_rows(corpus)
    few = few.select(range(0, len(few), len(few) // WARM_UP_ROWS))
    row = {"work": f"{work} {name}"}
    for side, device in [("ours", arguments.device), ("peer", "cpu")][: 1 + on_cpu]:
        if name == arguments.datasets[0]:
            TextGraphClassifier(**options, device=device).fit(few)  # The kernels are compiled.
        started = time.perf_counter()
        classifier = TextGraphClassifier(**options, device=device).fit(corpus)
        row[side] = time.perf_counter() - started
        row[f"{side}_accuracy"] = classifier.score(common.split(corpus, "test"))
    return row


def fits(arguments: argparse.Namespace) -> Iterator[dict]:
    for name in arguments.datasets:
        yield fit("default", name, arguments, on_cpu=True)
        yield fit("text-gcn", name, arguments, on_cpu=True, preset="paper")
    yield fit("sampled", "r8", arguments, on_cpu=True, preset="paper", model_options=SAMPLED)


def encoder(arguments: argparse.Namespace) -> Iterator[dict]:
    options = {"encoder": ENCODER, "encoder_options": {"cache": False}}
    TextGraphClassifier(**options).fit(["red apple", "fast car"], "fv")  # The libraries load.
    yield fit("frozen", "mr", arguments, on_cpu=True, **options)
    yield fit("fine-tuned", "mr", arguments, on_cpu=False, fine_tune=True, **options)


def corel(arguments: argparse.Namespace) -> Iterator[dict]:
    folder = arguments.data.parent / "taxonomy"
    corpus = read_corpus(folder / "recipes.jsonl.gz")
    row = {"work": "corel recipes"}
    edges = []
    for side, device in [("ours", arguments.device), ("peer", "cpu")]:
        started = time.perf_counter()
        tree = CoRel(device=device, cache=False).fit(corpus, folder / "recipes.seed.txt")
        row[side] = time.perf_counter() - started
        edges.append({str(place) for place, _ in tree.paths()})
    yield row | {
        "nodes": len(edges[0]),
        "peer_nodes": len(edges[1]),
        "same_nodes": len(edges[0] & edges[1]),
    }


EXPERIMENTS = {
    "epochs": epochs,
    "layers": stock_layers,
    "fits": fits,
    "encoder": encoder,
    "corel": corel,
}


def main() -> None:
    parser = common.parser(__doc__, ["r8", "20ng"])
    parser.formatter_class = argparse.RawTextHelpFormatter
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.set_defaults(device="cuda", mkl=None)
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        raise SystemExit("torch sees no GPU. To try the script itself, add --device cpu.")
    if arguments.data:
        arguments.data /= "classification"
    elif "corel" in arguments.experiments:
        parser.error("corel needs --data")
    for name in arguments.experiments:
        for row in EXPERIMENTS[name](arguments):
            device = common.device_name(arguments.device)
            records.record(arguments.results / "gpu.jsonl", device=device, **row)


if __name__ == "__main__":
    main()
