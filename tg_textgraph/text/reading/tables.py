"""The readers of delimited files and workbooks, which find the header and report skipped rows."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph._files import is_own_header, unescape
from tg_textgraph.text.corpus import fold
from tg_textgraph.text.reading.columns import Columns, column_key
from tg_textgraph.text.reading.source import QuoteError, Record, Source, is_blank, split_rows, warn

Row = Sequence[Any]

_HEADER_SEARCH_ROWS = 30
_SEPARATORS = ",;\t|"
_MARKDOWN = re.compile(r"```|( *:?-{3,}:? *){2,}")
_TOTAL = re.compile(r"(grand )?totals?:?\t[-\d\s.,%]*", re.IGNORECASE)


def read_delimited(source: Source, quoted: bool | None = None) -> Iterator[Record]:
    """Return the records of a CSV or TSV file.

    ``quoted`` says whether quotes enclose cells. If it is ``None``, the file's content decides.
    """
    dialect = _best_dialect(source)
    if quoted is False or (quoted is None and _is_raw(source, dialect)):
        dialect["quoting"] = csv.QUOTE_NONE
    # A quoted cell that runs past the end of a block raises an error, so it is never truncated.
    rows = chain.from_iterable(split_rows(lines, **dialect) for lines in source.blocks(newline=""))
    if source.part[0] and source.header:
        top = list(islice(source.rows(**dialect), 2 * _HEADER_SEARCH_ROWS))
        rows = chain([top[find_header(top, source)[1]]] if top else [], rows)
    return _records(rows, source, dialect["delimiter"], check_quotes=quoted is None)


def read_sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """Return the rows of the named sheet, or of every visible sheet, keyed by sheet name."""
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
        if any(roles[name] == roles[best] for name in others):
            raise InputError(f"Choose among {listing([best, *others])} with {option('sheet')}.")
        warn(f"Read the sheet {best!r}, and not {listing(others)}. Choose with {option('sheet')}.")
    yield from _records(sheets[best], source)


def header_roles(source: Source, separators: str = _SEPARATORS) -> int:
    """Return how many roles the file's header would fill if it were a delimited table."""
    return max(find_header(_first_rows(source, s), source)[0] for s in separators)


def find_header(rows: Iterable[Row], source: Source) -> tuple[int, int]:
    """Return the number of roles that the header fills, and the position of its row.

    If no row fills a role, the header is the first row that is not empty. A document could equal a
    usual column name by chance. So a later row is only taken for the header if it is wider than the
    rows above, or fills two roles, or, in a table of one column, is "text" or the user's name.
    """
    best = (0, -1)
    widest = 0
    for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS)):
        width = sum(not is_blank(cell) for cell in row)
        roles = source.columns.count_roles(row) if source.header else 0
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
    """Return the ``csv.reader`` options under which the first rows read best as a table."""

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
    return {"delimiter": separator, "skipinitialspace": padded, "strict": True}


def _is_raw(source: Source, dialect: dict[str, Any]) -> bool:
    """Return whether a TSV file's quotes are plain text, and do not enclose cells.

    They are text if they do not pair up, or if pairing them would join ordinary rows.
    """
    if dialect["delimiter"] != "\t" or not any('"' in line for line in source.own_lines()):
        return False
    try:
        top = list(islice(source.rows(**dialect), _HEADER_SEARCH_ROWS))
        joined = sum(_are_like(_inner_rows(row, "\t"), row, top) for row in source.rows(**dialect))
    except QuoteError:
        return True
    return bool(joined) and len({line.count("\t") for line in source.lines() if line.strip()}) == 1


def is_total(row: Row) -> bool:
    """Return whether a row is a spreadsheet's sums: the word "Total", and then only numbers."""
    return bool(_TOTAL.fullmatch("\t".join(map(str, row)).lstrip()))


def _is_empty(row: Row) -> bool:
    return all(map(is_blank, row))


