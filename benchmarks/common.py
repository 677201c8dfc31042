"""What the benchmark scripts share: arguments, corpora, timing and output."""

import argparse
import gzip
import json
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tg_textgraph.datasets import MR, R8, R52, Ohsumed, TextGraphDataset, TwentyNewsgroups
from tg_textgraph.text import Corpus

DATASETS = {"20ng": TwentyNewsgroups, "r8": R8, "r52": R52, "ohsumed": Ohsumed, "mr": MR}


def parser(description: str | None, datasets: list[str] | None) -> argparse.ArgumentParser:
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
    return DATASETS[name](arguments.root, _source(name, arguments), **options)


def corpus(name: str, arguments: argparse.Namespace) -> Corpus:
    return DATASETS[name].read(arguments.root, _source(name, arguments))


def split(corpus: Corpus, name: str) -> Corpus:
    return corpus.select(row for row, split in enumerate(corpus.splits) if split == name)


def training_rows(corpus: Corpus) -> Corpus:
    """Without their split, so that validation rows can be drawn from them to choose settings on."""
    rows = split(corpus, "train")
    return Corpus(rows.texts, rows.labels, ids=rows.ids, exact_labels=True)


def _source(name: str, arguments: argparse.Namespace) -> Path | None:
    return arguments.data / f"{name}.jsonl.gz" if arguments.data else None


def read_rows(data: Path, file: str) -> list[dict]:
    """Return the objects in the file ``file.jsonl.gz`` of the data folder."""
    with gzip.open(data / f"{file}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def device_name(device: str) -> str:
    return torch.cuda.get_device_name(device) if device.startswith("cuda") else device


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


def report(**fields: Any) -> str:
    """Print one result as a line of JSON."""

    def rounded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rounded(item) for key, item in value.items()}
        return float(f"{value:.5g}") if isinstance(value, float) else value

    machine = f"{platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    print(line := json.dumps(rounded(fields) | {"machine": machine}), flush=True)
    return line
