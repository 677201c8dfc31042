"""The reader of trees in CoRel's format, or as an outline, paths, a table or nested JSON."""

import copy
import csv
import io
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
from tg_textgraph.taxonomy.io.assembly import Entry, Seeds, check_depth, from_edges, from_paths, key
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy
from tg_textgraph.text.corpus import PATH_SEPARATOR
from tg_textgraph.text.label_forms import as_text
from tg_textgraph.text.reading.columns import Columns
from tg_textgraph.text.reading.formats import ending
from tg_textgraph.text.reading.source import DAMAGED_GZIP, Source, split_rows
from tg_textgraph.text.reading.tables import is_total, read_sheets

SeedSource = StrPath | Taxonomy | Mapping[str, Any] | Sequence[Any]

MAX_FILE_MB = 50

_COMMENTS = ("#", "//", "```", "sep=", '"sep=')
# Matches CoRel's line of first-layer topics, even if its tab was replaced.
_TOPICS = re.compile(rf'"?(?:{ROOT}\s|(?i:{ROOT})"?[,;:\t])\s*[^\s>]')
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")
# Google's and Shopify's lists of paths start each line with an id.
_ID = re.compile(r"^(\d+ - |gid://\S+\s+: )")
_HEADERS = "Name the columns in a first row, such as parent,child or level 1,level 2."
# The formats that are refused, each with its file endings and a pattern for its start.
_REFUSED = {
    "SKOS, RDF or XML": (
        ".ttl .n3 .nt .rdf .owl .xml .jsonld .opml .html",
        r'@prefix |PREFIX \w*:|<[?!]\w|<\w+:\S+>|<\w+[^<>\n]*>.*</|[{\s]*"@context"',
    ),
    "YAML": (".yaml .yml", r"%YAML|(- )?(name|label|title|id): |[^\W\d][\w ]*: \["),
}


def read_tree(source: SeedSource, *, edges: bool = False) -> Taxonomy:
    """Return the tree in a file, in the text of one, or in Python dicts and lists.

    Args:
        source: Seeds in any form. A file may be gzipped.
        edges: Whether each line is a parent, a tab and a child, with no header. Every edge is
            kept, and a name with several parents stands under each.

    Example:
        >>> read_tree("food\\tfish\\nfish\\ttuna", edges=True).paths()[-1][0]
        ('food', 'fish', 'tuna')
    """
    tree, _, problems = read_seeds(source, edges)
    if problems:
        raise InputError(" ".join(problems))
    return tree


def read_seeds(source: SeedSource, edges: bool = False) -> Seeds:
    if isinstance(source, str) and re.search(r"[\n\t]", source):
        return _edges(source) if edges else _parse(source)
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"There is no seed file {source}.")
        try:
            return _edges(_text(path)) if edges else _parse(_text(path), ending(path.name))
        except UnicodeError as error:
            raise InputError(f"{source}: The seeds are not in UTF-8. Save them so.") from error
        except (InputError, *DAMAGED_GZIP) as error:
            raise InputError(f"{source}: {error}") from error
    if edges:
        raise InputError("edges=True needs a file, or the text of one.")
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


def _text(path: Path) -> str:
    """Return a file's text, or for a workbook its first sheet with a header, as CSV."""
    limit = MAX_FILE_MB * 10**6
    if path.stat().st_size <= limit and ending(path.name) == "xlsx":
        sheets = list(read_sheets(path, None).values())
        best = max(sheets, key=lambda rows: tables.find_header(rows) is not None)
        csv.writer(written := io.StringIO()).writerows(map(as_text, row) for row in best)
        return written.getvalue()
    with Source(path, Columns()).open(newline="") as file:
        if path.stat().st_size > limit or len(text := file.read(limit + 1)) > limit:
            raise InputError(f"It is over {MAX_FILE_MB} MB: too large for a seed file.")
    return text


