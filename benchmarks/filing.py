"""Filing under a taxonomy, each experiment beside its peer in the same run.

names      from class names alone, and with 1% of the labels, beside the nearest name
trees      real trees, from names alone and with five labels a node
several    --multi-label on restaurant reviews, beside a regular expression and a constant answer
threshold  --multi-label at several --min-fit, on other corpora: the source of LEAST_EVIDENCE
missing    each first-layer branch taken out of the tree in turn
discovery  a tree proposed without seeds and, on 20NG, its filing beside k-means

The names, in benchmarks/names, are model-written, and Ohsumed's are those of MeSH. A document
that stops above a level, or fits nowhere, is wrong at that level.
--data is a folder that holds classification/, everyday/ and taxonomy/.
"""

import argparse
import json
import re
import time
from collections import Counter
from itertools import groupby, product
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import f1_score, normalized_mutual_info_score

from benchmarks import peers, records
from benchmarks.models import ENCODER
from tg_textgraph.classify import PathScores
from tg_textgraph.classify.evaluation.protocol import Protocol
from tg_textgraph.encoders import load_encoder
from tg_textgraph.taxonomy import CoRel, assign
from tg_textgraph.taxonomy.filing.mentions import LEAST_EVIDENCE
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.text import read_corpus
from tg_textgraph.text.corpus import each_label

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
#: Each corpus's tree, its encoder, and the depth below which the texts would give away the answer.
TREES = {
    "attack_procedures": ("attack_techniques", ENCODER, None),
    "esco_occupations": ("esco_occupations", ENCODER, 4),
    "esco_occupations_fr": ("esco_occupations_fr", MULTILINGUAL, 4),
}


def load(data, name):
    return read_corpus(next(data.glob(f"*/{name}.jsonl.gz")))


def names_of(name):
    return json.loads((Path(__file__).parent / "names" / f"{name}.json").read_text())


def paths_by_label(names, above=()):
    for name, below in names.items():
        if isinstance(below, str):
            yield below, (*above, name)
        else:
            yield from paths_by_label(below, (*above, name))


def nested(paths):
    tree = {}
    for path in paths:
        level = tree
        for name in path:
            level = level.setdefault(name, {})
    return tree


def with_tree(data, name):
    """The texts, the paths of the tree's nodes, and each document's right paths."""
    corpus = load(data, name)
    if name not in TREES:
        paths = dict(paths_by_label(names_of(name)))
        return corpus.texts, list(paths.values()), [{paths[label]} for label in corpus.labels]
    tree, _, depth = TREES[name]
    paths = [path for path, _ in read_tree(data / "taxonomy" / f"{tree}.tsv.gz").paths()]
    if depth:
        inner = {path[:-1] for path in paths}
        paths = [path for path in paths if path in inner and len(path) <= depth]
    # ESCO's labels repeat a name where a group has one subgroup, and its table of edges does not.
    true = [
        {
            tuple(name for name, _ in groupby(path.split(" > ")))[:depth]
            for path in each_label(label)
        }
        for label in corpus.labels
    ]
    return corpus.texts, paths, true


def levels(true, found):
    true = [frozenset(map(" > ".join, own)) for own in true]
    return PathScores.of(true, [" > ".join(path) or None for path in found]).levels


def from_names(arguments, seed):
    for name in arguments.datasets or ["r8", "ohsumed", "20ng"]:
        corpus, paths = load(arguments.data, name), dict(paths_by_label(names_of(name)))
        test = [row for row, split in enumerate(corpus.splits) if split == "test"]
        leaves, encode = [path[-1] for path in paths.values()], load_encoder(ENCODER)
        true = np.array([paths[corpus.labels[row]][-1] for row in test])
        nearest = np.array(leaves)[(encode(corpus.texts)[test] @ encode(leaves).T).argmax(axis=1)]
        few = zip(
            Protocol(label_share=0.01).corpus(corpus, seed).labels, corpus.splits, strict=True
        )
        few = [paths[label][-1] if label and split != "test" else None for label, split in few]
        settings = {"names": (leaves, None), "1%": (leaves, few)}
        if max(map(len, paths.values())) > 1:
            settings["tree"] = nested(paths.values()), None
        for setting, given in settings.items():
            started = time.perf_counter()  # The cache is full, so this leaves the encoder out.
            filed = assign(corpus.texts, *given, seed=seed).assignments
            yield {
                "dataset": name,
                "setting": setting,
                "accuracy": np.mean([filed[row].label for row in test] == true),
                "peer": np.mean(nearest == true),
                "nowhere": np.mean([not filed[row].path for row in test]),
                "confidence": np.mean([filed[row].confidence for row in test]),
                "seconds": time.perf_counter() - started,
            }


