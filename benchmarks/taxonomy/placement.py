"""Places the test leaves of SemEval's trees, and fits the pass that reads descriptions.

The splits and the definitions are those of BoxTaxo and QuanTaxo. That pass learns from training
leaves alone, and each tree is scored by a pass that was fitted on the other two. The head is the
held-out one, and the first pass never saw these trees. A node with several gold parents stands
under the first, and a leaf is right under any of its own.
"""

import argparse
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
from scipy import special

from benchmarks import records
from benchmarks.common import read_rows
from benchmarks.taxonomy import domains
from benchmarks.taxonomy.networks import fit_choice
from tg_textgraph.nn import hypernymy
from tg_textgraph.taxonomy import CoRel, Node, Taxonomy
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.descriptions import Descriptions
from tg_textgraph.taxonomy.ranked.network import Columns, Network, as_matrix
from tg_textgraph.taxonomy.ranked.placement import Placement
from tg_textgraph.taxonomy.tree import ROOT, name_key

_FOLDS = 5
_NEIGHBOURS, _SHARPNESS = (3, 5, 10, 20), (1, 10, 30)

Choice = tuple[Columns, np.ndarray]


@dataclass
class Split:
    """One tree's training parents and test parents by child, and the definitions by name."""

    name: str
    train: dict[str, list[str]]
    test: dict[str, list[str]]
    definitions: dict[str, str]

    def tree(self, without: set[str], described: bool) -> Taxonomy:
        inner = {parent for above in self.train.values() for parent in above}
        parents = {top: [ROOT] for top in sorted(inner - set(self.train))} | self.train
        nodes = {ROOT: Node(ROOT)}
        for name in parents:
            nodes[name] = Node(
                name, description=self.definitions.get(name, "") if described else ""
            )
        for child, above in parents.items():
            if child not in without:
                nodes[above[0]].children.append(nodes[child])
        return Taxonomy(nodes[ROOT])


def read_splits(data: Path) -> list[Split]:
    def by_child(edges: list[list[str]]) -> dict[str, list[str]]:
        parents = defaultdict(list)
        for parent, child in edges:
            if name_key(parent) != name_key(child):
                parents[name_key(child)].append(name_key(parent))
        return dict(parents)

    rows = read_rows(data, "semeval16_splits")
    return [
        Split(
            name=row["name"],
            train=by_child(row["edges"]),
            test=by_child(row["test"]),
            definitions={name_key(name): text for name, text in row["definitions"].items()},
        )
        for row in rows
    ]


def training_choices(split: Split, corel: CoRel) -> list[Choice]:
    """Return the features of each training leaf's candidates, with the nodes described and not."""
    inner = {parent for above in split.train.values() for parent in above}
    leaves = sorted(name for name in set(split.train) - inner if split.definitions.get(name))
    random.Random(0).shuffle(leaves)
    models = corel._models()
    first = network.load_networks(network.SHIPPED_PLACEMENT)["with head placement"]
    choices = []
    for fold in range(_FOLDS):
        terms = leaves[fold::_FOLDS]
        for described in (True, False):
            tree = split.tree(set(terms), described)
            placement = Placement(tree, terms, models.encode, models.head, models.encode)
            descriptions = Descriptions(
                placement, [split.definitions[t] for t in terms], models.encode
            )
            for term in range(0, len(terms), 1 if described else 2):
                nodes, columns = descriptions.candidates(term, first)
                right = np.array(
                    [placement.nodes[n].name in split.train[terms[term]] for n in nodes]
                )
                if right.any():
                    choices.append((columns, right))
    return choices


def fit(choices: list[Choice]) -> Network:
    names = list(choices[0][0])
    rows = [as_matrix(columns, names) for columns, _ in choices]
    return fit_choice(names, rows, [right for _, right in choices], hidden=16, steps=300)


def votes(tree: Taxonomy, terms: list[str], count: int, sharpness: float) -> dict[str, list]:
    """Return the parents of each term's nearest nodes, ranked by those nodes' votes."""
    edges = tree.edges()
    cosines = domains.encoder()(terms) @ domains.encoder()([child.name for _, child in edges]).T
    ranked = {}
    for term, row in zip(terms, cosines, strict=True):
        nearest = np.argsort(-row)[:count]
        tally = defaultdict(float)
        for node, weight in zip(nearest, special.softmax(sharpness * row[nearest]), strict=True):
            tally[edges[node][0].name] += weight
        ranked[term] = sorted(tally.items(), key=lambda item: -item[1])
    return ranked


def score(split: Split, corel: CoRel, arguments: argparse.Namespace) -> None:
    def top_1(ranked: dict[str, list]) -> float:
        return fmean(found[0][0] in split.test[term] for term, found in ranked.items())

    names = list(split.test)
    described = {name: split.definitions.get(name, "") for name in names}
    bare = split.tree(set(names), described=False)
    results = {
        "names": top_1(corel.rank_parents(names, bare)),
        "terms_described": top_1(corel.rank_parents(described, bare)),
        "all_described": top_1(
            corel.rank_parents(described, split.tree(set(names), described=True))
        ),
        "votes": {
            f"{count}, {sharpness}": top_1(votes(bare, names, count, sharpness))
            for count in _NEIGHBOURS
            for sharpness in _SHARPNESS
        },
    }
    path = arguments.results / "placement.jsonl"
    records.record(path, tree=split.name, seed=0, terms=len(names), **results)


def main() -> None:
    arguments = domains.parser(__doc__).parse_args()
    splits = read_splits(arguments.data)
    corel = CoRel()
    with patch.object(hypernymy, "SHIPPED", domains.held_out_head(arguments)):
        choices = {split.name: training_choices(split, corel) for split in splits}
        for split in splits:
            others = [c for name, own in choices.items() if name != split.name for c in own]
            path = arguments.work / f"descriptions-without-{split.name}.safetensors"
            network.save_networks(path, {"descriptions": fit(others)})
            with patch.object(network, "SHIPPED_DESCRIPTIONS", path):
                score(split, corel, arguments)
    shipped = fit([choice for own in choices.values() for choice in own])
    network.save_networks(network.SHIPPED_DESCRIPTIONS, {"descriptions": shipped})


if __name__ == "__main__":
    main()
