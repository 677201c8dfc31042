"""The readers of the file formats. Each yields one record per document."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from tg_textgraph._errors import InputError, check_choice, listing, option
from tg_textgraph.text.reading.json_files import read_json
from tg_textgraph.text.reading.source import Record, Source, is_blank, warn
from tg_textgraph.text.reading.tables import header_roles, read_delimited, read_workbook

_FASTTEXT_LABEL = re.compile(r"(?<![^\s,;])__label__(\S+?)(?:[,;](?=__label__)|[,;]?(?:\s+|$))")


def read_parquet(source: Source) -> Iterator[Record]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source.path) as file:
            names = [*source.partitions, *file.schema_arrow.names]
            used = {names[i] for found in source.columns.locate(names).values() for i in found}
            header = [name for name in file.schema_arrow.names if name in used]
            pick = source.columns.picker(header, source.partitions)
            for batch in file.iter_batches(columns=header):
                yield from (pick([item[name] for name in header]) for item in batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from error


def read_lines(source: Source) -> Iterator[Record]:
    _check_no_columns(source)
    return (
        {"text": {"": line.removesuffix("\n")}}
        for line in source.filled(source.own_lines(), is_blank)
    )


def read_fasttext(source: Source) -> Iterator[Record]:
    _check_no_columns(source)
    for line in source.filled(source.own_lines(), is_blank):
        labels = _FASTTEXT_LABEL.findall(line) if source.columns.labelled else []
        label = labels if len(labels) > 1 else next(iter(labels), None)
        yield {"text": {"": _FASTTEXT_LABEL.sub("", line).strip()}, "label": label}


def read_txt(source: Source) -> Iterator[Record]:
    """Return the records of a .txt file, which may hold lines, fastText's format or a table."""
    if any(map(_FASTTEXT_LABEL.search, islice(source.lines(), 1000))):
        return read_fasttext(source)
    if source.columns.text or header_roles(source, "\t") > 1:
        return read_delimited(source)
    first = re.split("[,;\t|]", next(source.lines(), "")[:1000])
    if (roles := source.columns.count_roles(first)) > 1:
        return read_delimited(source)
    if roles and not any(cell.startswith(" ") for cell in first):
        doubt = f"The first line looks like a header. For a table, pass {option('format', 'csv')}."
        if len(first) > 1:
            raise InputError(f"{doubt} For a document a line, pass {option('format', 'lines')}.")
        warn(f"{doubt} It is read as a document.")
    return read_lines(source)


def read_unnamed(source: Source) -> Iterator[Record]:
    """Return the records of standard input or a pipe, whose format is told from its start."""
    if next(source.lines(), "").lstrip().startswith(("{", "[")):
        return read_json(source, by_line=True)
    if header_roles(source):
        return read_delimited(source)
    raise InputError(f"Name the input's format with {option('format')}: {listing(READERS, 20)}.")


READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "quoted": partial(read_delimited, quoted=True),
    "unquoted": partial(read_delimited, quoted=False),
    "json": read_json,
    "jsonl": partial(read_json, by_line=True),
    "ndjson": partial(read_json, by_line=True),
    "parquet": read_parquet,
    "xlsx": read_workbook,
    "txt": read_txt,
    "lines": read_lines,
    "fasttext": read_fasttext,
}


def ending(name: str) -> str:
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def read_file(source: Source, format: str | None) -> Iterator[Record]:
    if format is None and (format := ending(source.path.name)) not in READERS:
        remedy = f"Name that with {option('format')}: {listing(READERS, 20)}."
        raise InputError(f"The file's ending does not tell its format. {remedy}")
    check_choice("format", format, READERS)
    if source.sheet is not None and format != "xlsx":
        raise InputError("Only a workbook has sheets.")
    if is_divisible(source, str(format)):
        return READERS[str(format)](source)
    number, count = source.part
    return islice(READERS[str(format)](replace(source, part=(0, 1))), number, None, count)


def is_divisible(source: Source, format: str) -> bool:
    """Return whether a reader can seek to its own part of the file without reading the rest."""
    return format not in ("json", "parquet", "xlsx") and source.can_seek


def _check_no_columns(source: Source) -> None:
    if source.columns.listed:
        raise InputError(f"Plain text has no column {listing(source.columns.listed)}.")
