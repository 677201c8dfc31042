"""Inputs at each stated limit and past it, each under a cap on memory and on time.

Input at a limit must finish, and input past it must be refused with exit status 2.
"""

import argparse
import contextlib
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import psutil

from benchmarks import common
from tg_textgraph.text import sample_corpus

SAMPLE = list(zip(sample_corpus().texts, sample_corpus().labels, strict=True))
TOPICS = {"sport": ["team", "match"], "food": ["recipe"]}


def table(rows: Iterable[tuple[str, str]]) -> str:
    lines = (json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)
    Path("corpus.jsonl").write_text("".join(lines), encoding="utf-8")
    return "corpus.jsonl"


def prose(characters: int, words: int = 50_000) -> str:
    """One sentence of made-up nouns with Zipf's frequencies, and the seeds among them."""
    draws = np.random.default_rng(0).zipf(1.2, characters // 8) % words
    letters, seeds = (
        str.maketrans("0123456789", "bdfgklmnpt"),
        ["team", "sport", "match", "food", "recipe"],
    )
    nouns = (seeds[n] if n < len(seeds) else f"{n}ork".translate(letters) for n in draws)
    return " of the ".join(nouns)[:characters]


def with_document(text: str) -> str:
    return table([*SAMPLE, (text, "sport")])


def vocabulary(words: int) -> str:
    rows = np.arange(words).reshape(-1, 100)
    return table((" ".join(f"w{n}" for n in row), str(row[0] % 200)) for row in rows)


def classes(count: int) -> str:
    return table((f"item w{n % count} w{n % 7}", f"c{n % count}") for n in range(2 * count))


def one_line(megabytes: int) -> str:
    with gzip.open("corpus.csv.gz", "wb", compresslevel=1) as file:
        file.writelines(b"word " * 200_000 for _ in range(megabytes))
    return "corpus.csv.gz"


def seeds(tree: object) -> str:
    Path("seeds.json").write_text(json.dumps(tree), encoding="utf-8")
    return "seeds.json"


def chain(depth: int) -> dict:
    return {f"team {depth}": chain(depth - 1), f"recipe {depth}": {}} if depth else {}


def train(corpus: str, *flags: str) -> list[str]:
    return ["train", corpus, "--out", "out", *flags]


def assign(tree: object) -> list[str]:
    return ["assign", table(SAMPLE), "--taxonomy", seeds(tree), "--encoder", "none", "--out", "out"]


def taxonomy(corpus: str, tree: object) -> list[str]:
    return ["taxonomy", corpus, "--seeds", seeds(tree), "--no-cache", "--out", "out"]


def names(count: int) -> list[str]:
    return [f"{('team', 'recipe')[n % 2]} {n}" for n in range(count)]


GCN = "--model", "text-gcn", "--max-epochs", "3"
AT: dict[str, Callable[[], list[str]]] = {
    "document": lambda: train(with_document(prose(10**7))),
    "document, text-gcn": lambda: train(with_document(prose(10**7)), *GCN),
    "document, one word": lambda: train(with_document("a" * 10**7)),
    "document, Chinese": lambda: train(with_document("足球比赛很精彩银行" * (10**7 // 9))),
    "document, taxonomy": lambda: taxonomy(with_document(prose(10**7)), TOPICS),
    "vocabulary": lambda: train(vocabulary(2_000_000)),
    "classes": lambda: train(classes(2500)),
    "window": lambda: train(with_document(prose(10**5)), "--window", "1000"),
    "topics": lambda: train(table(SAMPLE), "--topics", "1000"),
    "hidden size": lambda: train(table(SAMPLE), *GCN, "--hidden-channels", "10000"),
    "layers": lambda: train(table(SAMPLE), *GCN, "--num-layers", "100"),
    "seed depth": lambda: assign(chain(20)),
    "topics to file under": lambda: assign(names(20_000)),
}
PAST: dict[str, Callable[[], list[str]]] = {
    "document": lambda: train(with_document("a" * (10**7 + 1))),
    "line of 2 GB": lambda: train(one_line(2000)),
    "classes": lambda: train(classes(100_000)),
    "window": lambda: train(table(SAMPLE), "--window", "1001"),
    "topics": lambda: train(table(SAMPLE), "--topics", "1001"),
    "hidden size": lambda: train(table(SAMPLE), *GCN, "--hidden-channels", "10001"),
    "layers": lambda: train(table(SAMPLE), *GCN, "--num-layers", "101"),
    "seed depth": lambda: taxonomy(table(SAMPLE), chain(21)),
    "seeds": lambda: taxonomy(table(SAMPLE), names(50_001)),
    "seed file": lambda: taxonomy(table(SAMPLE), ["a" * 50_000_000]),
    "topics to file under": lambda: assign(names(20_001)),
}


def capped(flags: list[str], arguments: argparse.Namespace) -> dict:
    """Run the command, and kill it if its resident memory or its time passes the cap."""
    started, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", "tg_textgraph", *flags, "--quiet"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 2**30)
            if peak > arguments.gib or time.perf_counter() - started > arguments.seconds:
                process.kill()
            time.sleep(0.05)
        errors.seek(0)
        return {
            "status": process.returncode,
            "seconds": time.perf_counter() - started,
            "peak_gib": peak,
            "message": errors.read()[-300:] if process.returncode else "",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=AT | PAST, default=AT | PAST)
    parser.add_argument("--gib", type=float, default=4)
    parser.add_argument("--seconds", type=float, default=900)
    arguments, failed = parser.parse_args(), []
    for side, cases, status in (("past", PAST, 2), ("at", AT, 0)):
        for name in (name for name in cases if name in arguments.only):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                result = capped(cases[name](), arguments)
            common.report(limit=name, side=side, **result)
            failed += [f"{name} ({side})"] * (result["status"] != status)
    raise SystemExit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
