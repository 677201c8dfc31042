"""The relation classifier's input: rows, or the columns that a ``DataLoader`` makes of them."""

from collections.abc import Mapping
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph.text.terms.statement import Statement


def read_pairs(
    rows: Any, second: Any = None, sentence: Any = None
) -> list[Statement | tuple[str, str]]:
    """Return a statement for each pair that has a sentence, and the two names for any other."""
    if second is not None:
        rows = _transpose([rows, second] if sentence is None else [rows, second, sentence])
    elif isinstance(rows, Mapping) and {"first", "second"} <= set(rows):
        rows = _transpose([rows[key] for key in ("first", "second", "sentence") if key in rows])
    elif isinstance(rows, Statement):
        rows = [rows] if isinstance(rows.text, str) else _transpose(rows)
    elif _are_columns(rows := list(rows)):
        raise InputError(
            "This batch holds columns, and one of two or three pairs would be mistaken for rows. "
            "Unpack a DataLoader's batches: model(*batch)."
        )
    if not rows:
        raise InputError("Pass a list of one or more pairs of terms, or statements.")
    return list(map(_pair, rows))


def _are_columns(rows: list[Any]) -> bool:
    lengths = {len(row) if isinstance(row, tuple | list) else 2 for row in rows}
    return len(rows) in (2, 3) and len(lengths) == 1 and not lengths & {2, 3}


def _transpose(columns: Any) -> list[Any]:
    if any(isinstance(column, str) for column in columns):
        raise InputError('Pass a list of pairs, such as [("fish", "tuna")], or a list per column.')
    if hasattr(columns[1][0], "tolist") and not isinstance(columns[1][0], str):  # Collated spans.
        texts, *ends = columns
        spans = (zip(starts.tolist(), stops.tolist(), strict=True) for starts, stops in ends)
        return list(map(Statement, texts, *spans))
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns of first terms, second terms and sentences differ in length.")
    return list(zip(*columns, strict=True))


def _pair(row: Any) -> Statement | tuple[str, str]:
    if isinstance(row, Statement):
        return row
    is_pair = isinstance(row, tuple | list) and len(row) in (2, 3)
    if not is_pair or not all(isinstance(name, str) and name.strip() for name in row[:2]):
        raise InputError(
            f"{row!r:.80} is not (first, second), (first, second, sentence) or a Statement."
        )
    return Statement.of(row[2], row[0], row[1]) if len(row) == 3 and row[2] else (row[0], row[1])
