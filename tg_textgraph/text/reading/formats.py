"""One reader per file format. Each streams records: dicts from a role to a cell's value."""

import csv
import gzip
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.corpus import MAX_DOCUMENT, SPLITS, fold, too_long
from tg_textgraph.text.reading.columns import Columns

Record = dict[str, Any]
Row = Sequence[Any]

_HEADER_SEARCH_ROWS = 30
_KEY_SEARCH_LINES = 4096
_SEPARATORS = ",;\t|"
# JSON may spell one character with twelve.
_LONGEST_LINE = 12 * MAX_DOCUMENT
_LARGEST_CELL = 2**31 - 1
#: Tab-separated cells in which quotes are text.
RAW_TSV: dict[str, Any] = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}


class QuoteError(InputError):
    """The quotes of a table do not pair up."""


@dataclass(frozen=True)
class Source:
    """A file or folder, and how to read it."""

    path: Path
    columns: Columns
    encoding: str = "utf-8-sig"
    header: bool = True

    def open(self, newline: str | None = None) -> IO[str]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return opener(self.path, "rt", encoding=self.encoding, newline=newline)

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """A file with no line breaks is refused before it fills the memory."""
        with self.open(newline) as file:
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise too_long(f"Line {number}")
                yield line

    def rows(self, **dialect: Any) -> Iterator[list[str]]:
        return split_rows(self.lines(newline=""), **dialect)


def split_rows(lines: Iterable[str], **dialect: Any) -> Iterator[list[str]]:
    """The cells of delimited lines. ``dialect`` is as for :func:`csv.reader`."""
    csv.field_size_limit(_LARGEST_CELL)
    rows = csv.reader(lines, **dialect)
    try:
        yield from rows
    except csv.Error as error:
        raise QuoteError(
            f"The quotes up to line {rows.line_num} do not pair up ({error}). Put a cell that "
            'holds quotes inside quotes, and write its own quotes twice ("").'
        ) from error


def read_delimited(source: Source) -> Iterator[Record]:
    return _records(source.rows(**_best_dialect(source)), source, delimited=True)


def read_json_lines(source: Source) -> Iterator[Record]:
    """Writers leave out keys that have no value, so a column may first appear on any line."""
    items = _json_objects(source)
    first = list(islice(items, _KEY_SEARCH_LINES))
    header = list(dict.fromkeys(key for item in first for key in item))
    keys = source.columns.names(header) if header else {}
    for item in chain(first, items) if header else ():
        if new := [key for key in item if key not in header]:
            header += new
            if changed := keys.items() - (keys := source.columns.names(header)).items():
                raise InputError(
                    f"The key {listing(new)} first appears after {_KEY_SEARCH_LINES:,} lines. "
                    f"Choose the column with {option(f'{changed.pop()[0]}_column')}."
                )
        yield {role: item.get(key) for role, key in keys.items()}


def read_parquet(source: Source) -> Iterator[Record]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source.path) as file:
            keys = source.columns.names(file.schema_arrow.names)
            for batch in file.iter_batches(columns=list(set(keys.values()))):
                for item in batch.to_pylist():
                    yield {role: item[key] for role, key in keys.items()}
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from error


def read_workbook(source: Source) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(source.path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"It is not a readable workbook ({error}).") from error
    fit = {name: _header_fit(rows, source) for name, rows in sheets.items()}
    best, *others = [name for name in sheets if fit[name] == max(fit.values())]
    if others and fit[best][0]:
        warnings.warn(f"Read the sheet {best!r}, and not {listing(others)}.", stacklevel=2)
    yield from _records(sheets[best], source)


def read_lines(source: Source) -> Iterator[Record]:
    return ({"text": line.removesuffix("\n")} for line in source.lines() if not is_blank(line))


def read_txt(source: Source) -> Iterator[Record]:
    """Plain lines, unless this is a table that a spreadsheet saved as tab-separated text."""
    roles, _ = _header_fit(source.rows(**RAW_TSV), source)
    is_table = roles > 1 or source.columns.text is not None
    return read_delimited(source) if is_table else read_lines(source)


