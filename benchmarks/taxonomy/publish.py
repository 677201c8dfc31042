"""Rewrites the taxonomy tables of docs/benchmarks.md from recorded runs."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks import records
from benchmarks.publish import RECORDED, ROOT, fill_tables

PAGE = ROOT / "docs/benchmarks.md"
RUNS = RECORDED / "taxonomy"
NAMES = {
    "medline": "MEDLINE",
    "ai-papers": "AI papers",
    "recipes": "Recipes",
    "20ng": "20NG",
    "encyclopedia": "Encyclopedia",
    "restaurant_reviews": "Restaurant reviews",
    "attack_procedures": "Security reports",
    "esco_occupations": "Job descriptions",
    "banking77": "Banking tickets",
    "parts": "WordNet's parts",
    "ingredients": "Dishes' ingredients",
    "subtasks": "ITO's subtasks",
}

Table = list[list[str]]


def runs(folder: Path, name: str, **key: str) -> Iterator[tuple[str, Counter]]:
    """Yield each domain's label and its latest run, with a count of 0 for whatever that lacks."""
    for domain, label in NAMES.items():
        if run := records.read(folder / f"{name}.jsonl", domain=domain, **key).get(0):
            yield label, Counter(run)


def percent(part: float, whole: float = 1) -> str:
    return f"{part / whole:.0%}" if whole else ""


def tasks(folder: Path) -> Table:
    rows = [["Domain", "Tasks", "Nodes", "Judged", "Right", "Right and new", "Precision"]]
    for label, run in runs(folder, "tasks", method="default", split="test"):
        counts = [str(run[name]) for name in ("tasks", "nodes", "judged", "right", "new")]
        rows.append([label, *counts, percent(run["right"], run["judged"])])
    return rows


def relations(folder: Path) -> Table:
    rows = [["Relation", "Parents", "Added", "Judged", "Right and new, a parent", "Precision"]]
    for label, run in runs(folder, "relations", method="default"):
        counts = [str(run[name]) for name in ("tasks", "nodes", "judged")]
        new = f"{run['new'] / run['tasks']:.1f}"
        rows.append([label, *counts, new, percent(run["right"], run["judged"])])
    return rows


def examples(folder: Path) -> Table:
    rows = [["Corpus", "Added", "Expected and found", "Missed", "Clusters of three or more"]]
    for label, run in runs(folder, "examples", method="default"):
        found, missed = (", ".join(run[name]) for name in ("found", "missed"))
        share = percent(run["clusters_of_three"], run["nodes"])
        rows.append([label, str(run["added"]), found, missed, share])
    return rows


def ranker(folder: Path) -> Table:
    by_relation = defaultdict(list)
    for _, run in runs(folder, "ranker"):
        for relation, scores in run["relations"].items():
            by_relation[relation].append(scores)
    rows = [["Relation", "Corpora", "Without the language model", "That model alone", "Both"]]
    for relation, found in by_relation.items():
        passes = ("second", "language_model", "third")
        means = [f"{fmean(scores[name] for scores in found):.2f}" for name in passes]
        rows.append([relation, str(len(found)), *means])
    return rows


def clusters(folder: Path) -> Table:
    rows = [["Left-out corpus", "Precision", "Recall"]]
    for label, run in runs(folder, "clusters"):
        rows.append([label, percent(run["precision"]), percent(run["recall"])])
    return rows


def placement(folder: Path) -> Table:
    trees = ("environment", "science", "food")
    found = [records.read(folder / "placement.jsonl", tree=tree)[0] for tree in trees]
    best = max(found[0]["votes"], key=lambda setting: fmean(r["votes"][setting] for r in found))
    methods = {
        "The neighbours' vote, by names": [run["votes"][best] for run in found],
        "`rank_parents`, by names": [run["names"] for run in found],
        "With the terms' definitions": [run["terms_described"] for run in found],
        "With the nodes' definitions too": [run["all_described"] for run in found],
    }
    rows = [["Top-1, %", *map(str.title, trees), "Mean"]]
    for name, shares in methods.items():
        rows.append([name, *(f"{100 * share:.1f}" for share in (*shares, fmean(shares)))])
    return rows


def timing(folder: Path) -> Table:
    run = records.read(folder / "timing.jsonl", method="default")[0]
    seconds = [f"{run[name]['seconds']:.0f} s" for name in ("first", "rerun")]
    return [
        ["Nodes", "First run", "Rerun", "Peak memory", "Kept nodes that changed"],
        [str(run["nodes"]), *seconds, f"{run['first']['peak_gib']:.1f} GiB", str(run["changed"])],
    ]


TABLES = {
    table.__name__: table
    for table in (tasks, relations, examples, ranker, clusters, placement, timing)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RUNS)
    page = fill_tables(PAGE.read_text(encoding="utf-8"), TABLES, parser.parse_args().results)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