def _records(
    rows: Iterable[Row], source: Source, separator: str = "", check_quotes: bool = False
) -> Iterator[Record]:
    rows = iter(rows)
    first = next((row for row in rows if not _is_empty(row)), None)
    if first is None:
        return
    top = [first, *islice(rows, _HEADER_SEARCH_ROWS)]
    if source.header:
        position = 0 if source.part[0] else find_header(top, source)[1]
        source.skipped["above the header"] += sum(not _is_empty(row) for row in top[:position])
        header = top[position]
        top = top[position + 1 :]
    else:
        header = [str(number + 1) for number in range(len(first))]
        if Columns().count_roles(first) > (1 if len(first) > 1 else 0):
            warn(
                f"The first row, {listing(first)}, looks like a header, but is read as a document."
            )
    if is_own_header(header):
        header = list(map(unescape, header))
        top = [list(map(unescape, row)) for row in top]
        rows = (list(map(unescape, row)) for row in rows)
    pick = source.columns.picker(header, source.partitions)
    names = sorted(filter(None, map(column_key, header)))
    # In a file of one column, a pair of quotes is how an empty text is written.
    kept = [""] if separator and len(header) == 1 else None
    filled = source.filled(chain(top, rows), lambda row: row != kept and _is_empty(row))
    pairs: Iterable[tuple[Row, Row]] = pairwise(chain(filled, [[]]))
    for number, (row, following) in enumerate(pairs, 1):
        if source.header and _repeats(row, names):
            if source.is_shared:
                raise InputError("A file whose header recurs cannot be read in parts.")
            source.skipped["repeating the header"] += 1
            header = [str(cell).lstrip("\ufeff").strip('"') for cell in row]
            # The order of its columns may differ.
            pick = source.columns.picker(header, source.partitions)
        elif not following and number > 2 and is_total(row):
            source.skipped["of totals"] += 1
        elif separator and _MARKDOWN.fullmatch("".join(row)):
            source.skipped["of Markdown"] += 1
        elif separator and not _is_empty(row[len(header) :]):
            raise InputError(
                f"Data row {number} has {len(row)} cells, but there are {len(header)} columns: "
                f"{listing(row, 4)}. Put quotes around any cell that holds the separator."
            )
        elif check_quotes and _hides_rows(row, separator, top):
            raise InputError(
                f"Quotes join several lines into data row {number}, and each could be a row. "
                f"Choose with {option('format', 'quoted')} or {option('format', 'unquoted')}."
            )
        else:
            yield pick(row)


def _repeats(row: Row, names: list[str]) -> bool:
    short = all(len(str(cell)) < 200 for cell in row)
    return short and sorted(filter(None, map(column_key, row))) == names


def _inner_rows(row: Row, separator: str) -> list[list[str]]:
    """Return the lines of a row that has several, if each has as many cells as the row."""
    lines = [line.split(separator) for line in re.findall(r"[^\r\n]+", separator.join(row))]
    return lines if len(lines) > 1 and all(len(line) == len(row) > 1 for line in lines) else []


def _are_like(lines: list[list[str]], row: Row, top: Sequence[Row]) -> bool:
    """Return whether the lines inside a row look like rows of the table themselves.

    They do if, in some column, each line has a value that the ``top`` rows have too, digits aside.
    """
    for i, cell in enumerate(row if lines else []):
        held = {re.sub(r"\d+", "0", other[i]) for other in top if len(other) == len(row)}
        if not re.search(r"[\r\n]", cell) and all(re.sub(r"\d+", "0", x[i]) in held for x in lines):
            return all(line[i] for line in lines)
    return False


def _hides_rows(row: Row, separator: str, top: Sequence[Row]) -> bool:
    """Return whether a row could be several rows that two stray quotes have joined.

    In a TSV file a tab on each line is evidence enough, unless it only indents the line.
    """
    lines = _inner_rows(row, separator)
    tabbed = separator == "\t" and bool(lines) and all(line[0] for line in lines)
    return tabbed or _are_like(lines, row, top)
