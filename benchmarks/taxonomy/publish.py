"""Rewrites the taxonomy tables of docs/benchmarks.md from recorded runs."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean

from benchmarks import records
from benchmarks.publish import RECORDED, ROOT, fill_tables
from benchmarks.taxonomy.tasks import SEMEVAL

PAGE, RUNS = ROOT / "docs/benchmarks.md", RECORDED / "taxonomy"
NAMES = {"medline": "MEDLINE", "ai-papers": "AI papers", "recipes": "Recipes", "20ng": "20NG"}
METHODS = {"default": "default", "release": "release 0.1", "paper": "paper preset", "hpam": "HPAM"}


def runs(folder: Path, name: str, methods: tuple[str, ...] = ("",), **key: str):
    """The latest run of each domain and method, with a count of 0 for whatever it lacks."""
    for domain, label in NAMES.items():
        for method in methods:
            wanted = key | {"domain": domain} | ({"method": method} if method else {})
            if run := records.read(folder / f"{name}.jsonl", **wanted).get(0):
                yield [label, *([METHODS[method]] if method else [])], Counter(run)


def percent(part: float, whole: float = 1) -> str:
    return f"{part / whole:.0%}" if whole else ""


def edges(run: Counter) -> list[str]:
    return [
        *(str(run[name]) for name in ("nodes", "topics", "right")),
        percent(run["right"], run["judged"]),
        percent(run["direct"], run["judged"]),
        percent(run["edges"] - run["judged"], run["edges"]),
    ]


_EDGES = ["Nodes", "New topics", "Right edges", "Precision", "Direct parent", "Unjudged"]


def tasks(folder: Path) -> list[list[str]]:
    return [["Domain", "Method", "Tasks", *_EDGES, "Right, of those scored 0.9 or more"]] + [
        [*key, str(run["tasks"]), *edges(run), f"{run['confident_right']} of {run['confident']}"]
        for key, run in runs(folder, "tasks", ("default", "release"), split="test")
    ]


def seeds(folder: Path) -> list[list[str]]:
    return [["Corpus", "Method", *_EDGES, "Cluster NPMI"]] + [
        [*key, *(edges(run) if run["nodes"] else [""] * len(_EDGES)), f"{run['npmi']:.2f}"]
        for key, run in runs(folder, "seeds", ("default", "paper", "hpam"))
    ]


def ranker(folder: Path) -> list[list[str]]:
    header = ["Left-out domain", "No relation classifier", "With the head", "And with entailment"]
    concepts = {key[0]: run for key, run in runs(folder, "concepts")}
    return [[*header, "Concept filter, AUC"]] + [
        [
            *key,
            *(f"{run[name]['all']:.3f}" for name in ("none", "head", "default")),
            f"{concepts[key[0]]['auc']:.2f}",
        ]
        for key, run in runs(folder, "ranker")
    ]


def placement(folder: Path) -> list[list[str]]:
    found = {tree: records.read(folder / "placement.jsonl", tree=tree).values() for tree in SEMEVAL}
    every = [run for tree in found.values() for run in tree]
    best = max(every[0]["votes"], key=lambda k: fmean(run["votes"][k]["top_1"] for run in every))
    methods = {
        "The neighbours' vote": lambda run: run["votes"][best],
        "`rank_parents`": lambda run: run["default"],
        "With all-mpnet-base-v2 as `term_encoder`": lambda run: run["mpnet"],
    }

    def cell(scores: list[dict]) -> str:
        top, mrr, near = (fmean(s[name] for s in scores) for name in ("top_1", "mrr", "wu_palmer"))
        return f"{top:.1%}, {mrr:.2f}, {near:.2f}"

    header = ["Top-1, MRR, Wu-Palmer", *(tree.partition("_")[2].title() for tree in found)]
    rows = (
        [name, *(cell(list(map(of, t))) for t in found.values())] for name, of in methods.items()
    )
    return [header, *rows]


def paper_stages(folder: Path) -> list[list[str]]:
    stages = {
        "mined": "Mined",
        "share_a_sentence": "Share a sentence with the topic",
        "confident": "Have a confident statement",
        "pass_the_vote": "Pass the vote",
        "within_the_budget": "Are among the pairs read",
        "in_a_cluster": "Are in a kept co-cluster",
        "name_a_node": "Name a node",
        "nodes": "Subtopics added in all",
    }
    rows = ([*key, *(str(run[s]) for s in stages)] for key, run in runs(folder, "paper_stages"))
    return [["Corpus", *stages.values()], *rows]


def timing(folder: Path) -> list[list[str]]:
    rows = [["MEDLINE", "First run", "Rerun", "Peak memory"]]
    for method in ("default", "release"):
        run = records.read(folder / "timing.jsonl", method=method)[0]
        seconds = (f"{run[name]['seconds']:.0f} s" for name in ("first", "rerun"))
        rows.append([METHODS[method], *seconds, f"{run['first']['peak_gib']:.1f} GiB"])
    return rows


TABLES = {
    table.__name__: table for table in (tasks, seeds, ranker, placement, paper_stages, timing)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RUNS)
    page = fill_tables(PAGE.read_text(encoding="utf-8"), TABLES, parser.parse_args().results)
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
