"""Grows four trees from seeds as users bring them, and looks for the terms that one would expect.

The seeds and the expected terms are model-written, and no weight was fitted on these parents. Each
tree is printed, to be read. The tickets grow from their documents, which takes no fitted ranker.
"""

import random
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks import records
from benchmarks.gold import normalise
from benchmarks.taxonomy import domains
from benchmarks.taxonomy.tasks import SeedTree
from tg_textgraph.taxonomy import CoRel, Node
from tg_textgraph.text import read_corpus


class Example(NamedTuple):
    """A corpus, how many of its documents to draw, the seeds, and the expected terms by parent."""

    path: str
    size: int | None
    seeds: SeedTree
    expected: dict[str, list[str]]


EXAMPLES = {
    "restaurant_reviews": Example(
        path="taxonomy/restaurant_reviews.jsonl.gz",
        size=None,
        seeds={"dessert": ["cake", "pudding"], "seafood": ["oysters", "crabs"], "salad": []},
        expected={
            "seafood": ["shrimp", "lobster", "fish", "mussels"],
            "dessert": ["pie", "cheesecake"],
            "ROOT": ["soup"],
        },
    ),
    "attack_procedures": Example(
        path="taxonomy/attack_procedures.jsonl.gz",
        size=5000,
        seeds={
            "malware": ["backdoor", "ransomware"],
            "protocol": ["HTTP", "DNS"],
            "persistence": ["scheduled task", "Registry Run key"],
        },
        expected={"protocol": ["HTTPS", "TCP", "FTP", "SSH"], "malware": ["RAT", "dropper"]},
    ),
    "banking77": Example(
        path="everyday/banking77.jsonl.gz",
        size=5000,
        seeds={"card": ["card delivery", "lost card", "card not working"]},
        expected={
            "card": ["activate card", "card declined", "card expire"],
            "ROOT": ["PIN", "refund", "fees"],
        },
    ),
    "encyclopedia": Example(
        path="taxonomy/encyclopedia.jsonl.gz",
        size=None,
        seeds={"Italy": ["Rome", "Milan", "Venice"]},
        expected={"Italy": ["Florence", "Turin", "Naples"]},
    ),
}


def describe(node: Node) -> str:
    score = "*" if node.seed else f"{node.score:.2f}"
    return f"{score}  ({', '.join(node.terms[1:])})"


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--examples", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument("--shipped", action="store_true", help="use weights that saw the corpora")
    arguments = parser.parse_args()
    for name in arguments.examples:
        example = EXAMPLES[name]
        texts = read_corpus(arguments.data.parent / example.path, labelled=False).texts
        if example.size:
            texts = random.Random(0).sample(texts, example.size)
        is_held_out = not arguments.shipped and domains.held_out_ranker(arguments, name).exists()
        corel = CoRel()
        with domains.held_out_weights(arguments, name) if is_held_out else nullcontext():
            tree = corel.fit(texts, example.seeds)
        print(tree.outline(describe))

        found, missed = [], []
        for parent, terms in example.expected.items():
            nodes = tree.level(1) if parent == "ROOT" else tree[parent].descendants()
            names = {normalise(node.name) for node in nodes if not node.seed}
            for term in terms:
                mined = corel.terms_.find(term)
                spellings = [term] if mined is None else [term, corel.terms_.names[mined]]
                (missed if names.isdisjoint(map(normalise, spellings)) else found).append(term)
        records.record(
            arguments.results / "examples.jsonl",
            domain=name,
            method="shipped" if arguments.shipped else "default",
            seed=0,
            found=found,
            missed=missed,
            nodes=len(tree),
            added=sum(not node.seed for node in tree),
            clusters_of_three=sum(len(node.terms) >= 3 for node in tree),
        )


if __name__ == "__main__":
    main()
