"""CoRel's default beside the paper's procedure and simpler peers, scored against the gold.

The "development" seeds lie beside the corpora; the default's settings were chosen with them.
The "held-out" seeds, in benchmarks/seeds, are model-written and served no choice.
"""

import argparse
import copy
import time
from pathlib import Path

from benchmarks import common, gold, taxonomy_peers, taxonomy_scores
from tg_textgraph.taxonomy import CoRel, Taxonomy
from tg_textgraph.text import read_corpus

SETTINGS = {
    "default": {"preset": None, "relation_encoder": CoRel.relation_encoder},
    "no-classifier": {"preset": None, "relation_encoder": None},
    "paper": {"preset": "paper", "relation_encoder": CoRel.relation_encoder},
}
GROWERS = {"hearst": taxonomy_peers.hearst, "neighbours": taxonomy_peers.neighbours}
TOPIC_MODELS = {"hlda": taxonomy_peers.hierarchical_lda, "hpam": taxonomy_peers.hpam}


def seeds_of(taxonomy: Taxonomy) -> Taxonomy:
    seeds = copy.deepcopy(taxonomy)
    for node in (seeds.root, *seeds):
        node.children, node.terms = [child for child in node.children if child.seed], []
    return seeds


def compare(name: str, seed_set: str, arguments: argparse.Namespace) -> None:
    corpus = read_corpus(arguments.data / f"{name}.jsonl.gz")
    answers, corel = gold.load(name, arguments.data), CoRel()
    seeds = arguments.data / f"{name}.seed.txt"
    if seed_set == "held-out":
        seeds = Path(__file__).parent / "seeds" / f"{name}.txt"

    for method in dict.fromkeys(["default", *arguments.methods]):
        started, scores = time.perf_counter(), {}
        if method in TOPIC_MODELS:
            families = TOPIC_MODELS[method](corel.terms_)
        else:
            if method in SETTINGS:
                vars(corel).update(SETTINGS[method])
                taxonomy = corel.fit(corpus, seeds)
            else:
                taxonomy = GROWERS[method](seeds_of(taxonomy), corel.terms_)
            scores = taxonomy_scores.edge_scores(taxonomy, answers, corel.terms_)
            families = taxonomy_scores.families_of(taxonomy)
            if arguments.out:
                taxonomy.save(arguments.out / f"{name}-{seed_set}-{method}.json")
        scores["seconds"] = time.perf_counter() - started
        scores |= taxonomy_scores.cluster_scores(families, corel.terms_)
        if method in ("default", "paper"):
            scores["classifier"] = taxonomy_scores.relation_scores(corel, answers)
        common.report(corpus=name, seeds=seed_set, method=method, **scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="corpora, seeds and gold files")
    parser.add_argument("--out", type=Path, help="a folder for the grown taxonomies")
    for flag, choices in {
        "--corpora": ["medline", "ai-papers"],
        "--seeds": ["development", "held-out"],
        "--methods": [*SETTINGS, *GROWERS, *TOPIC_MODELS],
    }.items():
        parser.add_argument(flag, nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    for name in arguments.corpora:
        for seed_set in arguments.seeds:
            compare(name, seed_set, arguments)


if __name__ == "__main__":
    main()