def _parse(text: str, kind: str = "") -> Seeds:
    """Return the seeds in a text of any format. ``kind`` is the ending of its file, if any."""
    for name, (endings, sign) in _REFUSED.items():
        if f".{kind}" in endings.split() or re.match(
            rf"(?>(#.*|---|[\w ]+:)?[ \r]*\n)*\s*({sign})", text[:2000]
        ):
            raise InputError(f"{name} is not read. Give the tree as JSON, a table or an outline.")
    raw = io.StringIO(text, newline="").readlines()
    every = [line.rstrip() for line in raw]
    pairs = pairwise(filter(None, every))
    if sum(line.startswith("#") and bool(_BULLET.match(after)) for line, after in pairs) > 1:
        raise InputError("Lines that start with # are comments. Make each heading a bullet.")
    lines = [line for line in every if line.strip(",;") and not line.lstrip().startswith(_COMMENTS)]
    if lines and lines[0].lstrip().startswith(("{", "[")):
        try:
            return read_seeds(json.loads("\n".join(lines), object_pairs_hook=_unique_keys))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"The seeds start like JSON, but are not: {error}.") from error
    for separator in "\t,;|":
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        header = tables.find_header(list(split_rows(lines[:10], **dialect)))
        if header is not None and not any(map(_TOPICS.match, lines[: header + 1])):
            rows = split_rows(raw[every.index(lines[header]) :], **dialect, strict=True)
            return tables.read_table(next(rows), rows, _COMMENTS)
    if any(map(_TOPICS.match, lines)):
        return from_edges(_corel_edges(lines))
    indented = any(line[0].isspace() for line in lines)
    paths = not indented and any(map(tables.is_path, lines))
    # The header of one column is the first line, or follows a title and an empty line.
    starts = [*lines[:1], *(line for above, line in pairwise(every[:4]) if not _unquoted(above))]
    if lone := next((line for line in starts if tables.is_lone_header(_unquoted(line))), None):
        if paths or kind in ("csv", "tsv", "xlsx"):
            lines = lines[lines.index(lone) + 1 :]
            _check_no_total(lines)
        elif not indented:
            raise InputError(f"If {lone!r} is a header, remove it. If a topic, move it down.")
    if paths:
        bare = (_ID.sub("", _unquoted(_BULLET.sub("", line))) for line in lines)
        return from_paths(Entry(tables.split_path(line)) for line in bare if line)
    if any("\t" in _BULLET.sub("", line.strip()) for line in lines):
        return _edges("\n".join(lines), sure=False)
    for separator in ",;|":
        # Names may contain commas. But if nearly all lines do, and they share their first cells or
        # have no space after the commas, they are the rows of a table.
        cells = [row for row in split_rows(lines, delimiter=separator) if any(row[1:])]
        alike = len({row[0] for row in cells}) < len(cells) or separator + " " not in text
        if alike and len(cells) >= max(len(lines) - (len(lines) > 3), 2):
            raise InputError(f"The seeds look like a table without a usual header. {_HEADERS}")
    return from_paths(_outline(lines))


def _check_no_total(lines: list[str]) -> None:
    """Raise an error if a table of one column ends in "Total", which may or may not be a topic."""
    if len(lines) > 1 and is_total([*re.split("[,;]", last := _unquoted(lines[-1])), ""]):
        raise InputError(f"If {last!r} is a row of totals, remove it. If a topic, move it up.")


def _unquoted(line: str) -> str:
    """Return a line without the quotes and trailing separators that a spreadsheet adds."""
    line = line.strip().rstrip(",;")
    if line.startswith('"') and line.count('"') == 1:
        raise InputError(f"The quotes of {line!r:.60} do not pair up. Keep a name on one line.")
    return line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line


def _edges(text: str, sure: bool = True) -> Seeds:
    """Return the seeds in lines of a parent, a tab and a child.

    ``sure`` says that the user named this format. Otherwise, a single top node is taken as the
    root.
    """
    lines = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    rows = [[_unquoted(cell) for cell in line.rstrip().split("\t")] for line in lines]
    if odd := [row for row in rows if len(row) != 2]:
        remedy = "" if sure else f" CoRel's format needs a line for {ROOT}. {_HEADERS}"
        raise InputError(f"The line {listing(odd[0])} is not a parent, a tab and a child.{remedy}")
    if sure and rows and {*map(key, rows[0])} == {"parent", "child"}:
        return _parse(text)
    parents, children = ({key(row[end]) for row in rows} for end in (0, 1))
    if not sure and len(parents) >= len(children):
        raise InputError(f"It is unclear which column holds the parents. {_HEADERS}")
    top = parents - children
    root = top.pop() if not sure and len(top) == 1 and len(parents) > 1 else None
    return from_edges([(ROOT if key(a) == root else a, b) for a, b in rows], add_roots=True)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise InputError(f"A JSON object repeats one of the keys {listing(keys)}.")
    return dict(pairs)


def _corel_edges(lines: list[str]) -> Iterator[tuple[str, str]]:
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
        description = children.get("description") or ""
        aliases = children.get("aliases") or []
        if not (isinstance(description, str) and is_list_of(aliases, str)):
            raise InputError(
                f"The description of {children['name']!r} must be text, and its aliases a list."
            )
        below = (*path, *_names(children["name"]))
        yield Entry(below, description=description, aliases=aliases)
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
