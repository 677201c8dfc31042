"""Reading a seed taxonomy: CoRel's format, an outline, a table of edges, or nested JSON."""

import copy
import json
import os
import re
from collections.abc import ItemsView, Iterator, Mapping, Sequence, Set
from dataclasses import fields
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tg_textgraph._errors import InputError, listing
from tg_textgraph._files import StrPath
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy, name_key
from tg_textgraph.text.reading.source import split_rows

SeedSource = StrPath | Taxonomy | Mapping[str, Any] | Sequence[Any]
Edge = tuple[str, str]

MAX_DEPTH = 20
MAX_SEEDS = 5000
MAX_FILE_MB = 50

_COMMENTS = ("#", "//", "```")
# CoRel's line of first-layer topics, whatever stands in place of its tab.
_TOPICS = re.compile(rf'"?(?:{ROOT}\s|(?i:{ROOT})"?[,;:])\s*\S')
_EDGE_LIST = re.compile(r'"?parent"?([\t,;]) *"?child\b', re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")


class Seeds(NamedTuple):
    """As much of a tree as the seeds make, every name in them, and what is wrong with them.

    Problems are collected, not raised, so that they can be shown with those found in the corpus.
    """

    taxonomy: Taxonomy
    names: list[str]
    problems: list[str]


def read_seeds(source: SeedSource) -> Seeds:
    """``source`` is a file, the text of one (if it has a line break or tab), or Python values."""
    if isinstance(source, str) and re.search(r"[\n\t]", source):
        return _parse(source)
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"There is no seed file {source}.")
        if path.stat().st_size > MAX_FILE_MB * 10**6:
            raise InputError(f"{source} is over {MAX_FILE_MB} MB: too large for a seed file.")
        try:
            return _parse(path.read_text("utf-8-sig"))
        except UnicodeError as error:
            raise InputError(f"{source}: The seeds are not in UTF-8. Save them so.") from error
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
    if hasattr(source, "tolist") or isinstance(source, Set):  # Such as table.label.unique().
        source = source.tolist() if hasattr(source, "tolist") else sorted(source)
    if isinstance(source, Mapping) and "format_version" in source:
        source = Taxonomy.from_dict(source)
    if not isinstance(source, Taxonomy):
        return _assemble(list(_nested_edges(ROOT, source, 0)))
    names = {id(source.root): ROOT} | {id(node): node.name for node in source}
    checked = _assemble([(names[id(parent)], child.name) for parent, child in source.edges()])
    return checked._replace(taxonomy=copy.deepcopy(source))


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
    if lines and (header := _EDGE_LIST.match(lines[0])):
        return _assemble(list(_listed_edges(lines[1:], header[1])))
    is_corel = any("\t" in _BULLET.sub("", line.strip()) or _TOPICS.match(line) for line in lines)
    return _assemble(list(_corel_edges(lines) if is_corel else _outline_edges(lines)))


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


def _listed_edges(lines: list[str], separator: str) -> Iterator[Edge]:
    """The rows under the header ``parent,child``. A parent that is no child is a topic."""
    rows = split_rows(lines, delimiter=separator, skipinitialspace=True, strict=True)
    edges = [(row[0].strip(), "".join(row[1:2]).strip()) for row in rows]
    children = {ROOT, "", *(_key(child) for _, child in edges)}
    for parent, child in edges:
        if _key(parent) not in children:
            yield ROOT, parent
        if child:
            yield parent or ROOT, child


def _outline_edges(lines: list[str]) -> Iterator[Edge]:
    path = [(-1, ROOT)]
    for line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        name = _BULLET.sub("", line.strip()).removesuffix(":")
        closed = None
        while path[-1][0] >= indent:
            closed = path.pop()[0]
        if closed not in (None, indent):
            raise InputError(f"The seed {name!r} lines up with no seed above it. Fix its indent.")
        yield path[-1][1], name
        path.append((indent, name))


def _nested_edges(parent: str, children: Any, depth: int) -> Iterator[Edge]:
    if depth > 2 * MAX_DEPTH + 2:
        raise InputError(f"The seeds are nested more than {MAX_DEPTH} levels deep.")
    if isinstance(children, str):
        yield parent, children.strip()
    elif isinstance(children, Mapping) and isinstance(children.get("name"), str):
        if unknown := set(children) - {field.name for field in fields(Node)}:
            raise InputError(f'Beside "name" belongs "children", not {listing(sorted(unknown))}.')
        yield from _nested_edges(
            parent, {children["name"]: children.get("children")}.items(), depth
        )
    elif isinstance(children, Mapping | ItemsView):
        for name, below in dict(children).items():
            yield from _nested_edges(parent, name, depth)
            yield from _nested_edges(name.strip(), below, depth + 1)
    elif isinstance(children, list | tuple):
        for child in children:
            if isinstance(child, list | tuple):
                raise InputError(
                    f"Under {parent!r} is a list in a list. Write {{parent: [children]}}."
                )
            yield from _nested_edges(parent, child, depth + 1)
    elif children is not None:
        raise InputError(f"Under {parent!r} is {children!r:.60}, not a name, a list or a dict.")


def _assemble(edges: list[Edge]) -> Seeds:
    """An edge from ``""`` only mentions its child."""
    root = Node(ROOT)
    nodes = {ROOT: root}
    parents: dict[str, dict[str, None]] = {}
    for parent, child in edges:
        if not _key(child):
            raise InputError(f"A seed under {parent!r} has no name.")
        for name in filter(None, (parent, child)):
            nodes.setdefault(_key(name), Node(name))
        if parent and not parent == child == ROOT:
            parents.setdefault(_key(child), {})[_key(parent)] = None
    if not 1 < len(nodes) <= MAX_SEEDS + 1:
        raise InputError(f"There are {len(nodes) - 1} seeds. Give from 1 to {MAX_SEEDS}.")

    problems, cycles = [], find_cycles(parents)
    for cycle in cycles:
        problems.append(f"These seeds form a cycle: {' > '.join(nodes[k].name for k in cycle)}.")
    in_cycles = {key for cycle in cycles for key in cycle}
    for key, node in nodes.items():
        above = list(parents.get(key, ()))
        if len(above) > 1 and key not in in_cycles:
            problems.append(
                f"{node.name!r} has several parents: {listing(nodes[k].name for k in above)}."
            )
        elif not above and node is not root:
            problems.append(f"{node.name!r} has no parent. List it after {ROOT} or another seed.")
    for key, (parent, *_) in parents.items():
        if nodes[key] is not root:
            nodes[parent].children.append(nodes[key])
    if Taxonomy(root).level(MAX_DEPTH + 1):
        raise InputError(f"The seeds are nested more than {MAX_DEPTH} levels deep.")
    return Seeds(Taxonomy(root), [node.name for node in nodes.values()][1:], problems)


def find_cycles(parents: Mapping[str, Mapping[str, None]]) -> list[list[str]]:
    remaining, cycles = {key: dict(above) for key, above in parents.items()}, []
    while True:
        try:
            TopologicalSorter(remaining).prepare()
        except CycleError as error:
            cycles.append(cycle := error.args[1])
            del remaining[cycle[1]][cycle[0]]
        else:
            return cycles


def _key(name: str) -> str:
    """Only capitals name the root: "root" may be a topic."""
    return ROOT if name == ROOT else name_key(name)
