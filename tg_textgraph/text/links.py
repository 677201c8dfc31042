"""The ids that documents link to, and the names, such as authors or tags, that they have."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.link_cells import (
    ID_SEPARATORS,
    Cell,
    id_key,
    name_key,
    split_known,
    split_names,
)

Columns = Mapping[str, Sequence[Cell]]


@dataclass(frozen=True)
class Links:
    """The links columns and node columns of some documents. It is false if there are none.

    Attributes:
        ids: What a cell calls each document, or ``""`` if no cell can name it.
        keys: What each document is known by in any corpus. That is its id or, if it was only
            numbered, its number and a hash of its text. So row 0 of a new file is not taken for
            row 0 of the training file.
        links: By column, the ids that each document links to.
        nodes: By column, each document's names.
    """

    ids: Sequence[str] = ()
    keys: Sequence[str] = ()
    links: Columns = field(default_factory=dict)
    nodes: Columns = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.links or self.nodes)

    def select(self, rows: Iterable[int]) -> "Links":
        """Return the links of the documents at these positions."""
        if not self.keys:
            return self
        rows = list(rows)
        return Links(
            ids=[self.ids[row] for row in rows],
            keys=[self.keys[row] for row in rows],
            links=select_cells(self.links, rows),
            nodes=select_cells(self.nodes, rows),
        )

    def followed_by(self, other: "Links") -> "Links":
        """Return the rows of both. A column that one of them lacks is empty there."""

        def joined(first: Columns, second: Columns) -> Columns:
            return {
                name: [
                    *first.get(name, [()] * len(self.keys)),
                    *second.get(name, [()] * len(other.keys)),
                ]
                for name in {**first, **second}
            }

        # The numbers of the later documents would repeat those of the first.
        later = [
            name if name == key else "" for name, key in zip(other.ids, other.keys, strict=True)
        ]
        return Links(
            ids=[*self.ids, *later],
            keys=[*self.keys, *other.keys],
            links=joined(self.links, other.links),
            nodes=joined(self.nodes, other.nodes),
        )

    def resolved(self) -> "Links":
        """Return a copy in which each cell is a tuple, and a link is the key of its target."""
        keys = dict(zip(self.ids, self.keys, strict=True))
        keys.pop("", None)

        def targets(cell: Cell, own_id: str) -> tuple[str, ...]:
            items = split_known(cell, lambda item: id_key(item) in keys, ID_SEPARATORS, own_id)
            return tuple(dict.fromkeys(keys.get(name, name) for name in map(id_key, items)))

        links = {name: list(map(targets, cells, self.ids)) for name, cells in self.links.items()}
        nodes = {name: split_names(cells) for name, cells in self.nodes.items()}
        return replace(self, links=links, nodes=nodes)

    def checked(self) -> tuple["Links", dict[str, Any]]:
        """Return the :meth:`resolved` links of a whole corpus, and each column's counts.

        Links to unknown ids get a warning. A column that gives no edge at all is an error.
        """
        if not self:
            return self, {}
        whole = self.resolved()
        counts = {
            "links_columns": {name: _count_links(whole, name) for name in whole.links},
            "node_columns": {name: _count_names(whole, name) for name in whole.nodes},
        }
        return whole, counts


def select_cells(columns: Columns, rows: Sequence[int]) -> dict[str, list[Cell]]:
    """Return the columns with the cells of these rows alone."""
    return {name: [cells[row] for row in rows] for name, cells in columns.items()}


def _count_links(whole: Links, column: str) -> dict[str, int]:
    known = set(whole.keys)
    rows = zip(whole.keys, whole.links[column], strict=True)
    targets = [target for key, cell in rows for target in cell if target != key]
    unknown = [target for target in targets if target not in known]
    if not targets:
        raise InputError(f"The links column {column!r} names no other document. Leave it out.")
    if len(unknown) == len(targets):
        raise InputError(
            f"No id in the links column {column!r} is a document's. It holds "
            f"{_some(unknown)}, and the documents are {_some(whole.ids)}. Name the column of "
            f"their ids with {option('id_column')}, or give Corpus its ids."
        )
    sizes = Counter(filter(None, whole.ids))
    if repeated := [target for target in targets if sizes[target] > 1]:
        raise InputError(
            f"The links column {column!r} names ids that several documents have: "
            f"{_some(repeated)}. Give each document an id of its own."
        )
    if unknown:
        warnings.warn(
            f"Skipped {len(unknown):,} of the {len(targets):,} links in {column!r}, because no "
            f"document has their id: {_some(unknown)}.",
            stacklevel=2,
        )
    return {"links": len(targets) - len(unknown), "unknown": len(unknown)}


def _count_names(whole: Links, column: str) -> dict[str, int]:
    sizes = Counter(key for cell in whole.nodes[column] for key in set(map(name_key, cell)))
    if not sizes:
        raise InputError(f"The node column {column!r} is empty. Leave it out.")
    return {"nodes": len(sizes), "edges": sizes.total()}


def _some(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names), 3)
