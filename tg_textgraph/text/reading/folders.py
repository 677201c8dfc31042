"""The reader of folders, which hold either the parts of a table or one file per document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from urllib.parse import unquote

from tg_textgraph._errors import InputError, listing
from tg_textgraph.text.corpus import MAX_DOCUMENT, SPLITS, fold, too_long
from tg_textgraph.text.reading.formats import ending, is_divisible, read_file
from tg_textgraph.text.reading.source import Record, Source, warn

_TABLES = {"csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx"}
_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
_SYSTEM = re.compile(
    r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx|__pycache__|@eadir|\$recycle\.bin"
    r"|_success|_(common_|spark_)?metadata|_(committed|started)_.*|_temporary|_delta_log"
    r"|dataset_(info|infos|dict)\.json",
    re.IGNORECASE,
)
_SPARK_PART = re.compile(r"part-(\w-)?\d{5}.*")


def read_folder(source: Source, format: str | None) -> Iterator[Record]:
    """Return the records of a folder, read as tables or as documents, whichever are more.

    Files of the other kind are skipped with a warning.
    """
    files = sorted(file.relative_to(source.path) for file in _walk(source.path, set()))
    tables = [f for f in files if ending(f.name) in _TABLES or _SPARK_PART.fullmatch(f.name)]
    documents = sorted(set(files) - set(tables))
    notes = [f for f in documents if re.match("readme|licen[cs]e|citation", f.name, re.IGNORECASE)]
    if len(tables) >= max(len(documents) - len(notes), 1):
        _warn_of("that are not tables", documents)
        return _read_parts(source, sorted(tables, key=_natural_order), format)
    _warn_of("that are tables, among the documents", tables)
    return _read_documents(source, documents)


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Yield the files below a folder. Links are followed, unless they lead to an ancestor."""
    above = above | {folder.resolve()}
    for path in folder.iterdir():
        if _SYSTEM.fullmatch(path.name):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above:
            yield from _walk(path, above)
        else:
            warn(f"Skipped {path}: it is no file, or a link that leads nowhere or in a circle.")


def _read_parts(source: Source, files: list[Path], format: str | None) -> Iterator[Record]:
    """Yield the records of the files that make up one table.

    A folder named ``column=value`` adds that column. A name such as ``test`` sets the split.
    """
    number, count = source.part
    for position, file in enumerate(files):
        pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
        cells = {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}
        part = replace(source, path=source.path / file, partitions=cells)
        if len(files) >= 2 * count and not is_divisible(part, format or ending(file.name)):
            if position % count != number:
                continue
            part = replace(part, part=(0, 1))
        named = (_split_of(name) for name in reversed(file.parts) if "=" not in name)
        split = next(filter(None, named), None) if source.columns.labelled else None
        try:
            for record in read_file(part, format or (None if "." in file.name else "txt")):
                yield {"split": split} | record
        except InputError as error:
            raise InputError(f"In {file}: {error}") from error
        except UnicodeError as error:
            error.add_note(f" in {file}")
            raise


def _read_documents(source: Source, files: list[Path]) -> Iterator[Record]:
    if source.columns.listed:
        raise InputError(f"A folder of documents has no column {listing(source.columns.listed)}.")
    roles = _roles(files) if source.columns.labelled else {file: {} for file in files}
    _warn_of("outside the class folders", [file for file in files if file not in roles])
    for file, folders in list(roles.items())[source.part[0] :: source.part[1]]:
        try:
            with replace(source, path=source.path / file).open() as stream:
                text = stream.read(MAX_DOCUMENT + 1)
        except UnicodeError as error:
            error.add_note(f" in {file}")
            raise
        if len(text) > MAX_DOCUMENT:
            raise too_long(file.as_posix())
        yield {"id": file.as_posix(), "text": {"": text}, **folders}


def _roles(files: list[Path], depth: int = 0) -> dict[Path, dict[str, str | None]]:
    """Return the split and the label of each file, from a path ``[SPLIT/][CLASS/]FILE``.

    The first ``depth`` folders of each path are ignored.
    """
    folders: dict[str, list[Path]] = {}
    for file in files:
        if len(file.parts) > depth + 1:
            folders.setdefault(file.parts[depth], []).append(file)
    if not folders:
        return {file: {} for file in files}
    deep = any(len(file.parts) > depth + 2 for file in files)
    splits = {name: _split_of(name) for name in folders if fold(name) not in _UNLABELLED}
    named = set(splits.values())
    if "train" in named and (None not in named or (deep and len(named) > 2)):
        return {
            file: roles | {"split": splits.get(name)}
            for name, inside in folders.items()
            if splits.get(name, "unlabelled")
            for file, roles in _classes(inside, depth + 1).items()
        }
    # An archive often unpacks into one folder, which holds the real ones.
    if deep and len(folders) == 1:
        return _roles(folders.popitem()[1], depth + 1)
    return _classes(files, depth)


def _classes(files: list[Path], depth: int) -> dict[Path, dict[str, str | None]]:
    names = {file: file.parts[depth] for file in files if len(file.parts) > depth + 1}
    labels = {file: None if fold(name) in _UNLABELLED else name for file, name in names.items()}
    return {file: {"label": labels.get(file)} for file in labels or files}


def _split_of(name: str) -> str | None:
    """Return the split that a name such as ``20news-bydate-test`` mentions, or ``None``."""
    found = {SPLITS[word] for word in re.findall("[a-z]+", fold(name)) if word in SPLITS}
    return found.pop() if len(found) == 1 else None


def _natural_order(file: PurePath) -> list[str | int]:
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"(\d+)", file.as_posix()))]


def _warn_of(kind: str, files: list[Path]) -> None:
    if files:
        warn(f"Skipped files {kind}: {listing(file.as_posix() for file in files)}.")
