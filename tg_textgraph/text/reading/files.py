"""From a file or folder to a :class:`Corpus`."""

import gzip
import math
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from itertools import islice
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, check_choice, check_integer, listing, option
from tg_textgraph._files import StrPath
from tg_textgraph.text.corpus import Corpus
from tg_textgraph.text.reading.columns import Columns
from tg_textgraph.text.reading.formats import READERS, Record, Source, is_blank, read_folder


def read_corpus(
    path: StrPath,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    id_column: str | None = None,
    label_separator: str | None = None,
    labelled: bool = True,
    header: bool = True,
    encoding: str = "utf-8-sig",
    format: str | None = None,
) -> Corpus:
    """Read CSV, TSV, JSON Lines, plain lines, Parquet, xlsx, or a folder of class folders.

    Text formats may be gzipped. Labels and ids are read as text.

    Args:
        path: The file or folder.
        text_column: The column with the texts, if its name is not a usual one.
        label_column: Likewise for the labels.
        split_column: Likewise for the splits.
        id_column: Likewise for the ids.
        label_separator: What stands between several labels in one cell, such as ``"|"``.
        labelled: Turn this off to ignore labels and splits, whatever their columns hold.
        header: Whether a table names its columns. If not, they are ``"1"``, ``"2"``, ...
        encoding: How the text is encoded. The default is UTF-8, with or without a byte-order mark.
        format: ``"csv"``, ``"tsv"``, ``"jsonl"``, ``"lines"``, ``"parquet"`` or ``"xlsx"``,
            if the file's ending does not tell.
    """
    columns = Columns(text_column, label_column, split_column, id_column, labelled)
    source = Source(Path(path).expanduser(), columns, encoding, header)
    with _explained(path, encoding):
        return _collect(enumerate(_read_records(source, format)), label_separator, {})


def stream_corpus(
    path: StrPath,
    size: int = 4096,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    id_column: str | None = None,
    label_separator: str | None = None,
    labelled: bool = True,
    header: bool = True,
    encoding: str = "utf-8-sig",
    format: str | None = None,
) -> Iterator[Corpus]:
    """Read a file of any length, ``size`` documents at a time.

    The other arguments are as for :func:`read_corpus`.
    """
    check_integer("size", size, 1)
    spellings: dict[str, str] = {}
    columns = Columns(text_column, label_column, split_column, id_column, labelled)
    source = Source(Path(path).expanduser(), columns, encoding, header)
    with _explained(path, encoding):
        records = enumerate(_read_records(source, format))
        yield _collect(islice(records, size), label_separator, spellings)
        while more := list(islice(records, size)):
            yield _collect(more, label_separator, spellings)


@contextmanager
def _explained(path: StrPath, encoding: str) -> Iterator[None]:
    """Give any failure to read its file, its cause and its remedy."""
    try:
        yield
    except UnicodeError as error:
        where = "".join(getattr(error, "__notes__", []))
        raise InputError(
            f"{path}: The text{where} is not {encoding.removesuffix('-sig').upper()}. Name its "
            f"encoding with {option('encoding')}, such as cp1252 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: The gzip file is damaged ({error}).") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def sample_corpus() -> Corpus:
    """A small model-written corpus of 120 sentences in four classes, to try things on."""
    with resources.as_file(resources.files("tg_textgraph.text") / "reading/sample.tsv") as path:
        return read_corpus(path)


def _read_records(source: Source, format: str | None) -> Iterator[Record]:
    try:
        "".encode(source.encoding)
    except LookupError:
        raise InputError(f"{source.encoding!r} is not the name of a text encoding.") from None
    if source.path.is_dir():
        return read_folder(source)
    if not source.path.is_file():
        raise InputError("There is no such file or folder.")
    if format is None:
        format = source.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        if format not in READERS:
            remedy = f"Name that with {option('format')}: {listing(READERS)}."
            raise InputError(f"The file's ending does not tell its format. {remedy}")
    check_choice("format", format, READERS)
    return READERS[format](source)


def _collect(
    records: Iterable[tuple[int, Record]], separator: str | None, spellings: dict[str, str]
) -> Corpus:
    if separator == "":
        raise InputError("The label separator must not be empty.")
    texts, labels, splits, ids = [], [], [], []

    def spelled(cell: Any) -> Any:
        """Composed and decomposed accents spell the same label."""
        if isinstance(label := _as_text(cell), str):
            return spellings.setdefault(unicodedata.normalize("NFC", label), label)
        return list(map(spelled, label)) if isinstance(label, list) else label

    for position, record in records:
        label, name = spelled(record.get("label")), _as_text(record.get("id"))
        if separator and isinstance(label, str) and not is_blank(label):
            label = [spelled(part.strip()) for part in label.split(separator)]
        texts.append(_as_text(record["text"]))
        labels.append(label)
        splits.append(record.get("split"))
        ids.append(position if is_blank(name) else name)
    return Corpus(texts, labels, splits, ids)


def _as_text(cell: Any) -> Any:
    """A typed cell as a spreadsheet shows it. Lists are left for ``Corpus`` to judge."""
    if cell is None or isinstance(cell, str | list | dict | bytes):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    return str(cell)
