"""Fits the networks that place a given term in a tree, on leaves held out of public trees.

The trees are parts of MeSH, ITO, ATT&CK and WordNet that the held-out head never saw, thinned at
random. SemEval's trees, which score the result, and all foods are left out.
"""

import argparse
import random
from collections.abc import Iterator

import numpy as np

from benchmarks import gold as golds
from benchmarks.gold import normalise
from benchmarks.taxonomy import domains, hierarchies, tasks
from benchmarks.taxonomy.fit_head import scored_terms
from benchmarks.taxonomy.hierarchies import Hierarchy
from benchmarks.taxonomy.networks import fit_choice, uses_head
from tg_textgraph.nn.hypernymy import HypernymyHead
from tg_textgraph.taxonomy.ranked.network import SHIPPED_PLACEMENT, as_matrix, save_networks
from tg_textgraph.taxonomy.ranked.placement import Placement
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy

#: How many trees are drawn from each hierarchy.
TREES = {"mesh": 200, "wordnet": 200, "ito": 30, "attack": 10}
_SMALLEST, _LARGEST, _LEAVES = 12, 2500, 24


def sources(arguments: argparse.Namespace) -> dict[str, Hierarchy]:
    data = arguments.data
    trees = tasks.drawn("20ng")
    scored = scored_terms(data, set())
    unseen = scored_terms(data, {normalise(parent) for tree in trees for parent in tree}) - scored
    ito = golds.load("ai-papers", data).parents
    return {
        "mesh": hierarchies.mesh(data).without(scored),
        "wordnet": hierarchies.wordnet(data).without(golds.wordnet(data).known - unseen),
        "ito": Hierarchy.of_edges([[p, child] for child in ito for p in sorted(ito[child])]),
        "attack": hierarchies.table("attack_techniques", data),
    }


def draw_trees(source: Hierarchy, count: int) -> Iterator[tuple[Taxonomy, dict[str, str]]]:
    """Trees, each with some terms that it lacks and their parents in it."""
    draws, below = random.Random(0), {}
    named = [concept for concept, names in source.names.items() if names]
    for concept in named:
        for above in source.ancestors(concept):
            below.setdefault(above, []).append(concept)
    tops = [c for c in named if _SMALLEST <= len(below.get(c, ())) <= _LARGEST]
    for top in draws.choices(tops, [len(below[top]) for top in tops], k=count):
        share = draws.choice([1, 1, 0.6, 0.3, _SMALLEST / len(below[top])])
        inner_share = share * draws.choice([1, 0.5, 0.2])  # Many trees have wide, flat families.
        leaves = [concept for concept in below[top] if not source.children[concept]]
        held = draws.sample(leaves, min(_LEAVES, len(leaves) // 4 + 1, len(leaves)))
        root, names, terms = Node(ROOT), set(), {}
        pending = (
            [(top, root)] if draws.random() < 0.6 else [(c, root) for c in source.children[top]]
        )
        seen = {concept for concept, _ in pending}
        for concept, parent in pending:  # The list grows as it is read.
            name = next(iter(source.names[concept]), None)
            is_kept = draws.random() < (inner_share if source.children[concept] else share)
            if name and name not in names and concept in held:
                terms[name] = parent.name
            elif name and name not in names and (parent is root or is_kept):
                parent.children.append(parent := Node(name))
            names.add(name)
            pending += [(child, parent) for child in source.children[concept] if child not in seen]
            seen.update(source.children[concept])
        strays = (source.names[c][0] for c in draws.sample(named, 1 + len(terms) // 16))
        terms |= {name: ROOT for name in strays if name not in names}
        if len(root.children) and terms:
            yield Taxonomy(root), terms


def main() -> None:
    arguments = domains.parser(__doc__).parse_args()
    head, encode, choices = (
        HypernymyHead.load(domains.held_out_head(arguments)),
        domains.encoder(),
        [],
    )
    for name, source in sources(arguments).items():
        for tree, terms in draw_trees(source, TREES[name]):
            placement = Placement(tree, list(terms), encode, head, encode)
            for term, parent in enumerate(terms.values()):
                nodes, columns = placement.candidates(term)
                right = np.array([placement.nodes[node].name == parent for node in nodes])
                if right.any():
                    choices.append((columns, right))
        print(f"{len(choices):,} terms after {name}", flush=True)

    networks = {}
    rights = [right for _, right in choices]
    for with_head, prefix in {True: "with head ", False: "without head "}.items():
        names = [name for name in choices[0][0] if with_head or not uses_head(name)]
        rows = [as_matrix(columns, names) for columns, _ in choices]
        networks[f"{prefix}placement"] = fit_choice(names, rows, rights)

    save_networks(SHIPPED_PLACEMENT, networks)


if __name__ == "__main__":
    main()
