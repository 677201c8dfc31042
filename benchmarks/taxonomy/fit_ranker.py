"""Fits the ranker: once on all corpora, to ship, and once without each corpus, to score it.

Run `fit_head` first, with and without --held-out. Users' terms may or may not be among those that
the head learned, so the shipped ranker learns from both heads. The others see the held-out one.
The third pass learns from the logits of networks that never saw the corpus, so it learns how far
to trust them on a new subject. Each left-out corpus's mean average precision is recorded.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.gold import normalise
from benchmarks.taxonomy import domains, fit_candidates, queries, tasks
from benchmarks.taxonomy.networks import fit_classifier, uses_head
from benchmarks.taxonomy.queries import UNKNOWN, UNSEEN, Lesson, Tree
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.features import Features
from tg_textgraph.taxonomy.ranked.network import Columns, Network, as_matrix, save_networks
from tg_textgraph.taxonomy.ranked.ranker import BELOW, OTHER, Ranker, log_odds

Networks = dict[str, Network]

# Of the unrelated candidates, one in so many is kept, and weighs as much as all.
_THINNING = 6
# A gold lacks many right edges, and labels no padded phrase.
_GOLD_WEIGHT = 0.5
# The language model reads one in so many of the golds' trees.
_GOLD_STEP = 4
#: The relations that a corpus is scored on, and that its held-out weights learn from no corpus.
SCORED_RELATIONS = {"encyclopedia": {"part", "place", "member"}, "ai-papers": {"subtopic"}}


@dataclass
class Row:
    """One lesson, with some candidates and their features."""

    tree: Tree
    lesson: Lesson
    terms: np.ndarray
    columns: Columns
    features: Features | None = None

    @property
    def labels(self) -> np.ndarray:
        return self.lesson.labels[self.terms]

    @property
    def is_first_layer(self) -> bool:
        return self.lesson.query.parent is None


def features_of(tree: Tree, arguments: argparse.Namespace, shipped: bool = False) -> Features:
    concept = fit_candidates.held_out_logits(tree.corpus, arguments)
    return domains.adapted_features(tree.corpus, tree.seeds, concept, arguments, shipped)


def shortlists(trees: list[Tree], arguments: argparse.Namespace, shipped: bool) -> Iterator[Row]:
    for tree in trees:
        features = features_of(tree, arguments, shipped)
        of_the_corpus = Features(features.views, features.concept, None)
        for lesson in tree.lessons:
            terms, columns = features(lesson.query)
            columns = {name: np.asarray(values, np.float16) for name, values in columns.items()}
            yield Row(tree, lesson, terms, columns, of_the_corpus)


def fit(rows: list[Row], with_head: bool = True, thinning: int = 1, **options: float) -> Network:
    """Fit one pass. With thinning, a candidate too unlikely to be labelled counts as wrong."""
    names = [name for name in rows[0].columns if with_head or not uses_head(name)]
    draws = np.random.default_rng(0)
    x, y, weights = [], [], []
    for row in rows:
        labels = row.labels
        labels[labels == UNSEEN] = OTHER if thinning > 1 else UNKNOWN
        is_drawn = draws.random(len(labels)) < 1 / thinning
        kept = (labels > OTHER) | (is_drawn & (labels == OTHER))
        x.append(as_matrix(row.columns, names)[kept])
        y.append(labels[kept])
        weight = _GOLD_WEIGHT if row.tree.is_gold else 1.0
        weights.append(np.where(labels[kept] == OTHER, thinning * weight, weight))
    x, y, weights = map(np.concatenate, (x, y, weights))
    return fit_classifier(names, x, y, weights / weights.mean(), **options)


def fit_first_passes(rows: list[Row], with_head: bool) -> Networks:
    edges = [row for row in rows if not row.is_first_layer]
    first = fit(edges, with_head, _THINNING, members=1)
    in_context = []
    for row in edges:
        context = row.features.context(row.terms, log_odds(first(row.columns)))
        in_context.append(Row(row.tree, row.lesson, row.terms, row.columns | context))
    layers = [row for row in rows if row.is_first_layer]
    return {
        "first": first,
        "second": fit(in_context, with_head, _THINNING),
        "peers": fit(layers, with_head, 2, hidden=16, steps=500, dropout=0.2),
    }


def fit_third_passes(rows: list[Row]) -> Networks:
    edges = [row for row in rows if not row.is_first_layer]
    layers = [row for row in rows if row.is_first_layer]
    return {
        "third": fit(edges, hidden=16, steps=250, members=4),
        "peers third": fit(layers, hidden=8, steps=200, dropout=0.2, members=3),
    }


def reread(tree: Tree, ranker: Ranker) -> Iterator[Row]:
    """Yield the third pass's features of the likeliest terms that have a label."""
    lessons, wanted = [], []
    for lesson in tree.lessons:
        rows = ranker.likeliest(lesson.query)
        rows = rows[lesson.labels[ranker.read(lesson.query).terms[rows]] >= OTHER]
        if len(rows):
            lessons.append(lesson)
            wanted.append((lesson.query, rows))
    found = ranker.third_features(wanted)
    for lesson, (query, rows), columns in zip(lessons, wanted, found, strict=True):
        yield Row(tree, lesson, ranker.read(query).terms[rows], columns)


