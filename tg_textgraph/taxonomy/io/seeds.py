"""Reading a tree: CoRel's format, an outline, paths, a table, or nested JSON."""

import copy
import json
import os
import re
from collections import Counter
from collections.abc import ItemsView, Iterator, Mapping, Sequence, Set
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, is_list_of, listing
from tg_textgraph._files import StrPath
from tg_textgraph.taxonomy.io import tables
from tg_textgraph.taxonomy.io.assembly import (
    Edge,
    Entry,
    Seeds,
    check_depth,
    from_edges,
    from_paths,
    key,
    with_roots,
)
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy
from tg_textgraph.text.corpus import PATH_SEPARATOR
from tg_textgraph.text.reading.columns import Columns
from tg_textgraph.text.reading.source import DAMAGED_GZIP, Source, split_rows
from tg_textgraph.text.reading.tables import read_sheets

SeedSource = StrPath | Taxonomy | Mapping[str, Any] | Sequence[Any]

MAX_FILE_MB = 50

_COMMENTS = ("#", "//", "```")
# CoRel's line of first-layer topics, whatever stands in place of its tab.
_TOPICS = re.compile(rf'"?(?:{ROOT}\s|(?i:{ROOT})"?[,;:\t])\s*[^\s>]')
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
# Google's and Shopify's lists of paths start each line with an id.
_HEADERS = "Name the columns in a first row, such as parent,child or level 1,level 2."
_ID = re.compile(r"^(\d+ - |gid://\S+\s+: )")


def read_seeds(source: SeedSource) -> Seeds:
    """``source`` is a file, the text of one (if it has a line break or tab), or Python values."""
    if isinstance(source, str) and re.search(r"[\n\t]", source):
        return _parse(source)
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"There is no seed file {source}.")
        try:
            return _read_file(path)
        except UnicodeError as error:
            raise InputError(f"{source}: The seeds are not in UTF-8. Save them so.") from error
        except (InputError, *DAMAGED_GZIP) as error:
            raise InputError(f"{source}: {error}") from error
    if hasattr(source, "tolist") or isinstance(source, Set):  # Such as table.label.unique().
        source = source.tolist() if hasattr(source, "tolist") else sorted(source)
    if isinstance(source, Mapping) and "format_version" in source:
        source = Taxonomy.from_dict(source)
    if not isinstance(source, Taxonomy):
        return from_paths(_nested(source, (), 0))
    paths = [path for path, _ in source.paths()]
    seeds = from_paths(Entry((ROOT, *path)) for path in paths)
    twice = [
        path for path, count in Counter(tuple(map(key, p)) for p in paths).items() if count > 1
    ]
    problems = [f"{PATH_SEPARATOR.join(path)!r} is in the tree twice." for path in twice]
    return Seeds(copy.deepcopy(source), seeds.names, problems)


def _read_file(path: Path) -> Seeds:
    too_large = InputError(f"It is over {MAX_FILE_MB} MB: too large for a seed file.")
    if path.stat().st_size > MAX_FILE_MB * 10**6:
        raise too_large
    if path.suffix.lower() == ".xlsx":
        for sheet in read_sheets(path, None).values():
            if seeds := _table([[str(cell).strip() for cell in row] for row in sheet]):
                return seeds
        raise InputError(f"No sheet has a header. {_HEADERS}")
    with Source(path, Columns()).open() as file:
        text = file.read(MAX_FILE_MB * 10**6 + 1)
    if len(text) > MAX_FILE_MB * 10**6:
        raise too_large
    return _parse(text)


def read_tree(source: SeedSource) -> Taxonomy:
    """As :func:`read_seeds`, for a caller that has no further problems to report."""
    tree, _, problems = read_seeds(source)
    if problems:
        raise InputError(" ".join(problems))
    return tree


def _parse(text: str) -> Seeds:
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text)]
    pairs = pairwise(filter(None, lines))
    if sum(line.startswith("#") and bool(_BULLET.match(after)) for line, after in pairs) > 1:
        raise InputError("Lines that start with # are comments. Make each heading a bullet.")
    lines = [line for line in lines if line and not line.lstrip().startswith(_COMMENTS)]
    if lines and lines[0].lstrip().startswith(("{", "[")):
        try:
            return read_seeds(json.loads("\n".join(lines), object_pairs_hook=_unique_keys))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"The seeds start like JSON, but are not: {error}.") from error
    lines = [line for line in lines if not re.match(r'"?sep=', line)]
    for separator in "\t,;|":
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        start = [[cell.strip() for cell in row] for row in split_rows(lines[:10], **dialect)]
        header = tables.find_header(start)
        if (
            header is not None
            and (len(start[header]) > 1 or separator == "|")
            and not any(map(_TOPICS.match, lines[: header + 1]))
        ):
            rows = split_rows([f"{line}\n" for line in lines], **dialect, strict=True)
            return _table([[cell.strip() for cell in row] for row in rows]) or from_paths([])
    if any(map(_TOPICS.match, lines)):
        return from_edges(_corel_edges(lines))
    if any(re.search(r"\S ?(-?>+|›) ?\D", line) for line in lines) and not any(
        line[0].isspace() for line in lines
    ):
        bare = (_ID.sub("", _unquoted(_BULLET.sub("", line))) for line in lines)
        return from_paths(Entry(tables.split_path(line)) for line in bare if line)
    if any("\t" in _BULLET.sub("", line.strip()) for line in lines):
        return _bare_edges(lines)
    _check_no_table(lines)
    return from_paths(_outline(lines))


