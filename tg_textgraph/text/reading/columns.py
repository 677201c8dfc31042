"""The search for the columns of a table that hold the text, label, split and id."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.corpus import fold

# A role's own name wins over its synonyms; two synonyms in one table are ambiguous.
_SYNONYMS = {
    "text": (
        "texts", "content", "body", "document", "sentence", "review", "abstract", "message",
        "comment", "tweet", "article", "description", "review_text", "comment_text", "tokens",
    ),
    "label": ("labels", "class", "category", "target", "sentiment", "topic", "intent", "y"),
    "split": ("subset", "partition"),
    "id": ("doc_id", "document_id", "uid"),
}  # fmt: skip
#: The roles whose columns are only ever named by the user, each with the option that does so.
LISTED = {"kept": "keep", "links": "links_column", "nodes": "node_column"}


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. A role that is left unnamed is found by its usual names.

    Attributes:
        kept: Other columns to read into the corpus's ``kept``.
        links: The columns of ids that a document links to.
        nodes: The columns of names, such as authors.
        trained: The text columns that a model was trained on. They win over the usual names.
        optional: The columns of links, nodes and ids that the table need not have.
    """

    text: Sequence[str] = ()
    label: str | None = None
    split: str | None = None
    id: str | None = None
    labelled: bool = True
    kept: Sequence[str] = ()
    links: Sequence[str] = ()
    nodes: Sequence[str] = ()
    trained: Sequence[str] = ()
    optional: Sequence[str] = ()

    @property
    def listed(self) -> list[str]:
        """The columns that only a table can have, and not plain text or a folder of documents."""
        return [*self.kept, *(n for n in [*self.links, *self.nodes] if n not in self.optional)]

    def own_names(self) -> set[str]:
        return {"text", *map(column_key, [*self.text, *self.trained])}

    def count_roles(self, header: Sequence[object]) -> int:
        """Return how many roles this row would fill as a header, or 0 if it names no text."""
        filled = [
            any(self._matches(role, name, header) for name in self._wanted(role, header))
            for role in _SYNONYMS
        ]
        return sum(filled) if filled[0] else 0

    def locate(self, header: Sequence[object]) -> dict[str, list[int]]:
        """Return the column positions of each role that the header fills."""
        positions: dict[str, list[int]] = {}
        for role in [*_SYNONYMS, *LISTED]:
            choice = option(LISTED.get(role, f"{role}_column"))
            for wanted in self._wanted(role, header):
                if len(matches := self._matches(role, wanted, header)) > 1:
                    raise InputError(
                        f"The columns {listing(header[i] for i in matches)} could each hold the "
                        f"{role}. Rename one, or choose with {choice}."
                    )
                if matches:
                    positions.setdefault(role, []).extend(matches)
                elif wanted is not None or role == "text":
                    missing = f"No {role} column" if wanted is None else f"No column {wanted!r}"
                    raise InputError(
                        f"{missing} is among {listing(header, 20)}. Name the right one with "
                        f"{choice}. If the table has no header, pass {option('header', False)} and "
                        "give columns by number."
                    )
        if set(positions["text"]) & set(positions.get("label", [])):
            raise InputError("The label column cannot also be a text column.")
        if set(positions.get("nodes", [])) & set(positions.get("label", [])):
            raise InputError("The label column cannot also be a node column.")
        return positions

    def picker(
        self, header: Sequence[object], partitions: Mapping[str, Any]
    ) -> Callable[[Sequence[Any]], dict[str, Any]]:
        """Return a function that turns a row of this table into a record.

        ``partitions`` holds extra cells that all rows share, which come from the file's path.
        """
        own = set(map(column_key, header))
        more = {name: cell for name, cell in partitions.items() if column_key(name) not in own}
        names = [*more, *(str(name).strip().lstrip("\ufeff") for name in header)]
        positions = self.locate([*more, *header])
        texts = positions.pop("text")
        listed = {
            role: dict(zip(self._wanted(role, names), positions.pop(role, []), strict=True))
            for role in LISTED
        }
        id_column = names[positions["id"][0]] if "id" in positions else None

        def pick(row: Sequence[Any]) -> dict[str, Any]:
            cells = [*more.values(), *row, *[None] * (len(header) - len(row))]
            record = {role: cells[i] for role, (i,) in positions.items()}
            for role, columns in listed.items():
                record[role] = {name: cells[i] for name, i in columns.items()}
            return record | {"text": {names[i]: cells[i] for i in texts}, "id_column": id_column}

        return pick

    def _wanted(self, role: str, header: Sequence[object]) -> Sequence[str | None]:
        if role == "text":
            there = any(self._matches(role, name, header) for name in self.trained)
            return self.text or (self.trained if there else [None])
        if role == "kept":
            return self.kept

        def is_absent(name: str | None) -> bool:
            return name in self.optional and not self._matches(role, name, header)

        if role in LISTED:
            return [name for name in getattr(self, role) if not is_absent(name)]
        if role == "id" and is_absent(self.id):
            return [None]
        return [getattr(self, role)] if self.labelled or role == "id" else []

    def _matches(self, role: str, wanted: str | None, header: Sequence[object]) -> list[int]:
        def find(names: Iterable[str]) -> list[int]:
            return [i for i, cell in enumerate(header) if column_key(cell) in names]

        if wanted is not None:
            return [i for i, cell in enumerate(header) if cell == wanted] or find(
                {column_key(wanted)}
            )
        named = *self.text, self.label, self.split, self.id, *self.links, *self.nodes
        taken = {column_key(name) for name in named if name is not None}
        return find({role} - taken) or find(set(_SYNONYMS[role]) - taken)


def is_usual_text(name: str) -> bool:
    return column_key(name) in ("text", *_SYNONYMS["text"])


def column_key(name: object) -> str:
    """Return a column's name normalised in case, spacing and hyphens, for comparisons.

    A byte-order mark is removed too, with the quotes that a CSV reader leaves in place after one.
    """
    spelled = str(name).removesuffix(".0") if isinstance(name, float) else str(name)
    bare = spelled[1:].strip('"') if spelled.startswith("\ufeff") else spelled
    return "_".join(fold(bare).replace("-", " ").split())