def sample(trees: list[Tree]) -> list[Tree]:
    """Return the trees that the language model reads."""
    gold = [tree for tree in trees if tree.is_gold and tree.lessons[0].query.parent is not None]
    return gold[::_GOLD_STEP] + [tree for tree in trees if not tree.is_gold and not tree.is_redrawn]


def without(rows: list[Row], corpus: str | None, arguments: argparse.Namespace) -> list[Row]:
    """Return the rows that show nothing of a corpus, of its scored relations or of its parents."""
    parents = set()
    if corpus in tasks.DOMAINS:
        parents = {normalise(parent) for tree in tasks.drawn(corpus) for parent in tree}
    if corpus == "recipes":
        wordnet = golds.wordnet(arguments.data)
        foods = (synset for synset, field in wordnet.fields.items() if field == "noun.food")
        parents |= {"noun.food"} | wordnet.terms_of(foods)
    return [
        row
        for row in rows
        if row.tree.corpus != corpus
        and row.tree.relation not in SCORED_RELATIONS.get(corpus, ())
        and row.lesson.parent not in parents
    ]


def mean_average_precisions(rows: list[Row], networks: Networks) -> dict[str, dict[str, float]]:
    """Return, by relation and by last pass, how well the reread terms are ordered."""
    found = defaultdict(lambda: defaultdict(list))
    for row in rows:
        right = row.labels == BELOW
        if right.any() and not right.all() and not row.is_first_layer:
            orders = {
                "second": row.columns["second"],
                "language_model": row.columns["model score"],
                "third": log_odds(networks["third"](row.columns)),
            }
            for name, scores in orders.items():
                found[row.tree.relation][name].append(average_precision_score(right, scores))
    return {
        relation: {name: float(np.mean(values)) for name, values in passes.items()}
        for relation, passes in found.items()
    }


def fit_held_out(trees: list[Tree], rows: list[Row], arguments: argparse.Namespace) -> list[Row]:
    """Save a ranker without each corpus, and return the third pass's rows of all corpora."""
    fitted = {}
    reread_rows = []
    for corpus in sorted({tree.corpus for tree in trees}):
        fitted[corpus] = fit_first_passes(without(rows, corpus, arguments), with_head=True)
        for tree in sample([tree for tree in trees if tree.corpus == corpus]):
            ranker = Ranker(features_of(tree, arguments), fitted[corpus], domains.continue_lists)
            reread_rows += reread(tree, ranker)
        print(f"Fitted two passes without {corpus}", flush=True)
    for corpus, networks in fitted.items():
        networks |= fit_third_passes(without(reread_rows, corpus, arguments))
        path = domains.held_out_ranker(arguments, corpus)
        save_networks(path, networks | fit_candidates.networks(arguments, corpus))
        scores = mean_average_precisions(
            [r for r in reread_rows if r.tree.corpus == corpus], networks
        )
        records.record(arguments.results / "ranker.jsonl", domain=corpus, seed=0, relations=scores)
    return reread_rows


def fit_shipped(
    trees: list[Tree], rows: list[Row], reread_rows: list[Row], arguments: argparse.Namespace
) -> None:
    networks = fit_candidates.networks(arguments, None) | fit_third_passes(reread_rows)
    familiar = list(shortlists(trees[1::3], arguments, shipped=True))
    for name, fitted in fit_first_passes(rows + familiar, with_head=True).items():
        networks[f"with head {name}"] = fitted
    for name, fitted in fit_first_passes(rows, with_head=False).items():
        networks[f"without head {name}"] = fitted
    save_networks(network.SHIPPED, networks)


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--held-out", action="store_true", help="keep the shipped ranker as it is")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    trees = [*queries.gold_trees(arguments.data), *queries.labelled_trees(arguments.data)]
    rows = list(shortlists(trees, arguments, shipped=False))
    reread_rows = fit_held_out(trees, rows, arguments)
    if not arguments.held_out:
        fit_shipped(trees, rows, reread_rows, arguments)


if __name__ == "__main__":
    main()
