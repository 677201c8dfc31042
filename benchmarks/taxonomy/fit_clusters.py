"""Fits the network that chooses a node's cluster and its synonyms.

clusters.jsonl has nodes of the model-written seed trees. Each node's candidate terms are
model-labelled as its synonyms, as terms that a reader would file under it, or as neither.
Each corpus is scored by a network that was fitted on the others.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy import special
from sklearn.metrics import average_precision_score, precision_score, recall_score

from benchmarks import records
from benchmarks.taxonomy import domains, fit_candidates
from benchmarks.taxonomy.networks import fit_classifier, uses_head
from benchmarks.taxonomy.queries import labels_of
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.clusters import cluster_features
from tg_textgraph.taxonomy.ranked.features import select
from tg_textgraph.taxonomy.ranked.network import Columns, Network, as_matrix
from tg_textgraph.taxonomy.ranked.ranker import OTHER, SAME

Part = tuple[Columns, np.ndarray]


def labelled(arguments: argparse.Namespace, shipped: bool) -> dict[str, list[Part]]:
    """Return, by corpus, the features and the labels of each node's candidates."""
    spellings = network.load_networks(network.SHIPPED_SPELLINGS)["spellings"]
    lines = Path(__file__).with_name("clusters.jsonl").read_text(encoding="utf-8").splitlines()
    found: dict[str, list[Part]] = {}
    for row in map(json.loads, lines):
        concept = fit_candidates.held_out_logits(row["corpus"], arguments)
        features = domains.adapted_features(row["corpus"], {}, concept, arguments, shipped)
        index = features.views.index
        parent = row["parent"] and index.find(row["parent"])
        terms, columns = cluster_features(features, spellings, index.find(row["node"]), parent)
        labels = labels_of(index, row)[terms]
        known = np.flatnonzero(labels >= OTHER)
        found.setdefault(row["corpus"], []).append((select(columns, known), labels[known]))
    return found


def fit(parts: list[Part], with_head: bool = True) -> Network:
    names = [name for name in parts[0][0] if with_head or not uses_head(name)]
    x = np.concatenate([as_matrix(columns, names) for columns, _ in parts])
    y = np.concatenate([labels for _, labels in parts])
    return fit_classifier(names, x, y, np.ones(len(y)), hidden=16, steps=300, members=3)


def scores(fitted: Network, parts: list[Part]) -> dict[str, float]:
    chances = special.softmax(np.concatenate([fitted(columns) for columns, _ in parts]), axis=1)
    labels = np.concatenate([labels for _, labels in parts])
    fits = 1 - chances[:, OTHER]
    return {
        "precision": precision_score(labels > OTHER, fits >= 0.5),
        "recall": recall_score(labels > OTHER, fits >= 0.5),
        "average_precision": average_precision_score(labels > OTHER, fits),
        "synonyms_average_precision": average_precision_score(labels == SAME, chances[:, SAME]),
    }


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--held-out", action="store_true", help="keep the shipped networks")
    arguments = parser.parse_args()
    unfamiliar = labelled(arguments, shipped=False)
    for corpus, own in unfamiliar.items():
        fitted = fit(
            [part for name, parts in unfamiliar.items() if name != corpus for part in parts]
        )
        network.save_networks(domains.held_out_clusters(arguments, corpus), {"clusters": fitted})
        path = arguments.results / "clusters.jsonl"
        records.record(path, domain=corpus, seed=0, **scores(fitted, own))
    if arguments.held_out:
        return
    parts = [part for own in unfamiliar.values() for part in own]
    familiar = [part for own in labelled(arguments, shipped=True).values() for part in own]
    networks = {
        "with head clusters": fit(parts + familiar),
        "without head clusters": fit(parts, with_head=False),
    }
    network.save_networks(network.SHIPPED_CLUSTERS, networks)


if __name__ == "__main__":
    main()
