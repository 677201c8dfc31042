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


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. A role that is left unnamed is found by its usual names.

    Attributes:
        kept: Other columns to read into the corpus's ``kept``.
        trained: The text columns that a model was trained on. They win over the usual names.
    """

    text: Sequence[str] = ()
    label: str | None = None
    split: str | None = None
    id: str | None = None
    labelled: bool = True
    kept: Sequence[str] = ()
    trained: Sequence[str] = ()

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
        """Return the column positions of each role that the header fills, and of ``"kept"``."""
        positions: dict[str, list[int]] = {}
        for role in [*_SYNONYMS, "kept"]:
            choice = option("keep" if role == "kept" else f"{role}_column")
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
        kept = positions.pop("kept", [])

        def pick(row: Sequence[Any]) -> dict[str, Any]:
            cells = [*more.values(), *row, *[None] * (len(header) - len(row))]
            return {role: cells[i] for role, (i,) in positions.items()} | {
                "text": {names[i]: cells[i] for i in texts},
                "kept": {name: cells[i] for name, i in zip(self.kept, kept, strict=True)},
            }

        return pick

    def _wanted(self, role: str, header: Sequence[object]) -> Sequence[str | None]:
        if role == "text":
            there = any(self._matches(role, name, header) for name in self.trained)
            return self.text or (self.trained if there else [None])
        if role == "kept":
            return self.kept
        return [getattr(self, role)] if self.labelled or role == "id" else []

    def _matches(self, role: str, wanted: str | None, header: Sequence[object]) -> list[int]:
        def find(names: Iterable[str]) -> list[int]:
            return [i for i, cell in enumerate(header) if column_key(cell) in names]

        if wanted is not None:
            return [i for i, cell in enumerate(header) if cell == wanted] or find(
                {column_key(wanted)}
            )
        named = *self.text, self.label, self.split, self.id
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