def _table(rows: list[list[str]]) -> Seeds | None:
    header = tables.find_header(rows)
    return None if header is None else tables.read_table(rows[header], rows[header + 1 :])


def _unquoted(line: str) -> str:
    """A line as a spreadsheet saves a lone cell."""
    line = line.strip().rstrip(",;")
    quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if quoted else line


def _check_no_table(lines: list[str]) -> None:
    """Names may hold commas, but lines that all do, and that share their starts, are rows."""
    for separator in ",;|":
        rows = [line.strip().split(separator) for line in lines]
        rows = rows[1:] if len(rows) > 3 else rows  # The first may be a title.
        if len(rows) > 1 and all(len(row) > 1 for row in rows):
            columns = [[row[i] for row in rows if row[i]] for i in (0, 1)]
            if any(len(set(cells)) < len(cells) for cells in columns) or not any(
                row[1].startswith(" ") for row in rows
            ):
                raise InputError(
                    f"The seeds look like a table with an unusual header, or none. {_HEADERS}"
                )


def _bare_edges(lines: list[str]) -> Seeds:
    """A parent, a tab and a child on each line. A lone top node stands for the root."""
    rows = [[_unquoted(cell) for cell in line.split("\t")] for line in lines]
    edges = [(row[0], row[1]) for row in rows if len(row) == 2]
    parents, children = ({key(edge[end]) for edge in edges} for end in (0, 1))
    if len(edges) < len(rows) or len(parents) >= len(children):
        raise InputError(
            f"The seeds hold tabs, but have no line for {ROOT} as CoRel's do, and are not plainly "
            f"a parent and a child on each line. {_HEADERS}"
        )
    top = parents - children if len(parents - children) == 1 and len(parents) > 1 else set()
    return from_edges(with_roots([(ROOT if key(a) in top else a, b) for a, b in edges]))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise InputError(f"A JSON object repeats one of the keys {listing(keys)}.")
    return dict(pairs)


def _corel_edges(lines: list[str]) -> Iterator[Edge]:
    # A spreadsheet or an editor may have replaced the tab, or added quotes.
    cut = (re.split(r"[\t,;]|:\s", line.replace('"', "")) for line in lines)
    rows = [row for cells in cut if (row := [cell.strip() for cell in cells if cell.strip()])]
    # In a file that has separators between children and no underscores, names may hold spaces.
    spaced = any(len(row) > 2 for row in rows) and not any("_" in line for line in lines)
    for row in rows:
        if not spaced and len(row) <= 2:
            row = [*row[:-1], *row[-1].split()]
        row[1:] = [name for cell in row[1:] for name in (cell.split() if "_" in cell else [cell])]
        parent = ROOT if row[0].upper() == ROOT and ROOT not in (r[0] for r in rows) else row[0]
        if len(row) == 1 and parent != ROOT:
            yield "", parent
        yield from ((parent, name) for name in row[1:])


def _outline(lines: list[str]) -> Iterator[Entry]:
    path: list[tuple[int, str]] = []
    for line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if not (name := _unquoted(_BULLET.sub("", line.strip()).removesuffix(":"))):
            continue
        closed = None
        while path and path[-1][0] >= indent:
            closed = path.pop()[0]
        if closed not in (None, indent):
            raise InputError(f"The seed {name!r} lines up with no seed above it. Fix its indent.")
        path.append((indent, name))
        yield Entry(tuple(name for _, name in path))


def _nested(children: Any, path: tuple[str, ...], depth: int) -> Iterator[Entry]:
    check_depth(depth // 2 - 1)
    parent = path[-1] if path else ROOT
    if isinstance(children, str):
        yield Entry((*path, *_names(children)))
    elif isinstance(children, Mapping) and isinstance(children.get("name"), str):
        if unknown := set(children) - {field.name for field in fields(Node)}:
            raise InputError(f'Beside "name" belongs "children", not {listing(sorted(unknown))}.')
        about = children.get("description") or "", children.get("aliases") or []
        if not (isinstance(about[0], str) and is_list_of(about[1], str)):
            raise InputError(
                f"The description of {children['name']!r} must be text, and its aliases a list."
            )
        yield Entry(below := (*path, *_names(children["name"])), *about)
        yield from _nested(children.get("children"), below, depth + 1)
    elif isinstance(children, Mapping | ItemsView):
        for name, below in dict(children).items():
            yield from _nested(name, path, depth)
            yield from _nested(below, (*path, *_names(str(name))), depth + 1)
    elif isinstance(children, list | tuple):
        for child in children:
            if isinstance(child, list | tuple):
                raise InputError(
                    f"Under {parent!r} is a list in a list. Write {{parent: [children]}}, or a "
                    "path as 'parent > child'."
                )
            yield from _nested(child, path, depth + 1)
    elif children is not None:
        raise InputError(f"Under {parent!r} is {children!r:.60}, not a name, a list or a dict.")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(PATH_SEPARATOR)]
