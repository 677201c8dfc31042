"""What the benchmark scripts share: arguments, corpora, timing and output."""

import argparse
import json
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tg_textgraph.datasets import MR, R8, R52, Ohsumed, TextGraphDataset, TwentyNewsgroups

DATASETS = {"r8": R8, "r52": R52, "ohsumed": Ohsumed, "mr": MR, "20ng": TwentyNewsgroups}


def parser(description: str | None, datasets: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=datasets)
    parser.add_argument(
        "--data", type=Path, help="a folder of NAME.jsonl.gz files (default: download)"
    )
    parser.add_argument(
        "--root", type=Path, default=Path.home() / ".cache/tg_textgraph", help="for cached graphs"
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser


def load(name: str, arguments: argparse.Namespace, **options: Any) -> TextGraphDataset:
    source = arguments.data / f"{name}.jsonl.gz" if arguments.data else None
    return DATASETS[name](arguments.root, source, **options)


def median_seconds(tasks: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Time the tasks in turns, so that a change in the machine's load falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(rounds):
        for name, task in tasks.items():
            started = time.perf_counter()
            task()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in seconds.items()}


def mean_and_deviation(shares: list[float]) -> dict[str, float]:
    percent = [100 * share for share in shares]
    deviation = statistics.stdev(percent) if len(percent) > 1 else 0.0
    return {"mean": statistics.fmean(percent), "deviation": deviation}


def report(**fields: Any) -> None:
    """Print one result as a line of JSON."""

    def rounded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rounded(item) for key, item in value.items()}
        return float(f"{value:.4g}") if isinstance(value, float) else value

    machine = f"{platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    print(json.dumps(rounded(fields) | {"machine": machine}), flush=True)
