"""Runs as lines of JSON, so that an experiment resumes and the docs are made from its results."""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.common import report


def add_arguments(parser: argparse.ArgumentParser, seeds: list[int] | None) -> None:
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        help="the folder that each run is added to; runs found there are not repeated",
    )


def read(path: Path, **key: Any) -> dict[int, dict]:
    """The recorded runs whose fields equal ``key``, by seed."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row["seed"]: row for row in map(json.loads, lines) if key.items() <= row.items()}


def run_seeds(
    path: Path, key: dict[str, Any], seeds: Iterable[int], run: Callable[[int], dict]
) -> None:
    """Run and record each seed that the file lacks, and print the mean accuracy of all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    accuracies = []
    for seed in seeds:
        if seed not in read(path, **key):
            line = report(**key, seed=seed, **run(seed))
            with path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")
        accuracies.append(read(path, **key)[seed]["accuracy"])
    report(**key, accuracy=mean_and_deviation(accuracies))


def mean_and_deviation(shares: list[float]) -> dict[str, float]:
    percent = [100 * share for share in shares]
    deviation = statistics.stdev(percent) if len(percent) > 1 else 0.0
    return {"mean": statistics.fmean(percent), "deviation": deviation}
