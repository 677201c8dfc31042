"""Rewrites the manual's tables from recorded runs."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "benchmarks/results"
_GENERATED = re.compile(r"<!-- table: (\S+) -->\n(?:\n(?:\|.*\n)+)?")


def fill_tables(page: str, tables: Mapping[str, Callable[[Any], list]], runs: Any) -> str:
    """The page, with the rows of ``tables[NAME](runs)`` after each ``<!-- table: NAME -->``."""

    def table(marker: re.Match[str]) -> str:
        if marker[1] not in tables:  # Another script fills it.
            return marker[0]
        header, *rows = tables[marker[1]](runs)
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- table: {marker[1]} -->\n\n{''.join(lines)}"

    return _GENERATED.sub(table, page)
