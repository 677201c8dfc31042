"""Fits the networks that tell concepts from other terms, and spellings of one name.

concepts.tsv has model-labelled terms, drawn at random from those mined from seven corpora: two
thirds from all terms, and a third from those that end with another term. A term
is no concept if it is padded ("remaining cheese"), a fragment, a lone adjective, or vague.
`fit_ranker` saves the first network with its own. Run this script to save the second.
"""

import argparse
import csv
import random
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.preprocessing import normalize

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.gold import normalise
from benchmarks.taxonomy import domains
from benchmarks.taxonomy.networks import fit_binary
from tg_textgraph.taxonomy.ranked.candidates import concept_features
from tg_textgraph.taxonomy.ranked.features import select
from tg_textgraph.taxonomy.ranked.network import (
    SHIPPED_SPELLINGS,
    Network,
    as_matrix,
    save_networks,
    standardise,
)
from tg_textgraph.taxonomy.ranked.spellings import are_alike, spelling_features

_VECTORS = ("first word", "last word", "whole name")
# Chosen by leaving each corpus out: the penalty, and a vector's scale beside the other features'.
_C, _VECTOR_SCALE = 0.03, 0.25
_SPELLED_NAMES = 30_000
_columns: dict[str, dict] = {}
_logits: dict[str, np.ndarray] = {}


def columns_of(corpus: str, arguments: argparse.Namespace) -> dict:
    if corpus not in _columns:
        _columns[corpus] = concept_features(domains.views(corpus, arguments), domains.encoder())
    return _columns[corpus]


def labelled_terms(arguments: argparse.Namespace) -> dict[str, tuple[dict, np.ndarray]]:
    """Return the features and the labels of each corpus's labelled terms."""
    with Path(__file__).with_name("concepts.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    found = {}
    for corpus in sorted({row["corpus"] for row in rows}):
        names = domains.mined(corpus, arguments.data).index.names
        number = {name: term for term, name in enumerate(names)}
        own = [row for row in rows if row["corpus"] == corpus and row["term"] in number]
        terms = np.array([number[row["term"]] for row in own])
        labels = np.array([int(row["is_concept"]) for row in own])
        found[corpus] = select(columns_of(corpus, arguments), terms), labels
    return found


def held_out_logits(corpus: str, arguments: argparse.Namespace) -> np.ndarray:
    """Return the log odds that each term is a concept, learned from the other corpora."""
    if corpus not in _logits:
        others = [part for name, part in labelled_terms(arguments).items() if name != corpus]
        _logits[corpus] = fit_concepts(others, vectors=True)(columns_of(corpus, arguments))[:, 0]
    return _logits[corpus]


def fit_concepts(parts: list[tuple[dict, np.ndarray]], vectors: bool) -> Network:
    names = [name for name in parts[0][0] if vectors or name not in _VECTORS]
    x = np.concatenate([as_matrix(columns, names) for columns, _ in parts])
    widths = [np.size(parts[0][0][name][0]) for name in names]
    factors = np.repeat([_VECTOR_SCALE if name in _VECTORS else 1 for name in names], widths)
    mean, scale = x.mean(axis=0), (x.std(axis=0) + 1e-3) / factors
    model = LogisticRegression(C=_C, max_iter=1000, class_weight="balanced")
    model.fit(standardise(x, mean, scale), np.concatenate([labels for _, labels in parts]))
    return Network(names, [mean, scale, model.coef_.T, model.intercept_])


def fit_spellings(data: Path) -> Network:
    """On WordNet's names outside food, each with its nearest names that are spelled much alike."""
    gold, sense_of = golds.wordnet(data), {}
    for synset, names in gold.names.items():
        if gold.fields[synset] not in ("noun.food", "noun.plant", "noun.animal"):
            sense_of |= {name.lower(): gold.senses[normalise(name)] for name in names}
    names = sorted(sense_of)
    vectors = domains.encoder()(names).astype(np.float32)
    vectors = torch.from_numpy(normalize(vectors - vectors.mean(axis=0)))
    drawn, pairs, cosines = random.Random(0).sample(range(len(names)), _SPELLED_NAMES), [], []
    for rows in torch.tensor(drawn).split(1024):
        nearest = (vectors[rows] @ vectors.T).topk(5)
        for row, values, others in zip(rows.tolist(), *(t.tolist() for t in nearest), strict=True):
            for cosine, other in zip(values, others, strict=True):
                a, b = names[row], names[other]
                # The miner has merged hyphenations and plurals already.
                merged = normalise(a).replace(" ", "") == normalise(b).replace(" ", "")
                if not merged and are_alike(a, b):
                    pairs.append((a, b))
                    cosines.append(cosine)
    columns = spelling_features(pairs, np.array(cosines))
    same = np.array([bool(sense_of[a] & sense_of[b]) for a, b in pairs])
    return fit_binary(list(columns), as_matrix(columns, list(columns)), same, hidden=16, dropout=0)


def networks(arguments: argparse.Namespace, left_out: str | None) -> dict[str, Network]:
    labelled, found = labelled_terms(arguments), {}
    parts = [part for corpus, part in labelled.items() if corpus != left_out]
    for vectors, name in {True: "concepts with vectors", False: "concepts"}.items():
        found[name] = fit_concepts(parts, vectors)
    if left_out in labelled:
        columns, labels = labelled[left_out]
        logits = found["concepts with vectors"](columns)[:, 0]
        scores = {
            "auc": roc_auc_score(labels, logits),
            "balanced_accuracy": balanced_accuracy_score(labels, logits > 0),
        }
        records.record(arguments.results / "concepts.jsonl", domain=left_out, seed=0, **scores)
    return found


if __name__ == "__main__":
    spellings = fit_spellings(domains.parser(__doc__).parse_args().data)
    save_networks(SHIPPED_SPELLINGS, {"spellings": spellings})
