"""The reader of JSON Lines, and of the JSON layouts that pandas and public corpora use."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.reading.columns import LISTED, column_key
from tg_textgraph.text.reading.source import Record, Source, is_blank

_KEY_SEARCH_LINES = 4096
# Numbers are kept as text, without the ".0" that pandas adds in a column with missing values.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), strict=False
)


def read_json(source: Source, by_line: bool = False) -> Iterator[Record]:
    """Yield the records of a JSON or JSON Lines file.

    Some writers leave out keys that have no value, so a column may first appear on any line.
    """
    key = cache(column_key)

    def read(source: Source) -> Iterator[dict[str, Any]]:
        return ({key(k): cell for k, cell in item.items()} for item in _objects(source, by_line))

    first = list(islice(items := read(replace(source, part=(0, 1))), _KEY_SEARCH_LINES))
    header = list(dict.fromkeys(name for item in first for name in item))
    if not header:
        return
    pick = source.columns.picker(header, source.partitions)
    for item in read(source) if source.is_shared else chain(first, items):
        if new := [name for name in item if name not in header]:
            before = source.columns.locate([*source.partitions, *header])
            header = header + new
            after = source.columns.locate([*source.partitions, *header])
            if changed := [r for r in before if before[r] != after[r] and r not in LISTED]:
                raise InputError(
                    f"The key {listing(new)} first appears after {_KEY_SEARCH_LINES:,} lines. "
                    f"Choose the column with {option(f'{changed[0]}_column')}."
                )
            pick = source.columns.picker(header, source.partitions)
        yield pick([item.get(name) for name in header])


def _objects(source: Source, by_line: bool) -> Iterator[dict[str, Any]]:
    start = list(islice((line.strip() for line in source.lines() if not is_blank(line)), 2))
    closed = bool(start) and start[0].startswith("{") and start[0].endswith("}")
    found: Iterator[tuple[str, Any]]
    if not start or (closed and (by_line or len(start) > 1)):
        lines = ((n, line) for n, line in enumerate(source.own_lines(), 1) if not is_blank(line))
        found = ((f"Line {n}", _decode(line, n)) for n, line in lines)
    else:
        rows = _rows(_decode("".join(source.lines()), 1))
        found = ((f"Item {n}", item) for n, item in enumerate(rows, 1))
        found = islice(found, source.part[0], None, source.part[1])
    for place, item in found:
        if not isinstance(item, dict | str):
            raise InputError(f'{place} is not an object such as {{"text": "..."}}.')
        yield {"text": item} if isinstance(item, str) else item


def _decode(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip().removeprefix("\ufeff"))
    except (json.JSONDecodeError, RecursionError) as error:
        cause = getattr(error, "msg", "It nests too deeply")
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"Line {line} is not JSON ({cause}).") from error


def _rows(table: Any) -> list[Any]:
    """Return the rows of a parsed JSON document, in any orientation of ``DataFrame.to_json``."""
    if not isinstance(table, dict):
        return table if isinstance(table, list) else [table]
    if isinstance(rows := table.get("data"), list):
        if isinstance(names := table.get("columns"), list):
            return [
                dict(zip(map(str, names), r, strict=False)) if isinstance(r, list) else r
                for r in rows
            ]
        return rows
    cells = list(table.values())
    if cells and all(isinstance(cell, dict) for cell in cells):
        if all(map(str.isdecimal, table)):
            return cells
        index = dict.fromkeys(row for column in cells for row in column)
        return [{name: column.get(row) for name, column in table.items()} for row in index]
    if cells and all(isinstance(cell, list) and len(cell) == len(cells[0]) for cell in cells):
        return [dict(zip(table, row, strict=True)) for row in zip(*cells, strict=True)]
    return [table]
