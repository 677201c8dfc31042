"""The public functions that read a file or a folder into a :class:`Corpus`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib import resources
from itertools import islice
from pathlib import Path

from tg_textgraph._errors import InputError, check_integer, option
from tg_textgraph._files import StrPath
from tg_textgraph.text.corpus import Corpus
from tg_textgraph.text.label_forms import LabelReader
from tg_textgraph.text.reading.columns import Columns
from tg_textgraph.text.reading.folders import read_folder
from tg_textgraph.text.reading.formats import READERS, ending, read_file, read_unnamed
from tg_textgraph.text.reading.records import Collector
from tg_textgraph.text.reading.source import DAMAGED_GZIP, Record, Source


def read_corpus(
    path: StrPath,
    *,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    id_column: str | None = None,
    label_separator: str | None = None,
    labelled: bool = True,
    header: bool = True,
    encoding: str = "utf-8-sig",
    format: str | None = None,
    sheet: str | None = None,
    keep: Sequence[str] = (),
    unlabelled: str | Sequence[str] = (),
    exact_labels: bool = False,
    links_column: str | Sequence[str] = (),
    node_column: str | Sequence[str] = (),
) -> Corpus:
    """Return the corpus in a file, or in a folder of tables or of documents.

    The formats are CSV, TSV, JSON, plain lines, Parquet and xlsx. Text formats may be gzipped.
    Labels and ids are read as text.

    Args:
        path: The file or folder, or ``"-"`` for standard input.
        text_column: The column with the texts, if its name is not a usual one. Several are joined.
        label_column: The column with the labels, if its name is not a usual one.
        split_column: The column with the splits, if its name is not a usual one.
        id_column: The column with the ids, if its name is not a usual one.
        label_separator: What stands between several labels in one cell, such as ``"|"``.
        labelled: Turn this off to ignore labels and splits, whatever their columns hold.
        header: Whether a table names its columns. If not, they are ``"1"``, ``"2"``, ...
        encoding: How the text is encoded. The default is UTF-8, with or without a byte-order mark.
        format: ``"csv"``, ``"tsv"``, ``"json"``, ``"jsonl"``, ``"lines"``, ``"fasttext"``,
            ``"parquet"`` or ``"xlsx"``, if the file's ending does not tell. ``"quoted"`` and
            ``"unquoted"`` are tables whose quotes enclose cells, or are text.
        sheet: A workbook's sheet. By default, the visible one whose header fits best.
        keep: Other columns to read, into the corpus's ``kept``.
        unlabelled: The label cells that mean no label, such as ``"?"`` or ``"[]"``.
        exact_labels: Keep the other labels as written: merge no spellings, and refuse none.
        links_column: Any columns that hold the ids of the documents that a row links to.
        node_column: Any columns of names, such as authors, venues or tags. Each name is a node.
    """
    columns = Columns(
        text=_names(text_column),
        label=label_column,
        split=split_column,
        id=id_column,
        labelled=labelled,
        kept=_names(keep),
        links=_names(links_column),
        nodes=_names(node_column),
    )
    source = Source(Path(path), columns, encoding=encoding, header=header, sheet=sheet)
    labels = LabelReader(
        from_file=True, separator=label_separator, unlabelled=_names(unlabelled), exact=exact_labels
    )
    (corpus,) = _read_parts(source, None, format, labels)
    return corpus


def stream_corpus(
    path: StrPath,
    size: int = 4096,
    *,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    id_column: str | None = None,
    label_separator: str | None = None,
    labelled: bool = True,
    header: bool = True,
    encoding: str = "utf-8-sig",
    format: str | None = None,
    sheet: str | None = None,
    keep: Sequence[str] = (),
    unlabelled: str | Sequence[str] = (),
    exact_labels: bool = False,
    trained_on: Sequence[str] = (),
    part: tuple[int, int] = (0, 1),
    links_column: str | Sequence[str] = (),
    node_column: str | Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Iterator[Corpus]:
    """Yield the documents of a file of any length, as corpora of up to ``size`` documents.

    ``trained_on`` is a classifier's ``text_columns_``, which are read if the file has them.
    ``part`` is ``(number, count)``, for one of several processes that share the documents out.
    ``optional`` lists those of the named id, links and node columns that the file may lack.
    The other arguments are as for :func:`read_corpus`.
    """
    check_integer("size", size, 1)
    columns = Columns(
        text=_names(text_column),
        label=label_column,
        split=split_column,
        id=id_column,
        labelled=labelled,
        kept=_names(keep),
        links=_names(links_column),
        nodes=_names(node_column),
        trained=_names(trained_on),
        optional=_names(optional),
    )
    check_integer("The number of parts", part[1], 1)
    check_integer("The part", part[0], 0, part[1] - 1)
    source = Source(Path(path), columns, encoding=encoding, header=header, sheet=sheet, part=part)
    labels = LabelReader(
        from_file=True, separator=label_separator, unlabelled=_names(unlabelled), exact=exact_labels
    )
    yield from _read_parts(source, size, format, labels)


def _read_parts(
    source: Source, size: int | None, format: str | None, labels: LabelReader
) -> Iterator[Corpus]:
    collect = Collector(labels, source.columns)
    with _explained(source.path, source.encoding):
        prefix = f"{source.part[0]}:" if source.is_shared else ""
        records = ((f"{prefix}{n}", row) for n, row in enumerate(_read_records(source, format)))
        # An empty corpus is an error, but one process's share of it may be empty.
        if not source.is_shared:
            yield collect(islice(records, size))
        while more := list(islice(records, size)):
            yield collect(more)
    source.report()


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


@contextmanager
def _explained(path: StrPath, encoding: str) -> Iterator[None]:
    """Turn a failure to read into an ``InputError`` that names the file, cause and remedy."""
    try:
        yield
    except UnicodeError as error:
        where = "".join(getattr(error, "__notes__", []))
        raise InputError(
            f"{path}: The text{where} is not {encoding.removesuffix('-sig').upper()}. Name its "
            f"encoding with {option('encoding')}, such as cp1252 or utf-16."
        ) from error
    except DAMAGED_GZIP as error:
        raise InputError(f"{path}: The gzip file is damaged ({error}).") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def sample_corpus() -> Corpus:
    """Return a small model-written corpus of 120 sentences in four classes, for trying things."""
    with resources.as_file(resources.files("tg_textgraph.text") / "reading/sample.tsv") as path:
        return read_corpus(path)


def _read_records(source: Source, format: str | None) -> Iterator[Record]:
    try:
        "".encode(source.encoding)
    except LookupError:
        raise InputError(f"{source.encoding!r} is not the name of a text encoding.") from None
    source = replace(source, path=source.path.expanduser())
    piped = str(source.path) == "-"
    if source.path.is_dir() and not piped:
        yield from read_folder(source, format)
    elif source.path.is_file() and not piped:
        yield from read_file(source, format)
    elif piped or source.path.exists():
        # The readers go through a file more than once, which a pipe does not allow.
        with tempfile.TemporaryDirectory() as folder:
            copy = replace(source, path=Path(folder, source.path.name))
            with (
                nullcontext(sys.stdin.buffer) if piped else source.path.open("rb") as stream,
                copy.path.open("wb") as file,
            ):
                shutil.copyfileobj(stream, file)
            named = format or ending(copy.path.name) in READERS
            yield from read_file(copy, format) if named else read_unnamed(copy)
    else:
        raise InputError("There is no such file or folder.")
