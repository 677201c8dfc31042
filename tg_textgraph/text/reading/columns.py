"""Which columns of a table hold the text, the label, the split and the id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
    """The column that the user named for each role, or ``None`` to look for a usual name."""

    text: str | None = None
    label: str | None = None
    split: str | None = None
    id: str | None = None
    labelled: bool = True

    def count_roles(self, header: Sequence[object]) -> int:
        """How many roles a row would fill as the header: none if it has no text column."""
        filled = [role for role in _SYNONYMS if self._matches(role, header)]
        return len(filled) if "text" in filled else 0

    def locate(self, header: Sequence[object]) -> dict[str, int]:
        """The position of each role that the header fills."""
        positions = {}
        for role in _SYNONYMS:
            matches, wanted = self._matches(role, header), getattr(self, role)
            choice = option(f"{role}_column")
            if len(matches) > 1:
                raise InputError(
                    f"The columns {listing(header[i] for i in matches)} could each hold the "
                    f"{role}. Rename one, or choose with {choice}."
                )
            if matches:
                positions[role] = matches[0]
            elif wanted is not None or role == "text":
                missing = f"No {role} column" if wanted is None else f"No column {wanted!r}"
                raise InputError(
                    f"{missing} is among {listing(header, 20)}. Name the right one with {choice}. "
                    f"If the table has no header, pass {option('header', False)} and give columns "
                    "by number."
                )
        return positions

    def names(self, header: Sequence[str]) -> dict[str, str]:
        """The name of each role's column."""
        return {role: header[position] for role, position in self.locate(header).items()}

    def _matches(self, role: str, header: Sequence[object]) -> list[int]:
        def find(names: Iterable[str]) -> list[int]:
            return [i for i, cell in enumerate(header) if _key(cell) in names]

        if not self.labelled and role in ("label", "split"):
            return []
        if (wanted := getattr(self, role)) is not None:
            return [i for i, cell in enumerate(header) if cell == wanted] or find({_key(wanted)})
        taken = {_key(name) for name in vars(self).values() if isinstance(name, str)}
        return find({role} - taken) or find(set(_SYNONYMS[role]) - taken)


def _key(name: object) -> str:
    return "_".join(fold(name).lstrip("\ufeff").replace("-", " ").split())
