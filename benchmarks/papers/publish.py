"""Rewrites the tables and figures of docs/papers.md from recorded runs."""

import argparse
from pathlib import Path

from benchmarks.papers.results import Results
from benchmarks.papers.tables import TABLES
from benchmarks.publish import RECORDED, ROOT, fill_tables

PAGE = ROOT / "docs/papers.md"


def with_tables(page: str, results: Results) -> str:
    return fill_tables(page, TABLES, results)


def main() -> None:
    from benchmarks.papers import plots

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RECORDED)
    results = Results(parser.parse_args().results)
    if not (results.folder / "papers.jsonl").is_file():
        parser.error(f"{results.folder} holds no runs.")
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), results), encoding="utf-8")
    plots.save_sweeps(results, PAGE.with_name("figures"))
    plots.save_maps(results, PAGE.with_name("figures"))


if __name__ == "__main__":
    main()
