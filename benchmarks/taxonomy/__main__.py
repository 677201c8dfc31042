"""Grows taxonomies and scores them against the golds.

tasks   seed tasks drawn from each gold, with weights that never saw it, beside release 0.1
seeds   the seed files beside the corpora, with the shipped weights, and topic models' clusters
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.taxonomy import domains, scores, tasks
from tg_textgraph.taxonomy import CoRel, Taxonomy


def released_trees(domain: str, seeds: list, arguments: argparse.Namespace) -> list[Taxonomy]:
    """Grown by a checkout of the release. They stay in --work: delete them if tasks change."""
    out = (arguments.work / "release" / domain).resolve()
    if len(list(out.glob("*.json"))) < len(seeds):
        with domains.released() as folder:
            (trees := Path(folder, "trees.json")).write_text(json.dumps(seeds))
            script, corpus = (
                Path(__file__).with_name("grow.py"),
                tasks.corpus_path(domain, arguments.data),
            )
            environment = os.environ | {"PYTHONPATH": folder}
            subprocess.run(
                [sys.executable, script, corpus, trees, out], env=environment, check=True
            )
    return [Taxonomy.load(out / f"{number}.json") for number in range(len(seeds))]


def run_tasks(domain: str, arguments: argparse.Namespace) -> None:
    corpus, gold = domains.corpus(domain, arguments.data), golds.load(domain, arguments.data)
    index = domains.mined(domain, arguments.data).index
    seeds = tasks.draw(domain, index, arguments.data, arguments.split)
    with domains.held_out_weights(arguments, domain):
        corel = CoRel(min_score=arguments.min_score)
        grown = {"default": [corel.fit(corpus, tree) for tree in seeds]}
    for number, tree in enumerate(grown["default"]):
        tree.save(arguments.work / arguments.split / domain / f"{number}.json")
    if arguments.split == "test":
        grown["release"] = released_trees(domain, seeds, arguments)
    for method, trees in grown.items():
        counts = sum((scores.edge_counts(tree, gold) for tree in trees), Counter())
        key = {"domain": domain, "split": arguments.split, "method": method, "seed": 0}
        settings = {"min_score": arguments.min_score, "tasks": sum(map(len, seeds))}
        records.record(arguments.results / "tasks.jsonl", **key, **settings, **counts)


def run_seeds(domain: str, arguments: argparse.Namespace) -> None:
    if not (seeds := arguments.data / f"{domain}.seed.txt").exists():
        return
    corpus, gold = domains.corpus(domain, arguments.data), golds.load(domain, arguments.data)
    for method in arguments.methods:
        if method == "hpam":
            from benchmarks.taxonomy import peers

            index, counts = domains.mined(domain, arguments.data).index, {}
            families = peers.hpam(index)
        else:
            corel = CoRel(
                min_score=arguments.min_score, preset="paper" if method == "paper" else None
            )
            (tree := corel.fit(corpus, seeds)).save(arguments.work / f"{domain}-{method}.json")
            index, families = corel.terms_, scores.families_of(tree)
            counts = scores.edge_counts(tree, gold)
        key = {"domain": domain, "method": method, "seed": 0}
        clusters = scores.cluster_scores(families, index)
        records.record(arguments.results / "seeds.jsonl", **key, **counts, **clusters)


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("experiment", choices=["tasks", "seeds"])
    parser.add_argument("--domains", nargs="+", choices=tasks.DOMAINS, default=tasks.DOMAINS)
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="of tasks")
    methods = ["default", "paper", "hpam"]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods, help="for seeds")
    parser.add_argument("--min-score", type=float, default=CoRel.min_score)
    arguments = parser.parse_args()
    for domain in arguments.domains:
        (run_tasks if arguments.experiment == "tasks" else run_seeds)(domain, arguments)


if __name__ == "__main__":
    main()
