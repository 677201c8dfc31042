"""A tree in a table: of paths, of one column a level, of edges, or of ids and parents' ids."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from tg_textgraph._errors import InputError, listing
from tg_textgraph.taxonomy.io.assembly import Entry, Seeds, from_edges, from_paths, key, with_roots
from tg_textgraph.text.reading.columns import column_key

Rows = Sequence[Sequence[str]]

_NOUN = "(category|topic|class|term|concept|node|name|label|title|tag|type|group|family)"
_ROLES = {
    "path": rf"(full_?|{_NOUN}_?)?(path|breadcrumbs?)|full_name",
    "parent_id": rf"parent_?({_NOUN}_?)?(id|code)",
    "id": rf"({_NOUN}_?)?(id|code)",
    "parent": rf"(parent|broader)(_?{_NOUN})?|hypernym|super_?{_NOUN}|source|from",
    "child": rf"(child|narrower)(_?{_NOUN})?|children|hyponym|target|to",
    "level": rf"({_NOUN}_?)?(level|lvl|l|tier|layer|cat|{_NOUN})_?\d+"
    rf"|(sub_?)+{_NOUN}|department|section",
    "name": rf"(main_|top_)?{_NOUN}(_name)?|pref_?label",
    "description": r"descriptions?|definition|scope_?note",
    "aliases": r"alias(es)?|synonyms?|alt_?labels?|keywords",
}
_HEADER_SEARCH_ROWS = 10


def find_header(rows: Rows) -> int | None:
    """The first row that names two columns, or one beside others, or is a lone ``path``."""
    for position, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        roles = [role for role in map(_role, row) if role]
        naming = {"path", "child", "level", "name"} & set(roles)
        if naming and (
            len(roles) > 1
            or roles == ["path"]
            or (position == 0 and len(row) > 1 and "level" not in roles)
        ):
            return position
    return None


def read_table(header: Sequence[str], rows: Rows) -> Seeds:
    roles = list(map(_role, header))
    names = list(map(column_key, header))
    rows = [
        [*row, *[""] * (len(header) - len(row))]
        for row in rows
        if any(row) and list(map(column_key, row)) != names
    ]
    if long := next((row for row in rows if any(row[len(header) :])), None):
        raise InputError(
            f"The row {listing(long)} has more cells than the header. "
            f"Put quotes around a name that holds the separator."
        )

    def column(*wanted: str) -> list[str]:
        found = [roles.index(role) for role in wanted if role in roles]
        return [_unguarded(row[found[0]]) if found else "" for row in rows]

    aliases = (
        [a for a in map(str.strip, re.split(r"[|;,\n]", cell)) if a] for cell in column("aliases")
    )
    about = [
        Entry((), text, others) for text, others in zip(column("description"), aliases, strict=True)
    ]
    own = column("child", "name", "level")
    if "path" in roles:
        paths = [split_path(cell) for cell in column("path")]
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
        return from_edges(with_roots(edges), described)
    else:
        levels = [i for i, role in enumerate(roles) if role in ("level", "name", "child")]
        paths = list(
            _paths_by_level(
                [[row[i] for i in sorted(levels, key=lambda i: _depth(names[i]))] for row in rows]
            )
        )
    return from_paths(entry._replace(path=path) for entry, path in zip(about, paths, strict=True))


def split_path(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split(r"-?>+|›", text.strip(" >")))


def _role(cell: str) -> str | None:
    return next(
        (role for role, form in _ROLES.items() if re.fullmatch(form, column_key(cell))), None
    )


def _depth(name: str) -> int:
    """A column's number or, if it has none, its place among category, subcategory and so on."""
    if digits := re.search(r"\d{1,3}$", name):
        return int(digits[0])
    leaf = name in ("name", "label", "title", "child")
    return 1000 if leaf else -1 if name == "department" else name.count("sub")


def _unguarded(cell: str) -> str:
    """Our own CSV files put an apostrophe before what looks like a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell)


def _paths_by_level(rows: Rows) -> Iterator[tuple[str, ...]]:
    """A blank cell to the left of a name repeats the row above, as merged cells are saved."""
    path: tuple[str, ...] = ()
    for row in rows:
        names = list(dropwhile(lambda cell: not cell, row))
        if names and len(row) - len(names) > len(path):
            raise InputError(f"The seed {names[0]!r} has no name in the column before it.")
        own = (
            name
            for cell in names
            if cell
            for name in (split_path(cell) if len(row) == 1 else [cell])
        )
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
        if parent not in rows and parent.lower() not in (
            "",
            "0",
            "-1",
            "null",
            "none",
            "nan",
            "root",
        ):
            raise InputError(
                f"No row has the id {parent!r}, which {path[-1]!r} gives as its parent."
            )
        yield tuple(reversed(path))
