"""Rewrites the tables and figures of docs/papers.md from recorded runs."""

import argparse
import re
from pathlib import Path

from benchmarks.papers.results import Results
from benchmarks.papers.tables import TABLES

ROOT = Path(__file__).parents[2]
PAGE, RECORDED = ROOT / "docs/papers.md", ROOT / "benchmarks/results"
_GENERATED = re.compile(r"<!-- table: (\S+) -->\n(?:\n(?:\|.*\n)+)?")


def with_tables(page: str, results: Results) -> str:
    """The page, with a fresh table after each ``<!-- table: NAME -->``."""

    def table(marker: re.Match[str]) -> str:
        header, *rows = TABLES[marker[1]](results)
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- table: {marker[1]} -->\n\n{''.join(lines)}"

    return _GENERATED.sub(table, page)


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