def trees(arguments, seed):
    for name in arguments.datasets or TREES:
        texts, paths, true = with_tree(arguments.data, name)
        model = TREES[name][1]
        encode, tree = load_encoder(model), nested(paths)
        nearest = (encode(texts) @ encode([path[-1] for path in paths]).T).argmax(axis=1)
        filed = assign(texts, tree, encoder=model, seed=seed).assignments
        found = {"levels": [a.path for a in filed], "peer": [paths[i] for i in nearest]}
        yield {"dataset": name, "labels": 0} | {k: levels(true, v) for k, v in found.items()}

        # Half of the documents are scored, and each node has up to five labels among the others.
        order, seen = np.random.default_rng(seed).permutation(len(texts)), Counter()
        test, labels = order[::2], [None] * len(texts)
        for row in order[1::2]:
            seen[path := min(true[row])] += 1
            labels[row] = " > ".join(path) if seen[path] <= 5 else None
        train = [row for row, label in enumerate(labels) if label]
        peer = peers.logistic_regression(encode)
        peer.fit([texts[row] for row in train], [labels[row] for row in train])
        filed = assign(texts, tree, labels, encoder=model, seed=seed).assignments
        found = {
            "levels": [filed[row].path for row in test],
            "peer": [label.split(" > ") for label in peer.predict([texts[row] for row in test])],
        }
        scored = [true[row] for row in test]
        yield {"dataset": name, "labels": 5} | {k: levels(scored, v) for k, v in found.items()}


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
    for name in arguments.datasets or ["20ng", "esco_occupations"]:
        texts, paths, true = with_tree(arguments.data, name)
        for branch in dict.fromkeys(path[0] for path in paths):
            gone = np.array([{path[0] for path in own} == {branch} for own in true])
            filing = assign(texts, nested(path for path in paths if path[0] != branch), seed=seed)
            unfiled = np.array([not own for own in filing.places])
            best = max(filing.missing, key=lambda one: gone[one.rows].sum(), default=None)
            yield {
                "dataset": name,
                "branch": branch,
                "unfiled": unfiled[gone].mean(),
                "others_unfiled": unfiled[~gone].mean(),
                "proposed": best and best.name,
                "purity": gone[best.rows].mean() if best else 0,
            }


def discovery(arguments, seed):
    for name in arguments.datasets or ["restaurant_reviews", "20ng", "recipes"]:
        corpus = load(arguments.data, name)
        tree = CoRel(seed=seed).fit(corpus.texts)
        row = {
            "dataset": name,
            "tree": {n.name: [c.name for c in n.children] for n in tree.level(1)},
        }
        if name == "20ng":
            filed, vectors = (
                assign(corpus.texts, tree, seed=seed),
                load_encoder(ENCODER)(corpus.texts),
            )
            for key, depth in (("topics", 1), ("subtopics", 2)):
                groups = [str(a.path[:depth]) for a in filed.assignments]
                clusters = KMeans(len(set(groups)), n_init=4, random_state=seed).fit_predict(
                    vectors
                )
                row[key] = [
                    normalized_mutual_info_score(corpus.labels, g) for g in (groups, clusters)
                ]
        yield row


EXPERIMENTS = {"names": from_names} | {
    run.__name__: run for run in (trees, several, threshold, missing, discovery)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--datasets", nargs="+", help="in place of an experiment's own")
    records.add_arguments(parser, [0])
    arguments = parser.parse_args()
    for seed, name in product(arguments.seeds, arguments.experiments):
        for row in EXPERIMENTS[name](arguments, seed):
            records.record(arguments.results / "filing.jsonl", experiment=name, seed=seed, **row)


if __name__ == "__main__":
    main()
