"""The reader of trees in tables: as paths, one column per level, edges, or ids and parent ids."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile

import regex

from tg_textgraph._errors import InputError, listing
from tg_textgraph._files import is_own_header, split_cell, unescape
from tg_textgraph.taxonomy.io.assembly import Entry, Seeds, from_edges, from_paths, key
from tg_textgraph.text.reading.columns import column_key
from tg_textgraph.text.reading.tables import is_total

Rows = Sequence[Sequence[str]]

_NOUN = "(category|topic|class|term|concept|node|name|label|title|tag|type|group|family)"
_ROLES = {
    "path": rf"(full_?|{_NOUN}_?)?(path|breadcrumbs?)|full_name",
    "parent_id": rf"parent_?({_NOUN}_?)?(id|code)",
    "id": rf"({_NOUN}_?|unique_?)?(id|code)",
    "parent": rf"(parent|broader)(_?{_NOUN})?|hypernym|super_?{_NOUN}|source|from",
    "child": rf"(child|narrower)(_?{_NOUN})?|children|hyponym|target|to",
    "level": rf"({_NOUN}_?)?(level|lvl|l|tier|layer|cat|{_NOUN})_?\d+"
    rf"|(sub_?)+{_NOUN}|department|section",
    "name": rf"(main_|top_)?{_NOUN}(_name)?|pref_?label",
    "description": r"descriptions?|definition|scope_?note",
    "aliases": r"alias(es)?|synonyms?|alt_?labels?|keywords",
}
_ATTRIBUTE = r"""\s++[\w:-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))?"""
# An HTML tag, such as <br>, </b> or <a href="x">. Its closing bracket is part of a name.
_TAG = rf"</?[A-Za-z][\w:-]*+(?:{_ATTRIBUTE})*(?:\s*+/)?>"
_ARROW = regex.compile(rf"{_TAG}(*SKIP)(*FAIL)|-?>+|›")
_LEAVES = ("name", "label", "title", "child")
_NO_PARENT = ("", "0", "-1", "null", "none", "nan", "root")


def find_header(rows: Rows) -> int | None:
    """Return the position of the header among the first ten rows, or ``None``.

    A header has two usual column names. In the first row, one is enough among several columns.
    """
    for position, row in enumerate(rows[:10]):
        roles = [role for role in map(_role, row) if role]
        if {"path", "child", "level", "name"} & set(roles) and (
            len(roles) > 1 or (position == 0 and sum(map(bool, row)) > 1 and "level" not in roles)
        ):
            return position
    return None


def is_lone_header(cell: str) -> bool:
    """Return whether a cell is a usual name for a column of topics, other than "family"."""
    singular = re.sub("ies$", "y", column_key(cell)).replace("classes", "class")
    roles = {_role(singular), _role(singular.removesuffix("s"))}
    return bool(roles & {"path", "level", "name"}) and singular != "family"


def read_table(
    header: Sequence[str], lines: Iterable[list[str]], comments: tuple[str, ...]
) -> Seeds:
    """Return the seeds in the rows below a header.

    In a table that this package wrote, cells are unescaped and no row is a comment.
    """
    roles = list(map(_role, header))
    names = list(map(column_key, header))
    is_own = is_own_header(header)
    rows = [
        [unescape(cell) if is_own else cell.strip() for cell in row]
        + [""] * (len(header) - len(row))
        for row in lines
        if "".join(row).strip() and list(map(column_key, row)) != names
        if is_own or not row[0].startswith(comments)
    ]
    if len(rows) > 2 and is_total(rows[-1]):
        rows.pop()
    if long := next((row for row in rows if any(row[len(header) :])), None):
        raise InputError(
            f"The row {listing(long)} has more cells than the header. "
            f"Put quotes around a name that holds the separator."
        )

    def column(*wanted: str) -> list[str]:
        found = [roles.index(role) for role in wanted if role in roles]
        return [row[found[0]] if found else "" for row in rows]

    between = "|" if is_own else next((s for s in "|;\n" if s in "".join(column("aliases"))), ",")
    about = [
        Entry((), text, list(filter(None, split_cell(aliases, between))))
        for text, aliases in zip(column("description"), column("aliases"), strict=True)
    ]
    own = column("child", "name", "level")
    if "path" in roles:
        paths = [tuple(p.split(" > ")) if is_own else split_path(p) for p in column("path")]
    elif "id" in roles and (
        "parent_id" in roles or ("parent" in roles and set(column("parent")) & set(column("id")))
    ):
        paths = list(_paths_by_id(column("id"), column("parent_id", "parent"), own))
    elif "parent" in roles:
        edges = list(zip(column("parent"), own, strict=True))
        described = {
            key(child or parent): entry
            for (parent, child), entry in zip(edges, about, strict=True)
            if any(entry)
        }
        return from_edges(edges, described, add_roots=True)
    else:
        levels = [i for i, role in enumerate(roles) if role in ("level", "name", "child")]
        levels.sort(key=lambda i: _depth(names[i]))
        cells = [[row[i] for i in levels] for row in rows]
        numbered = any(names[i][-1].isdigit() for i in levels)
        for place, i in enumerate(levels):
            if names[i] in _LEAVES or (numbered and roles[i] != "level"):
                _drop_repeats(cells, place)
        paths = list(_paths_by_level(cells))
    return from_paths(entry._replace(path=path) for entry, path in zip(about, paths, strict=True))


def split_path(text: str) -> tuple[str, ...]:
    """Return the names in a path such as ``"A > B"``. Arrows at either end are ignored."""
    names = [name.strip() for name in _ARROW.split(text)]
    filled = [position for position, name in enumerate(names) if name] or [0]
    return tuple(names[filled[0] : filled[-1] + 1])


def is_path(line: str) -> bool:
    """Return whether a line has an arrow between two names, outside any HTML tag."""
    return bool(re.search(r"\S ?(-?>+|›) ?\D", re.sub(_TAG, "_", line)))


def _role(cell: str) -> str | None:
    return next(
        (role for role, form in _ROLES.items() if re.fullmatch(form, column_key(cell))), None
    )


def _depth(name: str) -> int:
    """Return a column's sort key: its number, or its place among category, subcategory, etc."""
    if digits := re.search(r"\d{1,3}$", name):
        return int(digits[0])
    return 1000 if name in _LEAVES else -1 if name == "department" else name.count("sub")


