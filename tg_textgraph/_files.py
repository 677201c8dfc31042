"""The type of paths, and the writing of records as CSV or JSON Lines."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import IO, Any

StrPath = str | os.PathLike[str]

# Matches a cell that a spreadsheet would run: a sign with something to compute after it. Leading
# apostrophes match too, so that escaping can be undone without ambiguity.
_FORMULA = re.compile(r"'*\s*[=+\-@][\s=+\-@]*[^\s=+\-@]")
_NUMBER = re.compile(r"'*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_OWN_HEADERS = (
    ("id", "label", "confidence"),
    ("id", "label", "path", "confidence"),
    ("id", "label", "suggested", "score"),
    ("id", "branch", "terms"),
    ("parent", "child", "seed", "score"),
)


def write_records(
    file: IO[str], records: Iterable[Mapping[str, Any]], header: Sequence[str], exact: bool
) -> None:
    """Write the records as JSON Lines if ``exact``, and otherwise as spreadsheet-safe CSV."""
    if exact:
        for record in records:
            file.write(json.dumps({name: record[name] for name in header}, default=_sorted) + "\n")
    else:
        write_rows(file, chain([header], ([_cell(r[name]) for name in header] for r in records)))


def write_rows(file: IO[str], rows: Iterable[Iterable[object]]) -> None:
    """Write the rows as CSV, and escape every cell that a spreadsheet would run as a formula."""
    csv.writer(file).writerows([escape(str(cell)) for cell in row] for row in rows)


def escape(cell: str) -> str:
    """Return the cell, with an apostrophe in front if a spreadsheet would run it as a formula.

    Different cells stay different, so :func:`unescape` can undo it.
    """
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape(cell: Any) -> Any:
    """Return the cell as it was before :func:`escape`."""
    escaped = isinstance(cell, str) and cell.startswith("'") and escape(cell[1:]) == cell
    return cell[1:] if escaped else cell


def is_own_header(header: Sequence[object]) -> bool:
    """Return whether the header is that of a table which this package wrote and escaped."""
    return any(tuple(header[: len(own)]) == own for own in _OWN_HEADERS)


def join_cell(names: Iterable[str]) -> str:
    """Return the names joined by ``|``.

    A name that contains a bar or starts with a quote is quoted, as in CSV.
    """
    return "|".join(
        '"{}"'.format(name.replace('"', '""')) if re.search(r'\||^\s*"', name) else name
        for name in names
    )


def split_cell(cell: str, separator: str) -> list[str]:
    """Return the names in a cell, without outer spaces. A quoted name may hold the separator."""
    names = cell.split(separator)
    if '"' in cell and len(separator) == 1 and separator not in '"\r\n ':
        with suppress(csv.Error):
            names = next(
                csv.reader([cell], delimiter=separator, skipinitialspace=True, strict=True)
            )
    return [name.strip() for name in names]


def _cell(value: Any) -> str:
    """Return a value as the text of a CSV cell.

    Several labels are sorted and joined by ``|``. A mapping from labels to sentences gives its
    sentences, in the order of the labels.
    """
    if isinstance(value, Mapping):
        return "|".join(value[label].replace("|", "¦") for label in sorted(value, key=str))
    if isinstance(value, list | Set):
        return join_cell(_sorted(value))
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _sorted(values: Iterable[object]) -> list[str]:
    return sorted(map(str, values))
