"""The time and peak memory of the default fit, as the unlabelled documents grow in number.

The texts are StackOverflow's titles with 5 labels a class. Past the corpus's size, each further
document is the first half of one title with the second half of another of its class.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import records
from benchmarks.common import read_rows
from benchmarks.memory import measure

_LABELS_PER_CLASS = 5


def documents(data: Path, unlabelled: int) -> list[dict[str, str | None]]:
    """Return the labelled rows, and then so many unlabelled ones."""
    draws = random.Random(0)
    by_class = defaultdict(list)
    for row in read_rows(data, "short/stackoverflow"):
        by_class[row["label"]].append(row["text"])
    rows: list[dict[str, str | None]] = []
    for label, texts in by_class.items():
        rows += [{"text": text, "label": label} for text in texts[:_LABELS_PER_CLASS]]
    groups = [texts[_LABELS_PER_CLASS:] for texts in by_class.values()]
    pool = [text for texts in groups for text in texts]
    draws.shuffle(pool)
    while len(pool) < unlabelled:
        first, second = (text.split() for text in draws.sample(draws.choice(groups), 2))
        pool.append(" ".join(first[: len(first) // 2] + second[len(second) // 2 :]))
    return rows + [{"text": text, "label": None} for text in pool[:unlabelled]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of all corpora")
    parser.add_argument("--results", type=Path, default=Path("results"), help="for recorded runs")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "corpus.jsonl")
            lines = [json.dumps(row) for row in documents(arguments.data, size)]
            path.write_text("\n".join(lines), encoding="utf-8")
            command = [
                "train",
                str(path),
                "--test-size",
                "0",
                "--quiet",
                "--out",
                f"{folder}/model",
            ]
            used = measure(command)[1]
        path = arguments.results / "few_labels.jsonl"
        records.record(path, experiment="scale", unlabelled=size, seed=0, **used)


if __name__ == "__main__":
    main()
