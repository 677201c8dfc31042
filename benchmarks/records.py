"""Runs as lines of JSON, so that an experiment resumes and the docs are made from its results."""

import argparse
import hashlib
import json
import statistics
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import tg_textgraph
from benchmarks.common import report
from tg_textgraph.classify import compare
from tg_textgraph.text import Corpus


def add_arguments(parser: argparse.ArgumentParser, seeds: list[int] | None) -> None:
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        help="the folder that each run is added to; runs there by the same code are not repeated",
    )


@cache
def code_version() -> str:
    """A hash of the package and the benchmarks, shipped weights included."""
    digest = hashlib.sha256()
    for folder in (Path(tg_textgraph.__file__).parent, Path(__file__).parent):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".json", ".safetensors", ".txt"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def record(path: Path, **fields: Any) -> None:
    """Print a run, and add it to a file with the version of the code that made it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(report(**fields, code=code_version()) + "\n")


def run_experiments(
    experiments: Mapping[str, Callable], arguments: argparse.Namespace, file: str
) -> None:
    """Run each chosen experiment with each seed, and record the rows that it yields."""
    for seed, name in product(arguments.seeds, arguments.experiments):
        for row in experiments[name](arguments, seed):
            record(arguments.results / file, experiment=name, seed=seed, **row)


def read(path: Path, **key: Any) -> dict[int, dict]:
    """The recorded runs whose fields equal ``key``: the latest of each seed."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row["seed"]: row for row in map(json.loads, lines) if key.items() <= row.items()}


def run_seeds(
    path: Path, key: dict[str, Any], seeds: Iterable[int], run: Callable[[int], dict]
) -> None:
    """Run and record each seed that this code has not run, and print the mean accuracy of all."""
    accuracies, current = [], key | {"code": code_version()}
    for seed in seeds:
        if seed not in read(path, **current):
            record(path, **key, seed=seed, **run(seed))
        accuracies.append(read(path, **current)[seed]["accuracy"])
    report(**key, accuracy=mean_and_deviation(accuracies))


def compare_seeds(
    path: Path,
    key: dict[str, Any],
    seeds: Iterable[int],
    corpus: Corpus,
    model: Any,
    **options: Any,
) -> None:
    """:func:`run_seeds` for one model of ``compare``, which takes the ``options``."""
    run_seeds(path, key, seeds, partial(run_once, corpus, model, **options))


def run_once(corpus: Corpus, model: Any, seed: int, **options: Any) -> dict:
    return compare(corpus, {"model": model}, seeds=[seed], **options).runs["model"][0]


def mean_and_deviation(shares: list[float]) -> dict[str, float]:
    percent = [100 * share for share in shares]
    deviation = statistics.stdev(percent) if len(percent) > 1 else 0.0
    return {"mean": statistics.fmean(percent), "deviation": deviation}
