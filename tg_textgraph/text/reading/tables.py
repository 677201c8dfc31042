"""Delimited files and workbooks: finding the header, and accounting for every row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.corpus import fold
from tg_textgraph.text.reading.columns import Columns, column_key
from tg_textgraph.text.reading.source import (
    RAW_TSV,
    QuoteError,
    Record,
    Source,
    is_blank,
    split_rows,
    warn,
)

Row = Sequence[Any]

_HEADER_SEARCH_ROWS = 30
_SEPARATORS = ",;\t|"
_MARKDOWN = re.compile(r"```|( *:?-{3,}:? *){2,}")


def read_delimited(source: Source) -> Iterator[Record]:
    dialect = _best_dialect(source)
    # A quoted cell that runs past the end of a block is an error, so none is cut in silence.
    rows = chain.from_iterable(split_rows(lines, **dialect) for lines in source.blocks(newline=""))
    if source.part[0] and source.header:
        top = list(islice(source.rows(**dialect), 2 * _HEADER_SEARCH_ROWS))
        rows = chain([top[find_header(top, source)[1]]] if top else [], rows)
    return _records(rows, source, dialect["delimiter"])


def read_sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """The named sheet, or the visible ones."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if sheet is not None:
                names = [name for name in book.sheet_names if fold(name) == fold(sheet)]
            if not names:
                raise InputError(
                    f"Choose among the sheets {listing(book.sheet_names)} with {option('sheet')}."
                )
            return {name: book.get_sheet_by_name(name).to_python() for name in names}
    except CalamineError as error:
        raise InputError(f"It is not a readable workbook ({error}).") from error


def read_workbook(source: Source) -> Iterator[Record]:
    sheets = read_sheets(source.path, source.sheet)
    roles = {name: find_header(rows, source)[0] for name, rows in sheets.items()}
    best = max(roles, key=roles.__getitem__)
    if others := [name for name in sheets if name != best and roles[name]]:
        warn(f"Read the sheet {best!r}, and not {listing(others)}. Choose with {option('sheet')}.")
    yield from _records(sheets[best], source)


def header_roles(source: Source) -> int:
    """How many roles the file's header would fill, if it is a delimited table."""
    return max(find_header(_first_rows(source, s), source)[0] for s in _SEPARATORS)


def find_header(rows: Iterable[Row], source: Source) -> tuple[int, int]:
    """How many roles the header fills, and its position. With none, it is the first filled row.

    A document could spell a usual name by chance. So a lower row must also be wider than those
    above it, or fill two roles, or in a table of one column be named "text" or as the user said.
    """
    best, widest = (0, -1), 0
    for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS)):
        width = sum(not is_blank(cell) for cell in row)
        roles = source.columns.count_roles(row) * source.header
        plain = any(column_key(cell) in source.columns.own_names() for cell in row)
        plausible = (
            width > widest or (roles > 1 and not best[0]) or (plain and (roles > 1 or widest == 1))
        )
        if width and (best[1] < 0 or (plausible and roles > best[0])):
            best = roles, position
        widest = max(widest, width)
    return best[0], max(best[1], 0)


def _first_rows(source: Source, separator: str, **dialect: Any) -> list[list[str]]:
    return list(islice(source.rows(delimiter=separator, **dialect), _HEADER_SEARCH_ROWS))


def _best_dialect(source: Source) -> dict[str, Any]:
    """The separator under which the first rows read best as a table, and how it quotes."""

    def fit(separator: str) -> tuple[int, int]:
        rows = _first_rows(source, separator, skipinitialspace=True)
        narrowest = min((len(row) for row in rows if not _is_empty(row)), default=0)
        roles, position = find_header(rows, source)
        return (roles, len(rows[position])) if roles else (0, narrowest)

    usual = "," if ".csv" in map(str.lower, source.path.suffixes) else "\t"
    separator = max(usual + _SEPARATORS, key=fit)
    rows = _first_rows(source, separator)
    names = [name for name in rows[find_header(rows, source)[1]][1:] if name] if rows else []
    padded = bool(names) and all(name.startswith(" ") for name in names)
    dialect = {"delimiter": separator, "skipinitialspace": padded, "strict": True}
    raw = dialect | RAW_TSV
    return raw if separator == "\t" and _is_raw(source, dialect) else dialect


def _is_raw(source: Source, quoted: dict[str, Any]) -> bool:
    """Spreadsheets quote the cells of a TSV file; most other programs write them as they are.

    Quotes are text if they do not pair up, or if pairing them would join complete rows.
    """
    if not any('"' in line for line in source.own_lines()):
        return False
    tabs = Counter(line.count("\t") for line in source.lines() if line != "\n")
    try:
        joined = sum(map(bool, source.rows(**quoted))) < tabs.total()
    except QuoteError:
        return True
    return joined and len(tabs) == 1 and 0 not in tabs


def _is_empty(row: Row) -> bool:
    return all(map(is_blank, row))


def _records(rows: Iterable[Row], source: Source, separator: str = "") -> Iterator[Record]:
    rows = iter(rows)
    first = next((row for row in rows if not _is_empty(row)), None)
    if first is None:
        return
    top, doubted = [first, *islice(rows, _HEADER_SEARCH_ROWS)], False
    if source.header:
        position = 0 if source.part[0] else find_header(top, source)[1]
        source.skipped["above the header"] += sum(not _is_empty(row) for row in top[:position])
        header, top = top[position], top[position + 1 :]
    else:
        header = [str(number + 1) for number in range(len(first))]
        if Columns().count_roles(first) > (len(first) > 1):
            warn(
                f"The first row, {listing(first)}, looks like a header, but is read as a document."
            )
    pick = source.columns.picker(header, source.partitions)
    names = sorted(filter(None, map(column_key, header)))
    # In a file of one column, a pair of quotes is how an empty text is written.
    kept = [""] if separator and len(header) == 1 else None
    filled = source.filled(chain(top, rows), lambda row: row != kept and _is_empty(row))
    for number, row in enumerate(filled, 1):
        if source.header and _repeats(row, names):
            if source.is_shared:
                raise InputError("A file whose header recurs cannot be read in parts.")
            source.skipped["repeating the header"] += 1
            header = [str(cell).lstrip("\ufeff").strip('"') for cell in row]
            pick = source.columns.picker(header, source.partitions)  # Its order may differ.
        elif separator and _MARKDOWN.fullmatch("".join(row)):
            source.skipped["of Markdown"] += 1
        elif separator and not _is_empty(row[len(header) :]):
            raise InputError(
                f"Data row {number} has {len(row)} cells, but there are {len(header)} columns: "
                f"{listing(row, 4)}. Put quotes around any cell that holds the separator."
            )
        else:
            if separator and not doubted and (doubted := _joins_rows(row, separator, len(header))):
                warn(
                    f"Quotes join several lines into data row {number}, and each could be a row of "
                    'its own. If they are, write each quote that is part of a text twice ("").'
                )
            yield pick(row)


def _repeats(row: Row, names: list[str]) -> bool:
    short = all(len(str(cell)) < 200 for cell in row)
    return short and sorted(filter(None, map(column_key, row))) == names


def _joins_rows(row: Row, separator: str, width: int) -> bool:
    """Whether a stray quote could explain a cell of several lines."""
    if not (long := [cell for cell in row if "\n" in cell.strip() or "\r" in cell.strip()]):
        return False
    lines = filter(None, re.split(r"[\r\n]", separator.join(row)))
    whole = all(line.count(separator) == width - 1 for line in lines)
    return whole or (separator == "\t" and any("\t" in cell for cell in long))
