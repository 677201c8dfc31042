"""The default model on everyday corpora, beside its peer in the same run.

plain          nothing pretrained, with all labels and with each class's first ten
encoder        all-MiniLM-L6-v2, beside logistic regression on the same vectors
abstention     clinc150 with that encoder, and no out-of-scope row in training
self-training  with and without it, where labels are few
suspects       how many flipped labels of banking77 are among as many top suspects

--data is a folder of NAME.jsonl.gz files, and may be repeated.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import common, peers, records
from benchmarks.models import ENCODER
from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import Evaluation, compare, suspect_labels
from tg_textgraph.encoders import load_encoder
from tg_textgraph.text import Corpus, read_corpus
from tg_textgraph.text.corpus import each_label

CORPORA = ["banking77", "clinc150", "nlupp", "goemotions", "nsmc_ko", "wisesight_th"]
INTENTS = CORPORA[:2]
BUDGETS = {
    "r8": [{"labels_per_class": 20}, {"label_share": 0.01}],
    "banking77": [{"labels_per_class": 10}, {"label_share": 0.05}],
    "20ng": [{"labels_per_class": 20}, {"label_share": 0.01}],
}
Rows = Iterator[dict[str, Any]]


def load(name: str, folders: list[Path]) -> Corpus:
    paths = [folder / f"{name}.jsonl.gz" for folder in folders]
    return read_corpus(next(filter(Path.exists, paths), paths[0]))


def first_ten(corpus: Corpus) -> Corpus:
    seen: Counter[Any] = Counter()
    kept = []
    for row, (label, split) in enumerate(zip(corpus.labels, corpus.splits, strict=True)):
        seen[label] += split != "test"
        kept += [row] * (split == "test" or seen[label] <= 10)
    return corpus.select(kept)


def micro_f1(true: list[Any], predicted: list[Any]) -> float:
    """With one label a document, it is the accuracy."""
    sets = [
        [frozenset(x) if isinstance(x, tuple) else each_label(x) for x in side]
        for side in (true, predicted)
    ]
    shared = sum(len(a & b) for a, b in zip(*sets, strict=True))
    return 2 * shared / sum(len(labels) for side in sets for labels in side)


def beside_peer(arguments: argparse.Namespace, seed: int, encoder: str | None) -> Rows:
    wanted = [(name, "all") for name in (INTENTS if encoder else CORPORA)]
    for name, labels in [*wanted, *product(INTENTS, ["ten"])]:
        corpus = load(name, arguments.data)
        corpus = first_ten(corpus) if labels == "ten" else corpus
        ours = Evaluation.run(TextGraphClassifier(encoder=encoder, seed=seed), corpus)
        train, test = common.split(corpus, "train"), common.split(corpus, "test")
        pipeline = (
            peers.logistic_regression(load_encoder(encoder, excerpts=True))
            if encoder
            else peers.svm(corpus.multi_label)
        )
        theirs = peers.Peer(pipeline).fit(train.texts, train.labels).predict(test.texts)
        yield {
            "dataset": name,
            "labels": labels,
            "score": micro_f1(ours.true, ours.predicted),
            "peer": micro_f1(test.labels, theirs),
            "calibration_error": ours.calibration_error,
            "settings": ours.classifier.summary_["settings"],
        }


def abstention(arguments: argparse.Namespace, seed: int) -> Rows:
    corpus, outside = (load(name, arguments.data) for name in ("clinc150", "clinc150_oos"))
    classifier, test = TextGraphClassifier(encoder=ENCODER, seed=seed), common.split(corpus, "test")
    classifier.fit(corpus)
    for target in (True, 0.98):
        inside = classifier.predict(test, abstain=target)
        rejected = [
            label is None
            for label in classifier.predict(common.split(outside, "test"), abstain=target)
        ]
        right, answered = inside == np.array(test.labels), [label is not None for label in inside]
        yield {
            "target": str(target),
            "rejected": np.mean(rejected),
            "right": right.mean(),
            "precision": right[answered].mean(),
        }


def self_training(arguments: argparse.Namespace, seed: int) -> Rows:
    models = {
        "with": TextGraphClassifier(),
        "without": TextGraphClassifier(
            model_options={"self_training": False, "propagation": False}
        ),
    }
    for name, budgets in BUDGETS.items():
        for budget in budgets:
            runs = compare(load(name, arguments.data), models, seeds=[seed], **budget).runs
            yield (
                {"dataset": name, **budget}
                | {model: runs[model][0]["accuracy"] for model in models}
                | {"calibration_error": runs["with"][0]["calibration_error"]}
            )


def suspects(arguments: argparse.Namespace, seed: int) -> Rows:
    train, random = (
        common.split(load("banking77", arguments.data), "train"),
        np.random.default_rng(seed),
    )
    labels, flipped = list(train.labels), random.permutation(len(train))[: len(train) // 20]
    for row in flipped:
        labels[row] = random.choice(sorted(set(train.labels) - {labels[row]}))
    found = suspect_labels(TextGraphClassifier(seed=seed), Corpus(train.texts, labels))
    yield {"found": np.isin(flipped, [int(one.id) for one in found[: len(flipped)]]).mean()}


EXPERIMENTS: dict[str, Any] = {
    "plain": lambda arguments, seed: beside_peer(arguments, seed, None),
    "encoder": lambda arguments, seed: beside_peer(arguments, seed, ENCODER),
    "abstention": abstention,
    "self-training": self_training,
    "suspects": suspects,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, action="append", required=True)
    records.add_arguments(parser, [0])
    records.run_experiments(EXPERIMENTS, parser.parse_args(), "everyday.jsonl")


if __name__ == "__main__":
    main()
