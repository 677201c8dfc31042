"""Filing under a taxonomy, each experiment beside its peer in the same run.

names      from class names alone, and with 1% of the labels, beside the nearest name
trees      real trees, from names alone and with five labels a node
lopsided   samples in which one leaf has 40% of the documents
several    --multi-label on restaurant reviews, beside a regular expression and a constant answer
threshold  --multi-label at several --min-fit, on other corpora: the source of LEAST_EVIDENCE
missing    each first-layer branch taken out of the tree in turn, and two thirds of some intents
discovery  a tree proposed without seeds and, on 20NG, its filing beside k-means

Each corpus is filed by a rule that never saw it, so run benchmarks.filing.fit first.
The names, in benchmarks/names, are model-written, and Ohsumed's are those of MeSH. A document
that stops above a level, or fits nowhere, is wrong at that level.
--data is a folder that holds classification/, everyday/ and taxonomy/.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import f1_score, normalized_mutual_info_score

from benchmarks import peers, records
from benchmarks.filing.corpora import TREES, load, names_of, task_of
from benchmarks.filing.fit import rule_without
from tg_textgraph.classify import PathScores
from tg_textgraph.classify.evaluation.protocol import Protocol
from tg_textgraph.encoders import load_encoder
from tg_textgraph.encoders.choice import encoder_for
from tg_textgraph.taxonomy import CoRel, assign
from tg_textgraph.taxonomy.filing import self_training
from tg_textgraph.taxonomy.filing.mentions import LEAST_EVIDENCE
from tg_textgraph.text.corpus import each_label

LOPSIDED_DRAWS = 5


def file_unseen(arguments, name, *given, **options):
    """Return the result of ``assign`` under the rule that was fitted without this corpus."""
    with mock.patch.object(self_training, "SHIPPED", rule_without(arguments.work, name)):
        return assign(*given, **options)


def encoder_of(texts):
    """Return the encoder that ``assign`` chooses, so that the peers get the same vectors."""
    return load_encoder(encoder_for(texts), excerpts=True)


def nearest_names(task):
    encode = encoder_of(task.texts)
    cosines = encode(task.texts) @ encode([path[-1] for path in task.paths]).T
    return [task.paths[topic] for topic in cosines.argmax(axis=1)]


def levels(true, found):
    true = [frozenset(map(" > ".join, own)) for own in true]
    return PathScores.of(true, [" > ".join(path) or None for path in found]).levels


def exact(true, found):
    return np.mean([path in own for own, path in zip(true, found, strict=True)])


def mean_recall(true, found):
    """Return the mean over the topics of the share of their documents that are filed rightly."""
    right = defaultdict(list)
    for own, path in zip(true, found, strict=True):
        right[min(own)].append(path in own)
    return np.mean([np.mean(own) for own in right.values()])


def scores(true, filed):
    """Return the share of exact paths, the share that is unfiled, and the mean confidence."""
    return {
        "accuracy": exact(true, [place.path for place in filed]),
        "nowhere": np.mean([not place.path for place in filed]),
        "confidence": np.mean([place.confidence for place in filed]),
    }


def from_names(arguments, seed):
    for name in arguments.datasets or ["r8", "ohsumed", "20ng", "banking77"]:
        corpus = load(arguments.data, name)
        nested = task_of(arguments.data, name)
        flat = nested.flat()
        test = [row for row, split in enumerate(corpus.splits) if split == "test"]
        drawn = Protocol(label_share=0.01).corpus(corpus, seed).labels
        few = [
            min(own)[0] if label and split != "test" else None
            for own, label, split in zip(flat.true, drawn, corpus.splits, strict=True)
        ]
        settings = {
            "names": (flat, {}),
            "1%": (flat, {"labels": few}),
            "no encoder": (flat, {"encoder": None}),
        }
        if nested.paths != flat.paths:
            settings["tree"] = nested, {}
        peer = exact(flat.select(test).true, nearest_names(flat.select(test)))
        for setting, (task, options) in settings.items():
            filing = file_unseen(arguments, name, task.texts, task.tree, seed=seed, **options)
            found = scores(task.select(test).true, [filing.assignments[row] for row in test])
            yield {"dataset": name, "setting": setting, "peer": peer} | found


def trees(arguments, seed):
    for name in arguments.datasets or [*TREES, "csl_zh"]:
        task = task_of(arguments.data, name)
        filed = file_unseen(arguments, name, task.texts, task.tree, seed=seed).assignments
        yield scores(task.true, filed) | {
            "dataset": name,
            "labels": 0,
            "levels": levels(task.true, [place.path for place in filed]),
            "peer": levels(task.true, nearest_names(task)),
        }

        labels, test = task.few_labels(5, seed)
        train = [row for row, label in enumerate(labels) if label]
        peer = peers.logistic_regression(encoder_of(task.texts))
        peer.fit(task.select(train).texts, [labels[row] for row in train])
        filing = file_unseen(arguments, name, task.texts, task.tree, labels, seed=seed)
        filed = [filing.assignments[row] for row in test]
        scored = task.select(test)
        yield scores(scored.true, filed) | {
            "dataset": name,
            "labels": 5,
            "levels": levels(scored.true, [place.path for place in filed]),
            "peer": levels(scored.true, [own.split(" > ") for own in peer.predict(scored.texts)]),
        }


def lopsided(arguments, seed):
    for name in arguments.datasets or ["20ng", "r52", "esco_occupations"]:
        whole = task_of(arguments.data, name)
        for draw in range(LOPSIDED_DRAWS):
            task = (whole if name in TREES else whole.flat()).lopsided(seed * LOPSIDED_DRAWS + draw)
            filed = file_unseen(arguments, name, task.texts, task.tree, seed=seed).assignments
            yield scores(task.true, filed) | {
                "dataset": name,
                "draw": draw,
                "documents": len(filed),
                "recall": mean_recall(task.true, [place.path for place in filed]),
                "peer": exact(task.true, nearest := nearest_names(task)),
                "peer_recall": mean_recall(task.true, nearest),
            }


def f1_scores(true, found):
    return [f1_score(true, found, average=how, zero_division=0) for how in ("micro", "macro")]


def first_layer(corpus, tree, **options):
    """Which aspects the labelled documents have, and which they are filed under."""
    rows = [row for row, label in enumerate(corpus.labels) if label is not None]
    places = assign(corpus.texts, tree, multi_label=True, **options).places
    true = [[name in corpus.labels[row] for name in tree] for row in rows]
    found = [[any(a.path[0] == name for a in places[row]) for name in tree] for row in rows]
    return rows, np.array(true), np.array(found)


def several(arguments, seed):
    reviews = load(arguments.data, "restaurant_reviews")
    for source in ("cebab", "mams"):
        corpus = reviews.select(i for i, name in enumerate(reviews.ids) if name.startswith(source))
        rows, true, found = first_layer(corpus, tree := names_of(source), seed=seed)
        patterns = [rf"(?i)\b({'|'.join([name, *below])})(e?s)?\b" for name, below in tree.items()]
        matched = [[bool(re.search(p, corpus.texts[row])) for p in patterns] for row in rows]
        ranks = np.argsort(np.argsort(-true.mean(axis=0)))
        constants = [np.tile(ranks <= last, (len(rows), 1)) for last in range(len(tree))]
        yield {
            "dataset": source,
            "f1": f1_scores(true, found),
            "expression": f1_scores(true, matched),
            "constant": np.max([f1_scores(true, answer) for answer in constants], axis=0).tolist(),
        }


def threshold(arguments, seed):
    for name in ("nlupp", "goemotions"):
        corpus = load(arguments.data, name)
        corpus = corpus.select(
            [i for i, split in enumerate(corpus.splits) if split != "test"][:3000]
        )
        tree = sorted({name for label in corpus.labels for name in each_label(label)})
        for least in (4.5, 5.0, 5.5, 6.0, 7.0):
            _, true, found = first_layer(corpus, tree, min_fit=least / LEAST_EVIDENCE, seed=seed)
            yield {"dataset": name, "least_evidence": least, "f1": f1_scores(true, found)}


def missing(arguments, seed):
    for name in arguments.datasets or ["20ng", "esco_occupations", "banking77"]:
        task = task_of(arguments.data, name).sample(6000, seed)
        branches = list(dict.fromkeys(path[0] for path in task.paths))
        trees = {branch: set(branches) - {branch} for branch in branches}
        if name == "banking77":
            trees = {f"all but a third from {first}": set(branches[first::3]) for first in range(3)}
        for branch, kept in trees.items():
            gone = np.array([not any(path[0] in kept for path in own) for own in task.true])
            filing = file_unseen(arguments, name, task.texts, task.under(kept).tree, seed=seed)
            unfiled = np.array([not own for own in filing.places])
            best = max(filing.missing, key=lambda one: gone[one.rows].sum(), default=None)
            yield {
                "dataset": name,
                "branch": branch,
                "unfiled": unfiled[gone].mean(),
                "others_unfiled": unfiled[~gone].mean(),
                "proposed": {
                    one.name: [child.name for child in one.children] for one in filing.missing
                },
                "purity": gone[best.rows].mean() if best else 0,
            }


def discovery(arguments, seed):
    for name in arguments.datasets or ["20ng", "csl_zh", "esco_occupations_fr"]:
        corpus = load(arguments.data, name)
        tree = CoRel().fit(corpus.texts)
        row = {
            "dataset": name,
            "tree": {node.name: [child.name for child in node.children] for node in tree.level(1)},
        }
        if name == "20ng":
            filed = file_unseen(arguments, name, corpus.texts, tree, seed=seed).assignments
            vectors = encoder_of(corpus.texts)(corpus.texts)
            for key, depth in (("topics", 1), ("subtopics", 2)):
                groups = [str(place.path[:depth]) for place in filed]
                means = KMeans(len(set(groups)), n_init=4, random_state=seed)
                row[key] = [
                    normalized_mutual_info_score(corpus.labels, found)
                    for found in (groups, means.fit_predict(vectors))
                ]
        yield row


EXPERIMENTS = {"names": from_names} | {
    run.__name__: run for run in (trees, lopsided, several, threshold, missing, discovery)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--datasets", nargs="+", help="in place of an experiment's own")
    parser.add_argument("--work", type=Path, default=Path("results/filing"), help="the fit's own")
    records.add_arguments(parser, [0])
    records.run_experiments(EXPERIMENTS, parser.parse_args(), "filing.jsonl")


if __name__ == "__main__":
    main()
