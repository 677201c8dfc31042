"""Places a held-out fifth of the leaves of SemEval's trees, beside the neighbours' vote.

The head is the held-out one, and the placement networks never saw these trees. A node with several
gold parents stands under the first, and a leaf is right under any of its own.
"""

import random
from collections import defaultdict
from statistics import fmean

import numpy as np
from scipy import special

from benchmarks import records
from benchmarks.gold import read_rows
from benchmarks.taxonomy import domains, tasks
from tg_textgraph.taxonomy import CoRel, Node, PlacementScores, Taxonomy
from tg_textgraph.taxonomy.tree import ROOT, name_key

_LARGER = "sentence-transformers/all-mpnet-base-v2"
_NEIGHBOURS, _SHARPNESS = (3, 5, 10, 20), (1, 10, 30)


def tree_of(parents: dict[str, list[str]], without: set[str]) -> Taxonomy:
    nodes = defaultdict(lambda: Node(""))
    tops = sorted({parent for above in parents.values() for parent in above} - set(parents))
    for child, (parent, *_) in [*((top, [ROOT]) for top in tops), *parents.items()]:
        nodes[child].name = child
        nodes[parent].children += [nodes[child]] * (child not in without)
    nodes[ROOT].name = ROOT
    return Taxonomy(nodes[ROOT])


def votes(tree: Taxonomy, terms: list[str], count: int, sharpness: float) -> dict[str, list]:
    """The nearest nodes vote for their parents."""
    edges, encode, ranked = tree.edges(), domains.encoder(), {}
    cosines = encode(terms) @ encode([child.name for _, child in edges]).T
    for term, row in zip(terms, cosines, strict=True):
        nearest, tally = np.argsort(-row)[:count], defaultdict(float)
        for node, weight in zip(nearest, special.softmax(sharpness * row[nearest]), strict=True):
            tally[edges[node][0].name] += weight
        ranked[term] = sorted(tally.items(), key=lambda item: -item[1])
    return ranked


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in tasks.SEMEVAL:
        parents = defaultdict(list)
        for parent, child in read_rows(arguments.data / f"{name}.tsv.gz"):
            if name_key(parent) != name_key(child):
                parents[name_key(child)].append(name_key(parent))
        gold, inner = tree_of(parents, set()), {p for above in parents.values() for p in above}
        leaves = sorted(node.name for node in gold if node.name not in inner)

        def score(ranked: dict[str, list], gold=gold, parents=parents) -> dict[str, float]:
            top = fmean(found[0][0] in parents[term] for term, found in ranked.items())
            return vars(PlacementScores.of(ranked, gold)) | {"top_1": top}

        for seed in arguments.seeds:
            terms = random.Random(seed).sample(leaves, len(leaves) // 5)
            tree = tree_of(parents, set(terms))
            with domains.held_out_weights(arguments, None):
                ours = score(CoRel().rank_parents(terms, tree, count=20))
                larger = score(CoRel(term_encoder=_LARGER).rank_parents(terms, tree, count=20))
            peers = {
                f"{k}, {s}": score(votes(tree, terms, k, s))
                for k in _NEIGHBOURS
                for s in _SHARPNESS
            }
            results = {"default": ours, "mpnet": larger, "votes": peers}
            path = arguments.results / "placement.jsonl"
            records.record(path, tree=name, seed=seed, terms=len(terms), **results)


if __name__ == "__main__":
    main()
