"""The links among a graph's documents and their named nodes, as sparse matrices."""

import hashlib
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError, check_stored, is_list_of, listing
from tg_textgraph.text.corpus import Corpus
from tg_textgraph.text.hashed_words import hash_word, is_hash
from tg_textgraph.text.link_cells import (
    ID_SEPARATORS,
    NAME_SEPARATORS,
    Cell,
    id_key,
    name_key,
    split_known,
)
from tg_textgraph.text.links import Columns, Links
from tg_textgraph.text.reading.columns import column_key

Matrices = dict[str, sparse.csr_array]


class Joins(NamedTuple):
    """The edges of new documents, by column. Each matrix has a row for each, and ones for edges.

    Attributes:
        outgoing: ``[new, documents]``, the graph's documents that a new one links to.
        incoming: ``[new, documents]``, the graph's documents that link to a new one.
        nodes: ``[new, names]``, without the names that only the document itself gave the graph.
        same: The graph's row of a new document that is in the graph already, or else -1.
        unknown: The number of links to ids that neither the graph nor the new documents have.
    """

    outgoing: Matrices
    incoming: Matrices
    nodes: Matrices
    same: np.ndarray
    unknown: int


@dataclass(frozen=True, kw_only=True)
class LinkGraph:
    """The links and names of a graph's documents, which new documents can join by id.

    Ids are held as salted hashes. A link to a document outside the graph is kept too, so that it
    counts when that document arrives.

    Attributes:
        ids: The hash of each document's id, as :class:`Links` has it.
        keys: The hash of each document's key.
        sources: By links column, the row of the document that each link starts from.
        targets: By links column, the hash of the key that each link leads to.
        nodes: By node column, a matrix ``[documents, names]`` of ones.
        names: By node column, the names in the order in which they first appear.
    """

    salt: str
    ids: np.ndarray
    keys: np.ndarray
    sources: dict[str, np.ndarray]
    targets: dict[str, np.ndarray]
    nodes: Matrices
    names: dict[str, list[str]]

    @classmethod
    def fit(cls, documents: Links) -> Self:
        """Return the graph of these documents, whose rows keep their order."""
        documents = documents.resolved()
        salt = hashlib.sha256(ascii(list(documents.keys)).encode()).hexdigest()[:32]
        nodes = {}
        names = {}
        for column, cells in documents.nodes.items():
            spellings: dict[str, str] = {}
            for name in _items(cells):
                spellings.setdefault(name_key(name), name)
            numbers = {key: number for number, key in enumerate(spellings)}
            columns = [numbers[name_key(name)] for name in _items(cells)]
            nodes[column] = _ones(_owners(cells), columns, (len(cells), len(numbers)))
            names[column] = list(spellings.values())
        return cls(
            salt=salt,
            ids=_hashes(documents.ids, salt),
            keys=_hashes(documents.keys, salt),
            sources={name: _owners(cells) for name, cells in documents.links.items()},
            targets={name: _hashes(_items(cells), salt) for name, cells in documents.links.items()},
            nodes=nodes,
            names=names,
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def links(self) -> Matrices:
        """By links column, ``[documents, documents]``: one where the row links to the column."""
        found = {}
        for column, sources in self.sources.items():
            targets = self._find(self.targets[column])
            kept = (targets >= 0) & (targets != sources)
            found[column] = _ones(sources[kept], targets[kept], (len(self), len(self)))
        return found

    def join(self, new: Links) -> Joins:
        """Return the edges between new documents and the graph. A missing column gives none.

        New documents are not joined to each other, so no prediction depends on its batch. One
        that has the key of a document in the graph is never joined to that document.
        """
        keys = _hashes(new.keys, self.salt)
        same = self._find(keys)
        empty = [()] * len(keys)
        others = {*new.ids, *new.keys}
        outgoing = {}
        unknown = 0
        for column in self.sources:
            cells = list(map(self._split_ids, new.links.get(column, empty), new.ids))
            names = [id_key(item) for item in _items(cells)]
            owners = _owners(cells)
            targets = self._find(_hashes(names, self.salt))
            kept = (targets >= 0) & (targets != same[owners])
            outgoing[column] = _ones(owners[kept], targets[kept], (len(keys), len(self)))
            unknown += sum(names[link] not in others for link in np.flatnonzero(targets < 0))
        return Joins(
            outgoing=outgoing,
            incoming={column: self._linking_to(column, keys, same) for column in self.sources},
            nodes={
                name: self._named(name, new.nodes.get(name, empty), same) for name in self.nodes
            },
            same=same,
            unknown=unknown,
        )

    def state_dict(self, private: bool = True) -> dict[str, Any]:
        """Return arrays and plain values. If ``private``, a name of one document is hashed."""
        arrays = {"ids": self.ids, "keys": self.keys}
        for number, column in enumerate(self.sources):
            arrays[f"sources_{number}"] = self.sources[column]
            arrays[f"targets_{number}"] = self.targets[column]
        for number, matrix in enumerate(self.nodes.values()):
            arrays[f"members_{number}"] = np.stack(matrix.tocoo().coords)
        names = [self._private_names(c) if private else self.names[c] for c in self.nodes]
        columns = {"links_columns": list(self.sources), "node_columns": list(self.nodes)}
        return {"salt": self.salt, "names": names, **columns, **arrays}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return the graph whose :meth:`state_dict` is given."""
        lists = [state["links_columns"], state["node_columns"], *state["names"]]
        check_stored(
            links=isinstance(state["salt"], str) and all(is_list_of(each, str) for each in lists)
        )
        keys = np.asarray(state["keys"])
        names = dict(zip(state["node_columns"], state["names"], strict=True))
        nodes = {}
        for number, column in enumerate(names):
            rows, columns = np.asarray(state[f"members_{number}"])
            nodes[column] = _ones(rows, columns, (len(keys), len(names[column])))
        numbered = list(enumerate(state["links_columns"]))
        return cls(
            salt=state["salt"],
            ids=np.asarray(state["ids"]),
            keys=keys,
            sources={column: np.asarray(state[f"sources_{n}"]) for n, column in numbered},
            targets={column: np.asarray(state[f"targets_{n}"]) for n, column in numbered},
            nodes=nodes,
            names=names,
        )

    @cached_property
    def _rows(self) -> dict[int, int]:
        """The first row that has each hash of an id or a key."""
        rows: dict[int, int] = {}
        for hashes in (self.keys, self.ids):
            for row, number in enumerate(hashes.tolist()):
                rows.setdefault(number, row)
        return rows

    @cached_property
    def _backlinks(self) -> dict[str, tuple[np.ndarray, sparse.csr_array]]:
        """By links column, the sorted targets, and ``[targets, documents]`` of who links there."""
        found = {}
        for column, sources in self.sources.items():
            targets, rows = np.unique(self.targets[column], return_inverse=True)
            found[column] = targets, _ones(rows, sources, (len(targets), len(self)))
        return found

    @cached_property
    def _name_numbers(self) -> dict[str, dict[str, int]]:
        """By node column, the number of each name's hash."""
        return {
            column: {self._hash_name(name): number for number, name in enumerate(names)}
            for column, names in self.names.items()
        }

    def _find(self, hashes: np.ndarray) -> np.ndarray:
        return np.array([self._rows.get(number, -1) for number in hashes.tolist()], np.int64)

    def _split_ids(self, cell: Cell, own_id: str) -> tuple[str, ...]:
        def is_known(item: str) -> bool:
            return _hash(id_key(item), self.salt) in self._rows

        return split_known(cell, is_known, ID_SEPARATORS, own_id)

    def _linking_to(self, column: str, keys: np.ndarray, same: np.ndarray) -> sparse.csr_array:
        targets, backlinks = self._backlinks[column]
        rows = np.flatnonzero(np.isin(keys, targets))
        found = backlinks[np.searchsorted(targets, keys[rows])].tocoo()
        owners = rows[found.row]
        kept = found.col != same[owners]
        return _ones(owners[kept], found.col[kept], (len(keys), len(self)))

    def _named(self, column: str, cells: Sequence[Cell], same: np.ndarray) -> sparse.csr_array:
        numbers = self._name_numbers[column]
        members = self.nodes[column]

        def is_known(name: str) -> bool:
            return self._hash_name(name) in numbers

        lists = [split_known(cell, is_known, NAME_SEPARATORS) for cell in cells]
        owners = _owners(lists)
        found = np.array([numbers.get(self._hash_name(n), -1) for n in _items(lists)], np.int64)
        owners = owners[found >= 0]
        found = found[found >= 0]
        # For a name of one document, the sum of its documents' rows is that document's row.
        only_row = np.where(members.sum(axis=0) == 1, np.arange(len(self)) @ members, -2)
        kept = only_row[found] != same[owners]
        return _ones(owners[kept], found[kept], (len(cells), members.shape[1]))

    def _hash_name(self, name: str) -> str:
        return name if is_hash(name) else hash_word(name_key(name), self.salt)

    def _private_names(self, column: str) -> list[str]:
        named = zip(self.names[column], self.nodes[column].sum(axis=0), strict=True)
        return [name if documents > 1 else self._hash_name(name) for name, documents in named]


def own_links(corpus: Corpus) -> Links:
    """Return the checked links and names of a corpus that is a whole graph."""
    return corpus.as_links().checked()[0] if corpus.links or corpus.nodes else Links()


def links_for(graph: LinkGraph | None, corpus: Corpus) -> Links | None:
    """Return the corpus's links under the graph's names for them, or ``None`` without a graph.

    A column that the graph was not built with is refused.
    """
    links = _renamed(corpus.links, graph.sources if graph else (), "links")
    nodes = _renamed(corpus.nodes, graph.nodes if graph else (), "node")
    if graph is None:
        return None
    own = corpus.as_links()
    return Links(own.ids, own.keys, links, nodes)


def warn_of_unknown(count: int) -> None:
    """Warn of the links of new documents that led nowhere, if there were any."""
    if count:
        warnings.warn(
            f"Skipped the links to ids that no document has: {count:,} of them.",
            stacklevel=3,
        )


def _renamed(columns: Columns, trained: Collection[str], kind: str) -> Columns:
    """Return the columns by their names in the graph. Its only column may have any name."""
    if len(columns) == len(trained) == 1:
        return dict(zip(trained, columns.values(), strict=True))
    names = {column_key(name): name for name in trained}
    if strange := [name for name in columns if column_key(name) not in names]:
        own = f"the {kind} columns {listing(trained)}" if trained else f"no {kind} column"
        raise InputError(f"The graph was built with {own}, so it cannot use {listing(strange)}.")
    return {names[column_key(name)]: cells for name, cells in columns.items()}


def _hash(name: str, salt: str) -> int:
    return int(hash_word(name, salt)[1:], 16) >> 1  # It must fit a signed integer.


def _hashes(names: Iterable[str], salt: str) -> np.ndarray:
    return np.array([_hash(name, salt) for name in names], np.int64)


def _items(cells: Sequence[Cell]) -> list[str]:
    return [item for cell in cells for item in cell]


def _owners(cells: Sequence[Cell]) -> np.ndarray:
    """Return the row of each of the cells' items."""
    return np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])


def _ones(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix that has a one at each of these positions, even a repeated one."""
    ends = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), ends), shape=shape)
    matrix.data[:] = 1
    return matrix
