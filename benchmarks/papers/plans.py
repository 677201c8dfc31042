"""Which settings each experiment trains, on which corpora and with how many seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.common import DATASETS
from benchmarks.papers.setting import Setting

CLASSES = {"20ng": 20, "r8": 8, "r52": 52, "ohsumed": 23, "mr": 2}
#: The hidden sizes and topic counts that the gated paper reports as its best.
BEST = {
    "20ng": [(600, 20)],
    "r8": [(800, 50)],
    "r52": [(800, 40)],
    "ohsumed": [(800, 40)],
    "mr": [(200, 10), (200, 30)],
}
#: "glu-relu" is left out: it equals "bi-glu", since its input is never negative.
GATES = ("bi-glu", "gtu", "glu-sigmoid", "glu-tanh")
TOPIC_COUNTS = (10, 20, 30, 40, 50)


@dataclass(frozen=True)
class Plan:
    about: str
    settings: Callable[[str], list[Setting]]
    datasets: tuple[str, ...] = ("r8", "mr")
    seeds: int = 3
    seeds_on_20ng: int = 1

    def seeds_on(self, dataset: str) -> range:
        return range(self.seeds_on_20ng if dataset == "20ng" else self.seeds)


def sweep(field: str, *values: Any) -> Callable[[str], list[Setting]]:
    return lambda dataset: [Setting(dataset, **{field: value}) for value in values]


def variants(dataset: str, hidden: int = 200, topics: int | None = None) -> list[Setting]:
    """Text-GCN-O, Text-GCN-LDA, G-GCN-O and G-GCN-LDA, by default with the paper's best K."""
    return [
        Setting(dataset, model, hidden=hidden, topics=count)
        for model in ("text-gcn", "gated-gcn")
        for count in (0, topics or BEST[dataset][0][1])
    ]


def best(dataset: str) -> list[Setting]:
    return [Setting(dataset, "gated-gcn", hidden=width, topics=k) for width, k in BEST[dataset]]


def topics(dataset: str) -> list[Setting]:
    counts = 0, CLASSES[dataset], *TOPIC_COUNTS, "auto"
    return [Setting(dataset, "gated-gcn", topics=count) for count in counts]


def scalings(dataset: str) -> list[Setting]:
    count = BEST[dataset][0][1]
    return [
        Setting(dataset, model, topics=count, topic_scaling=scaling)
        for model in ("text-gcn", "gated-gcn")
        for scaling in ("probability", "degree")
    ]


def gates(dataset: str) -> list[Setting]:
    return [Setting(dataset, "gated-gcn", topics=BEST[dataset][0][1], gate=gate) for gate in GATES]


def grid(dataset: str) -> list[Setting]:
    widths, counts = (200, 400, 600, 800), (CLASSES[dataset], *TOPIC_COUNTS)
    return list(dict.fromkeys(s for w in widths for k in counts for s in variants(dataset, w, k)))


ALL = tuple(DATASETS)
PLANS = {
    "text-gcn": Plan("Text GCN on every corpus", sweep("model", "text-gcn"), ALL, 10, 3),
    "few-labels": Plan(
        "Text GCN with a share of the labels",
        sweep("labels", 0.01, 0.05, 0.1, 0.2),
        ("20ng", "r8"),
        3,
        3,
    ),
    "window": Plan("the sliding window's length", sweep("window", 5, 10, 15, 20, 25, 30)),
    "hidden": Plan("the hidden layer's width", sweep("hidden", 10, 50, 100, 200, 300)),
    "depth": Plan("the number of layers", sweep("layers", 1, 2, 3, 4)),
    "variants": Plan("with and without the gate and the topics", variants, ALL),
    "schedule": Plan("no gate, on the gated paper's schedule", sweep("model", "ungated"), ALL),
    "best": Plan("G-GCN-LDA at its paper's best settings", best, ("r8", "ohsumed", "mr")),
    "topics": Plan('topic counts beside "auto"', topics),
    "scaling": Plan("the paper's topic weights beside weights scaled by degree", scalings),
    "gates": Plan("the distinct gates", gates),
    "grid": Plan("the gated paper's whole grid of widths and topic counts", grid, ALL),
}
