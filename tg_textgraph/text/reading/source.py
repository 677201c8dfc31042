"""A file with its reading options, and access to its lines and delimited rows."""

import codecs
import csv
import gzip
import io
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tg_textgraph._errors import InputError
from tg_textgraph.text.corpus import MAX_DOCUMENT, too_long
from tg_textgraph.text.reading.columns import Columns

#: One document. ``"text"``, ``"kept"``, ``"links"`` and ``"nodes"`` map column names to cells, and
#: every other role maps to a single cell.
Record = dict[str, Any]

# JSON may write one character as an escape of twelve characters.
LONGEST_LINE = 12 * MAX_DOCUMENT
_LARGEST_CELL = 2**31 - 1
# Each process reads many blocks from all over a file, because it may be sorted by class.
_BLOCKS_PER_PART = 64
_LARGEST_BLOCK = 2**22
#: Tab-separated cells in which quotes are text.
RAW_TSV: dict[str, Any] = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
DAMAGED_GZIP = gzip.BadGzipFile, EOFError, zlib.error


class QuoteError(InputError):
    """The quotes of a table do not pair up."""


@dataclass(frozen=True)
class Source:
    """A file and the options for reading it.

    ``partitions`` holds the columns that the file's path gives. ``skipped`` counts the skipped rows
    by reason. ``part`` is ``(number, count)``, and says which of several readers this one is.
    """

    path: Path
    columns: Columns
    encoding: str = "utf-8-sig"
    header: bool = True
    sheet: str | None = None
    partitions: Mapping[str, Any] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    part: tuple[int, int] = (0, 1)

    def open(self, newline: str | None = None) -> IO[str]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return opener(self.path, "rt", encoding=self.encoding, newline=newline)

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """Yield the file's lines. An overlong line raises an error before it fills the memory."""
        with self.open(newline) as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
                if len(line) == LONGEST_LINE:
                    raise too_long(f"Line {number}")
                yield line

    @property
    def is_shared(self) -> bool:
        return self.part[1] > 1

    @property
    def can_seek(self) -> bool:
        """Return whether lines can be found without reading the file from its start."""
        plain = codecs.lookup(self.encoding).name.startswith(("utf-8", "ascii", "iso8859", "cp12"))
        return plain and self.path.suffix.lower() != ".gz"

    def blocks(self, newline: str | None = None) -> Iterator[Iterator[str]]:
        """Yield this reader's blocks of lines. A line belongs to the block where it starts."""
        if not self.is_shared:
            yield self.lines(newline)
            return
        (number, count) = self.part
        size = self.path.stat().st_size
        step = min(size // (count * _BLOCKS_PER_PART) + 1, _LARGEST_BLOCK)
        with self.path.open("rb") as file:
            for start in range(number * step, size, count * step):
                file.seek(max(start - 1, 0))
                file.readline(step + 1 if start else 0)
                block = file.read(max(start + step - file.tell(), 0))
                if block and not block.endswith(b"\n"):
                    block += (rest := file.readline(LONGEST_LINE))
                    if len(rest) == LONGEST_LINE:
                        raise too_long("A line")
                yield io.TextIOWrapper(io.BytesIO(block), self.encoding, newline=newline)

    def own_lines(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())

    def rows(self, **dialect: Any) -> Iterator[list[str]]:
        return split_rows(self.lines(newline=""), **dialect)

    def filled(self, rows: Iterable[Any], is_empty: Any) -> Iterator[Any]:
        """Yield the rows that are not empty, and count the empty ones, except at the end."""
        empty = 0
        for row in rows:
            if is_empty(row):
                empty += 1
            else:
                self.skipped["empty"] += empty
                empty = 0
                yield row

    def report(self) -> None:
        if reasons := [f"{count:,} {reason}" for reason, count in self.skipped.items() if count]:
            warn(f"Skipped rows that are not documents: {', '.join(reasons)}.")


def split_rows(lines: Iterable[str], **dialect: Any) -> Iterator[list[str]]:
    """Yield the cells of each delimited row. ``dialect`` is as for :func:`csv.reader`."""
    csv.field_size_limit(_LARGEST_CELL)
    rows = csv.reader(lines, **dialect)
    try:
        yield from rows
    except csv.Error as error:
        raise QuoteError(
            f"The quotes up to line {rows.line_num} do not pair up ({error}). Put a cell that "
            'holds quotes inside quotes, and write its own quotes twice ("").'
        ) from error


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