def read_folder(source: Source) -> Iterator[Record]:
    """``FOLDER/[SPLIT/][CLASS/]FILE``: one document per file, in the order of their paths."""
    found = (path.relative_to(source.path) for path in source.path.rglob("*") if path.is_file())
    files = sorted(file for file in found if not any(map(_is_system_file, file.parts)))
    nested = [file for file in files if len(file.parts) > 1 and source.columns.labelled]
    if nested and (loose := [file.name for file in files if len(file.parts) == 1]):
        warnings.warn(f"Skipped files outside the class folders: {listing(loose)}.", stacklevel=2)
    tops = {SPLITS.get(fold(file.parts[0])) for file in nested}
    roles = ["split", "label"] if "train" in tops and None not in tops else ["label"]
    for file in nested or files:
        try:
            with Source(source.path / file, source.columns, source.encoding).open() as stream:
                text = stream.read(MAX_DOCUMENT + 1)
        except UnicodeError as error:
            error.add_note(f" in {file}")
            raise
        if len(text) > MAX_DOCUMENT:
            raise too_long(file.as_posix())
        folders = dict(zip(roles if nested else [], file.parts[:-1], strict=False))
        yield {"id": file.as_posix(), "text": text, **folders}


READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "txt": read_txt,
    "lines": read_lines,
}


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in {"thumbs.db", "desktop.ini", "__macosx"}


def _json_objects(source: Source) -> Iterator[dict[str, Any]]:
    # Numbers stay as they were written, so that the labels 1 and 1.0 remain two texts.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    folded = cache(fold)
    for number, line in enumerate(source.lines(), 1):
        if is_blank(line):
            continue
        try:
            item = decoder.decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "It nests too deeply")
            raise InputError(
                f"Line {number} is not JSON ({cause}). JSON Lines has one object a line."
            ) from error
        if not isinstance(item, dict):
            raise InputError(f'Line {number} is not an object such as {{"text": "..."}}.')
        yield {folded(key): value for key, value in item.items()}


def _best_dialect(source: Source) -> dict[str, Any]:
    """The separator under which the first rows read best as a table, and how it quotes."""

    def first_rows(**dialect: Any) -> list[list[str]]:
        return list(islice(source.rows(**dialect), _HEADER_SEARCH_ROWS))

    def fit(separator: str) -> tuple[int, int]:
        rows = first_rows(delimiter=separator, skipinitialspace=True)
        narrowest = min((len(row) for row in rows if not all(map(is_blank, row))), default=0)
        roles, position = _header_fit(rows, source)
        return (roles, len(rows[position])) if roles else (0, narrowest)

    usual = "," if ".csv" in map(str.lower, source.path.suffixes) else "\t"
    separator = max(usual + _SEPARATORS, key=fit)
    rows = first_rows(delimiter=separator)
    names = [name for name in rows[_header_fit(rows, source)[1]][1:] if name] if rows else []
    padded = bool(names) and all(name.startswith(" ") for name in names)
    dialect = {"delimiter": separator, "skipinitialspace": padded, "strict": True}
    raw = dialect | RAW_TSV
    return raw if separator == "\t" and _is_raw(source, dialect) else dialect


def _is_raw(source: Source, quoted: dict[str, Any]) -> bool:
    """Spreadsheets quote the cells of a TSV file; most other programs write them as they are.

    Quotes are text if they do not pair up, or if pairing them would join complete rows.
    """
    if not any('"' in line for line in source.lines()):
        return False
    tabs = Counter(line.count("\t") for line in source.lines() if line != "\n")
    try:
        joined = sum(map(bool, source.rows(**quoted))) < tabs.total()
    except QuoteError:
        return True
    return joined and len(tabs) == 1 and 0 not in tabs


def _header_fit(rows: Iterable[Row], source: Source) -> tuple[int, int]:
    """How many roles the likeliest header row fills, and its position among the rows."""
    best, settled = (0, 0), False
    for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS if source.header else 0)):
        roles = source.columns.count_roles(row)
        # Data below a full header may spell column names by chance, but hardly "text" itself.
        if roles > best[0] and (not settled or "text" in map(fold, row)):
            best, settled = (roles, position), len(row) > 1 and not any(map(is_blank, row))
    return best


def _records(rows: Iterable[Row], source: Source, delimited: bool = False) -> Iterator[Record]:
    """Skip empty rows and anything above the header, and pick each role's cell."""
    filled = (row for row in rows if not all(map(is_blank, row)))
    top = list(islice(filled, _HEADER_SEARCH_ROWS))
    if not top:
        return
    if source.header:
        position = _header_fit(top, source)[1]
        header, top = top[position], top[position + 1 :]
    else:
        header = [str(number + 1) for number in range(len(top[0]))]
    positions = source.columns.locate(header)
    for number, row in enumerate(chain(top, filled), 1):
        if delimited and not all(map(is_blank, row[len(header) :])):
            raise InputError(
                f"Data row {number} has {len(row)} cells, but there are {len(header)} columns: "
                f"{listing(row, 4)}. Put quotes around any cell that holds the separator."
            )
        # Joined files repeat their header, and a table copied from Markdown ends with a fence.
        if row != header and row != ["```"]:
            yield {role: row[i] if i < len(row) else None for role, i in positions.items()}
