"""Fits the ranker: once on all domains, to ship, and once without each domain, to score it.

Run `fit_head` first, with and without --held-out. Users' terms may or may not be among those that
the head learned, so the shipped ranker learns from both heads. The others see the held-out one.
Each left-out domain's mean average precision is recorded.
"""

import argparse
import random
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.taxonomy import domains, fit_candidates, tasks
from benchmarks.taxonomy.networks import fit_classifier, uses_head
from benchmarks.taxonomy.queries import UNKNOWN, Labeller
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.features import Features, Query
from tg_textgraph.taxonomy.ranked.network import Network, as_matrix, save_networks
from tg_textgraph.taxonomy.ranked.ranker import BELOW, OTHER, Ranker, log_odds, variant

# Of the unrelated candidates, one in so many is kept, and weighs as much as all.
_THINNING = 6
_ENTAILED_QUERIES = 260


@dataclass
class Row:
    """One query, with its shortlist's features and labels."""

    parent: str
    query: Query
    terms: np.ndarray
    columns: dict
    labels: np.ndarray


@dataclass
class Domain:
    name: str
    features: Features
    labeller: Labeller
    rows: list[Row]
    peers: list[Row]

    @classmethod
    def load(cls, name: str, arguments: argparse.Namespace, shipped: bool = False) -> "Domain":
        features = domains.features(name, arguments, shipped)
        labeller = Labeller(name, features.index, golds.load(name, arguments.data))

        def row(parent: str, query: Query) -> Row:
            terms, columns = features(query)
            columns = {name: np.asarray(values, np.float32) for name, values in columns.items()}
            if query.parent is None:
                return Row(
                    parent, query, terms, columns, labeller.peer_labels(parent, query, terms)
                )
            return Row(parent, query, terms, columns, labeller.labels(parent, terms))

        kinds = labeller.queries(), labeller.first_layers()
        return cls(name, features, labeller, *([row(*q) for q in kind] for kind in kinds))


def fit(
    names: list[str], parts: list[tuple[dict, np.ndarray]], thin: bool = True, **options
) -> Network:
    """``parts`` are features, each with its labels."""
    draws, x, y = np.random.default_rng(0), [], []
    for columns, labels in parts:
        kept = (labels > OTHER) | (draws.random(len(labels)) < (1 / _THINNING if thin else 1))
        kept &= labels != UNKNOWN
        x.append(as_matrix(columns, names)[kept])
        y.append(labels[kept])
    y = np.concatenate(y)
    weights = np.where((y == OTHER) & thin, _THINNING, 1.0)
    return fit_classifier(names, np.concatenate(x), y, weights / weights.mean(), **options)


def with_context(domain: Domain, row: Row, first: Network) -> dict:
    return row.columns | domain.features.context(row.terms, log_odds(first(row.columns)))


def fit_passes(training: list[Domain], head: bool, hidden: set[str]) -> dict[str, Network]:
    """No query is learned whose parent is one of the gold terms ``hidden``."""
    rows = [(d, row) for d in training for row in d.rows if row.parent not in hidden]
    names = [name for name in rows[0][1].columns if head or not uses_head(name)]
    first = fit(names, [(row.columns, row.labels) for _, row in rows], members=1)
    parts = [(with_context(domain, row, first), row.labels) for domain, row in rows]
    second = fit([name for name in parts[0][0] if head or not uses_head(name)], parts)
    peers = [(r.columns, r.labels) for d in training for r in d.peers if r.parent not in hidden]
    named = [name for name in names if not name.startswith(("parent", "head"))]
    return {
        "first": first,
        "second": second,
        "peers": fit(named, peers, False, hidden=16, steps=500, dropout=0.2),
    }


def ranker_of(domain: Domain, networks: dict[str, Network], rows: list[Row], third: bool) -> Ranker:
    """It reads the terms that the gold knows, and no others."""
    known = np.array([term is not None for term in domain.labeller.terms])
    ranker = Ranker(domain.features, networks, known, domains.entail if third else None)
    for row in rows:
        logits = networks["second"](with_context(domain, row, networks["first"]))
        ranker._second[row.query] = row.terms, logits
    return ranker


