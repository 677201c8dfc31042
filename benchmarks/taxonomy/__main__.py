"""Grows taxonomies and scores them against the golds.

tasks      seed tasks drawn from each gold, with weights that never saw it
relations  the same for parts, ingredients and subtasks, with weights that never saw the relation
seeds      the seed files beside the corpora, with the shipped weights, and topic models' clusters
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.gold import Gold
from benchmarks.taxonomy import domains, relations, scores, tasks
from benchmarks.taxonomy.tasks import SeedTree
from tg_textgraph.taxonomy import CoRel, Taxonomy


def released_trees(
    domain: str, seeds: list[SeedTree], options: dict, out: Path, arguments: argparse.Namespace
) -> list[Taxonomy]:
    """Return the trees that the last release grows. They stay in ``out`` for the next run.

    The release gets the held-out head. Its own ranker has seen four of the golds, to its advantage.
    """
    with domains.released() as folder:
        shutil.copy(domains.held_out_head(arguments), Path(folder, "tg_textgraph/weights"))
        trees = Path(folder, "trees.json")
        trees.write_text(json.dumps(seeds))
        corpus = tasks.corpus_path(domain, arguments.data)
        script = Path(__file__).with_name("grow.py")
        command = [sys.executable, script, corpus, trees, out, json.dumps(options)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, check=True)
    return [Taxonomy.load(out / f"{number}.json") for number in range(len(seeds))]


def grow_and_score(
    name: str,
    domain: str,
    seeds: list[SeedTree],
    gold: Gold,
    options: dict,
    arguments: argparse.Namespace,
) -> None:
    """Grow each seed tree, keep it in --work, and record the counts of all."""
    method = "release" if arguments.release else "default"
    out = arguments.work / method / arguments.split / name
    if arguments.release:
        trees = released_trees(domain, seeds, options, out, arguments)
    else:
        corpus = domains.corpus(domain, arguments.data)
        corel = CoRel(**options)
        trees = []
        with domains.held_out_weights(arguments, domain):
            for number, tree in enumerate(seeds):
                trees.append(corel.fit(corpus, tree))
                trees[-1].save(out / f"{number}.json")
    counts = sum((scores.edge_counts(tree, gold) for tree in trees), Counter())
    key = {"domain": name, "split": arguments.split, "method": method, "seed": 0}
    path = arguments.results / f"{arguments.experiment}.jsonl"
    records.record(path, **key, tasks=sum(map(len, seeds)), **counts)


def run_tasks(domain: str, arguments: argparse.Namespace) -> None:
    seeds = tasks.drawn(domain, arguments.split)
    grow_and_score(domain, domain, seeds, golds.load(domain, arguments.data), {}, arguments)


def run_relations(domain: str, arguments: argparse.Namespace) -> None:
    """Grow the seed topics' own children, and nothing else."""
    for relation, corpus in relations.CORPORA.items():
        if corpus == domain:
            seeds = tasks.drawn(relation)
            gold = relations.load(relation, arguments.data)
            grow_and_score(relation, domain, seeds, gold, {"depth": 2, "width": [0, 50]}, arguments)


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
            corel = CoRel(preset="paper" if method == "paper" else None)
            (tree := corel.fit(corpus, seeds)).save(arguments.work / f"{domain}-{method}.json")
            index, families = corel.terms_, scores.families_of(tree)
            counts = scores.edge_counts(tree, gold)
        key = {"domain": domain, "method": method, "seed": 0}
        clusters = scores.cluster_scores(families, index)
        records.record(arguments.results / "seeds.jsonl", **key, **counts, **clusters)


def main() -> None:
    parser = domains.parser(__doc__)
    experiments = {"tasks": run_tasks, "relations": run_relations, "seeds": run_seeds}
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--domains", nargs="+", choices=tasks.DOMAINS, default=tasks.DOMAINS)
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="of tasks")
    methods = ["default", "paper", "hpam"]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods, help="for seeds")
    parser.add_argument("--release", action="store_true", help="grow with the last release")
    arguments = parser.parse_args()
    for domain in arguments.domains:
        experiments[arguments.experiment](domain, arguments)


if __name__ == "__main__":
    main()