def _drop_repeats(rows: list[list[str]], place: int) -> None:
    """Remove the names in one column that repeat their row's deepest level, if most names do."""
    others = [[cell for i, cell in enumerate(row) if cell and i != place] for row in rows]
    same = [
        r for r, rest in zip(rows, others, strict=True) if rest and key(rest[-1]) == key(r[place])
    ]
    if 2 * len(same) > len(rows):
        for row in same:
            del row[place]


def _paths_by_level(rows: Rows) -> Iterator[tuple[str, ...]]:
    """Yield each row's path. Leading blank cells repeat the row above, as merged cells do."""
    path: tuple[str, ...] = ()
    for row in rows:
        names = list(dropwhile(lambda cell: not cell, row))
        if names and len(row) - len(names) > len(path):
            raise InputError(f"The seed {names[0]!r} has no name in the column before it.")
        own = split_path(row[0]) if len(row) == 1 and names else filter(None, names)
        path = (*path[: len(row) - len(names)], *own)
        yield path


def _paths_by_id(ids: list[str], parents: list[str], names: list[str]) -> Iterator[tuple[str, ...]]:
    ids, parents = ([cell.removesuffix(".0") for cell in cells] for cells in (ids, parents))
    rows = {one: row for row, one in enumerate(ids)}
    if len(rows) < len(ids):
        raise InputError("Two rows have the same id.")
    for row in range(len(ids)):
        path = [names[row]]
        while (parent := parents[row]) in rows and parent != ids[row] and len(path) < 100:
            path.append(names[row := rows[parent]])
        if parent not in rows and parent.lower() not in _NO_PARENT:
            raise InputError(
                f"No row has the id {parent!r}, which {path[-1]!r} gives as its parent."
            )
        yield tuple(reversed(path))
