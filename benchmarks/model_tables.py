"""The baselines' tables in docs/benchmarks.md, from recorded runs."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import records
from benchmarks.models import EXPERIMENTS
from benchmarks.publish import ROOT

PAGE = ROOT / "docs/benchmarks.md"
PUBLISHED = {
    "SGC, transductive": "97.2, 75.9",
    "S²GC, transductive": "97.4, 76.7",
    "WideMLP": "97.3, 76.7",
    "TextING": "98.0, 79.8, with GloVe",
}


def runs(folder: Path, dataset: str, model: str) -> list[dict]:
    return list(records.read(folder / "models.jsonl", dataset=dataset, model=model).values())


def accuracy(folder: Path, dataset: str, model: str) -> str:
    if not (found := [run["accuracy"] for run in runs(folder, dataset, model)]):
        return ""
    form = "{mean:.2f} ± {deviation:.2f}" if found[1:] else "{mean:.2f}"
    return form.format(**records.mean_and_deviation(found))


def memory(folder: Path, dataset: str, model: str) -> str:
    return "".join(f"{run['peak_gib']:.1f} GiB" for run in runs(folder, dataset, model)[:1])


def baselines(folder: Path) -> Iterator[list[str]]:
    yield ["", "R8", "MR", "Published"]
    for model in EXPERIMENTS["baselines"]:
        yield [model, *(accuracy(folder, d, model) for d in ("r8", "mr")), PUBLISHED.get(model, "")]


def fine_tuning(folder: Path) -> Iterator[list[str]]:
    yield ["", "Accuracy", "Peak memory"]
    for model in EXPERIMENTS["fine-tuning"]:
        if found := accuracy(folder, "mr", model):
            yield [model, found, memory(folder, "mr", model)]


def sampling(folder: Path) -> Iterator[list[str]]:
    yield ["", "R8", "20NG", "Epochs on 20NG", "Its time", "Its peak memory"]
    for model in EXPERIMENTS["sampling"]:
        scores = (accuracy(folder, dataset, model) for dataset in ("r8", "20ng"))
        for run in runs(folder, "20ng", model)[:1]:
            cost = str(run["epochs"]), f"{run['seconds']:.0f} s", memory(folder, "20ng", model)
            yield [model, *scores, *cost]


def topics(folder: Path) -> Iterator[list[str]]:
    yield ["Model and scaling", "R8", "MR"]
    for model in EXPERIMENTS["topics"]:
        yield [model, *(accuracy(folder, dataset, model) for dataset in ("r8", "mr"))]


TABLES = {
    "baselines": baselines,
    "fine-tuning": fine_tuning,
    "sampling": sampling,
    "topic-scaling": topics,
}
