"""The default model with few labels. No corpus of the experiment `wins` chose a setting.

wins    5 and 20 labels a class, with all other texts unlabelled and scored
new     the same with 5 labels, scoring documents that arrive after training
harm    pools that could mislead: of other classes, very unequal, or with shuffled links
topics  the gated and the plain model, with and without topic nodes
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import records
from benchmarks.common import read_rows
from benchmarks.few_labels.corpora import ENCODER
from tg_textgraph import TextGraphClassifier
from tg_textgraph.text import Corpus, read_corpus

FILES = {
    "citeseer": "linked/citeseer",
    "snippets": "short/snippets",
    "stackoverflow": "short/stackoverflow",
}
WORDS_ALONE = {"self_training": False, "propagation": False}
REST = {"test_size": "rest", "transductive": True}


class Run(NamedTuple):
    """What names a recorded run, and the arguments of ``compare``."""

    key: dict[str, Any]
    corpus: Corpus
    model: Any
    protocol: dict[str, Any]


def load(data: Path, name: str, links: str = "none") -> Corpus:
    """Return a corpus without its split. Its links are "none", "given" or "shuffled"."""
    rows = read_rows(data, FILES[name])
    texts = [row["text"] for row in rows]
    labels = [row["label"] for row in rows]
    if links == "none":
        return Corpus(texts, labels)
    cells = [row["links"] for row in rows]
    if links == "shuffled":
        cells = [cells[row] for row in np.random.default_rng(0).permutation(len(cells))]
    return Corpus(texts, labels, ids=[row["id"] for row in rows], links=cells)


def settings(data: Path) -> Iterator[tuple[dict[str, Any], Corpus]]:
    for name, links, encoder in [
        ("citeseer", "none", ENCODER),
        ("citeseer", "given", ENCODER),
        ("citeseer", "given", None),
        ("snippets", "none", ENCODER),
        ("stackoverflow", "none", ENCODER),
    ]:
        yield {"dataset": name, "links": links, "encoder": encoder}, load(data, name, links)


def wins(data: Path) -> Iterator[Run]:
    for (key, corpus), labels in product(settings(data), (5, 20)):
        models = {"default": {}, "words alone": WORDS_ALONE}
        if key["links"] == "none":
            models["no propagation"] = {"propagation": False}
        else:
            del models["words alone"]
        for name, options in models.items():
            model = TextGraphClassifier(encoder=key["encoder"], model_options=options)
            protocol = REST | {"labels_per_class": labels}
            yield Run(key | {"labels": labels, "model": name}, corpus, model, protocol)


def new(data: Path) -> Iterator[Run]:
    for (key, corpus), inside in product(settings(data), (True, False)):
        protocol = {"labels_per_class": 5, "test_size": 0.2, "transductive": inside}
        model = TextGraphClassifier(encoder=key["encoder"])
        yield Run(key | {"inside": inside}, corpus, model, protocol)


def with_other_classes(data: Path) -> Corpus:
    """Return BANKING77 with labels, and with test rows, for every eighth intent alone."""
    rows = read_rows(data, "everyday/banking77")
    known = sorted({row["label"] for row in rows})[::8]
    rows = [row for row in rows if row["label"] in known or row["split"] != "test"]
    labels = [row["label"] if row["label"] in known else None for row in rows]
    return Corpus([row["text"] for row in rows], labels, [row["split"] for row in rows])


def with_its_split(data: Path, file: str) -> Corpus:
    return read_corpus(data / f"{file}.jsonl.gz")


def harm(data: Path) -> Iterator[Run]:
    """Yield each case with its unlabelled rows, and with the labelled texts alone."""
    thai = with_its_split(data, "everyday/wisesight_th")
    cases = {
        "other classes": (with_other_classes(data), {"labels_per_class": 10}),
        "wisesight_th": (thai, {"label_share": 100 / thai.splits.count("train")}),
        "r8": (with_its_split(data, "classification/r8"), {"labels_per_class": 5}),
        "mr": (with_its_split(data, "classification/mr"), {"transductive": True}),
    }
    for case, (corpus, protocol) in cases.items():
        yield Run({"case": case, "model": "default"}, corpus, TextGraphClassifier(), protocol)
        protocol = protocol | {"transductive": False}
        yield Run({"case": case, "model": "without"}, corpus, LabelledAlone(), protocol)
    for name, links in {"default": "shuffled", "without": "none"}.items():
        key = {"case": "shuffled links", "model": name}
        protocol = REST | {"labels_per_class": 5}
        yield Run(key, load(data, "citeseer", links), TextGraphClassifier(), protocol)


class LabelledAlone(TextGraphClassifier):
    """The default model, trained without the rows that have no label."""

    def fit(self, X: Corpus, *args: Any, **options: Any) -> "LabelledAlone":
        kept = [row for row, label in enumerate(X.labels) if label is not None]
        return super().fit(X.select(kept), *args, **options)


def topics(data: Path) -> Iterator[Run]:
    for name, model, count in product(
        ("snippets", "stackoverflow"), ("text-gcn", "gated-gcn"), (0, 50)
    ):
        corpus = load(data, name)
        corpus = corpus.select(np.random.default_rng(0).permutation(len(corpus))[:4000].tolist())
        key = {"dataset": name, "model": model, "topics": count}
        classifier = TextGraphClassifier(model, topics=count)
        yield Run(key, corpus, classifier, REST | {"labels_per_class": 20})


EXPERIMENTS = {experiment.__name__: experiment for experiment in (wins, new, harm, topics)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of all corpora")
    records.add_arguments(parser, list(range(5)))
    arguments = parser.parse_args()
    path = arguments.results / "few_labels.jsonl"
    for name in arguments.experiments:
        for run in EXPERIMENTS[name](arguments.data):
            key = {"experiment": name} | run.key
            records.compare_seeds(path, key, arguments.seeds, run.corpus, run.model, **run.protocol)


if __name__ == "__main__":
    main()
