"""The type of a path, and records as the lines of a CSV or JSON Lines file."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import IO, Any

StrPath = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_records(
    file: IO[str], records: Iterable[Mapping[str, Any]], header: Sequence[str], exact: bool
) -> None:
    """As JSON Lines if ``exact``, and otherwise as CSV that is safe to open in a spreadsheet."""
    if exact:
        for record in records:
            file.write(json.dumps({name: record[name] for name in header}, default=_sorted) + "\n")
    else:
        write_rows(file, chain([header], ([_cell(r[name]) for name in header] for r in records)))


def write_rows(file: IO[str], rows: Iterable[Iterable[object]]) -> None:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: str) -> str:
        return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

    csv.writer(file).writerows([inert(str(cell)) for cell in row] for row in rows)


def _cell(value: Any) -> str:
    """Several labels are sorted, and joined by a bar. So are the sentences that they map to."""
    if isinstance(value, Mapping):
        return "|".join(value[label].replace("|", "¦") for label in sorted(value, key=str))
    if isinstance(value, list | Set):
        return "|".join(_sorted(value))
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _sorted(values: Iterable[object]) -> list[str]:
    return sorted(map(str, values))