def sample(domain: Domain) -> list[Row]:
    return random.Random(0).sample(domain.rows, min(_ENTAILED_QUERIES, len(domain.rows)))


def third_pass_rows(
    domain: Domain, networks: dict[str, Network]
) -> list[tuple[str, dict, np.ndarray]]:
    """``networks`` have not seen the domain, so the third pass learns how far to trust them."""
    ranker, found = ranker_of(domain, networks, sample(domain), True), []
    for row in sample(domain):
        terms, columns = ranker.entailment_features(row.query)
        if len(terms):
            found.append((row.parent, columns, domain.labeller.labels(row.parent, terms)))
    return found


def mean_average_precision(domain: Domain, networks: dict[str, Network], third: bool) -> dict:
    """Over each query's shortlisted terms that the gold knows."""
    ranker, found = ranker_of(domain, networks, sample(domain), third), {True: [], False: []}
    for row in sample(domain):
        judged = row.labels != UNKNOWN
        scores = ranker(row.query).below[row.terms[judged]]
        right = (row.labels[judged] == BELOW)[np.argsort(-scores, kind="stable")]
        if right.any():
            precision = np.cumsum(right) / np.arange(1, len(right) + 1)
            found[bool(row.query.examples)].append(precision[right].mean())
    means = {
        "examples": found[True],
        "no_examples": found[False],
        "all": found[True] + found[False],
    }
    return {name: float(np.mean(values)) for name, values in means.items()}


def foods(arguments: argparse.Namespace) -> set[str]:
    """The gold of recipes, which is part of 20NG's."""
    wordnet = golds.wordnet(arguments.data)
    return {"noun.food"} | wordnet.terms_of(
        s for s, field in wordnet.fields.items() if field == "noun.food"
    )


def main() -> None:
    arguments = domains.parser(__doc__).parse_args()
    torch.set_flush_denormal(True)
    every = {name: Domain.load(name, arguments) for name in tasks.DOMAINS}
    hidden = {name: set() for name in (*every, None)} | {"recipes": foods(arguments)}
    familiar = [Domain.load(name, arguments, shipped=True) for name in every if name != "ai-papers"]
    fitted = {}
    for left_out in hidden:
        training = [domain for name, domain in every.items() if name != left_out]
        fitted[left_out] = fit_candidates.networks(arguments, left_out)
        both = [*training, *(familiar if left_out is None else ())]
        for head, prefix in {True: "with head ", False: "without head "}.items():
            passes = fit_passes(both if head else training, head, hidden[left_out])
            fitted[left_out] |= {prefix + name: net for name, net in passes.items()}
        print(f"Fitted two passes without {left_out}", flush=True)

    thirds = {name: third_pass_rows(d, variant(fitted[name], True)) for name, d in every.items()}
    for left_out, networks in fitted.items():
        rows = [row for name in every if name != left_out for row in thirds[name]]
        if left_out is None:
            rows += [row for d in familiar for row in third_pass_rows(d, variant(networks, True))]
        parts = [row[1:] for row in rows if row[0] not in hidden[left_out]]
        third = fit(list(parts[0][0]), parts, False, hidden=8, steps=600, dropout=0)
        networks["with head third"] = third
        if left_out is None:
            save_networks(network.SHIPPED, networks)
            continue
        save_networks(domains.held_out_ranker(arguments, left_out), networks)
        settings = {"default": (True, True), "head": (True, False), "none": (False, False)}
        scores = {
            name: mean_average_precision(every[left_out], variant(networks, head), third)
            for name, (head, third) in settings.items()
        }
        records.record(arguments.results / "ranker.jsonl", domain=left_out, seed=0, **scores)


if __name__ == "__main__":
    main()
