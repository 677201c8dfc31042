"""The tables of few labels in docs/benchmarks.md, from recorded runs."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import records
from benchmarks.few_labels.corpora import ENCODER

SETTINGS = {
    "CiteSeer, text alone": {"dataset": "citeseer", "links": "none", "encoder": ENCODER},
    "CiteSeer, with citations": {"dataset": "citeseer", "links": "given", "encoder": ENCODER},
    "The same, nothing pretrained": {"dataset": "citeseer", "links": "given", "encoder": None},
    "Snippets": {"dataset": "snippets", "links": "none", "encoder": ENCODER},
    "StackOverflow": {"dataset": "stackoverflow", "links": "none", "encoder": ENCODER},
}
CASES = {
    "other classes": "BANKING77: 10 labels for each of 10 intents, and all 77 in the pool",
    "wisesight_th": "Wisesight, Thai: 100 labels at random",
    "r8": "R8, whose classes are very unequal: 5 labels a class",
    "mr": "MR: all labels, and the test texts",
    "shuffled links": "CiteSeer: 5 labels a class, with shuffled links or with none",
}

Rows = Iterator[list[str]]


def accuracy(folder: Path, **key: Any) -> str:
    """Return the mean accuracy of the runs with this key, in %, or nothing if there is none."""
    runs = records.read(folder / "few_labels.jsonl", **key).values()
    return f"{100 * fmean(run['accuracy'] for run in runs):.1f}" if runs else ""


def wins(folder: Path) -> Rows:
    models = ("default", "no propagation", "words alone")
    yield ["", "Labels a class", "The default", "Without propagation", "And without self-training"]
    for name, key in SETTINGS.items():
        for labels in (5, 20):
            cells = [
                accuracy(folder, experiment="wins", labels=labels, model=model, **key)
                for model in models
            ]
            yield [name, str(labels), *cells]


def new(folder: Path) -> Rows:
    yield ["", "Inside the graph", "Arriving later"]
    for name, key in SETTINGS.items():
        yield [name, *(accuracy(folder, experiment="new", inside=i, **key) for i in (True, False))]


def harm(folder: Path) -> Rows:
    yield ["", "With", "Without"]
    for case, name in CASES.items():
        models = ("default", "without")
        yield [name, *(accuracy(folder, experiment="harm", case=case, model=m) for m in models)]


def topics(folder: Path) -> Rows:
    yield ["", "Text GCN", "With topics", "The gated GCN", "With topics"]
    for name in ("Snippets", "StackOverflow"):
        cells = (
            accuracy(folder, experiment="topics", dataset=name.lower(), model=model, topics=count)
            for model in ("text-gcn", "gated-gcn")
            for count in (0, 50)
        )
        yield [name, *cells]


def scale(folder: Path) -> Rows:
    yield ["Unlabelled documents", "Time", "Peak memory"]
    for size in (10_000, 100_000):
        run = records.read(folder / "few_labels.jsonl", experiment="scale", unlabelled=size)[0]
        yield [f"{size:,}", f"{run['seconds']:.0f} s", f"{run['peak_gib']:.1f} GiB"]


TABLES = {f"few-{table.__name__}": table for table in (wins, new, harm, topics, scale)}
