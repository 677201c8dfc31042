"""The forms that labels come in, which mean the same in every file format and in Python."""

import ast
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from tg_textgraph._errors import listing, option

_LIST = re.compile(r"\[.*\]", re.DOTALL)
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d*)?|True|False""")
_BITS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}


def parse_list(cell: str) -> list[str] | None:
    """The items of a list as Python, NumPy or JSON prints it, or ``None`` for any other text."""
    if not _LIST.fullmatch(cell := cell.strip()) or _ITEM.sub("", cell[1:-1]).strip(", \n"):
        return None
    try:
        items = _ITEM.findall(cell[1:-1])
        return [
            ast.literal_eval(item) if item[0] in "'\"" else item.removesuffix(".") for item in items
        ]
    except (SyntaxError, ValueError):
        return None


def indicator_rows(labels: Sequence[Any]) -> list[list[int] | None] | None:
    """If every label is an equally long row of zeros and ones, the positions of the ones."""
    rows = [label for label in labels if label is not None]
    if not rows or not all(isinstance(row, list | tuple) for row in rows):
        return None
    if {len(row) for row in rows} != {max(len(rows[0]), 2)}:
        return None
    if not all(str(cell).lower() in _BITS for row in rows for cell in row):
        return None
    return [
        None if row is None else [i for i, cell in enumerate(row) if _BITS[str(cell).lower()]]
        for row in labels
    ]


def doubts(classes: Iterable[Hashable]) -> Iterator[str]:
    """A warning for each way in which these classes look like something else."""
    spellings = defaultdict(list)
    for label in (classes := list(classes)):
        spellings[_plain(label)].append(label)
    if alike := [listing(group) for group in spellings.values() if len(group) > 1]:
        yield (
            "These labels differ only in case, outer spaces or the like, and count as "
            f"separate classes: {'; '.join(alike)}."
        )
    others = spellings.keys() - {"-1"}
    # Beside 1 alone, or other negative numbers, it is plainly a class.
    if "-1" in spellings and others != {"1"} and not any(o.startswith("-") for o in others):
        yield (
            "The label -1 is a class here. If it marks unlabelled rows, as in scikit-learn, "
            "leave those labels empty, or pass None."
        )
    if missing := [label for label in classes if _plain(label) in ("nan", "<na>", "null", "#n/a")]:
        yield f"The label {listing(missing)} is a class here. For no label, leave the cell empty."
    names = {label for label in classes if isinstance(label, str)}
    if printed := sorted(name for name in names if re.search(r"^[\[({]['\"]|['\"],?[\])}]$", name)):
        yield f"The labels {listing(printed, 3)} look like printed lists, but each is one class."
    if len(names) > 1 and all(re.fullmatch(r"[01]([ ,;|]+[01])+", name) for name in names):
        yield (
            "The labels look like rows of zeros and ones, but each is one class. For a class per "
            f"position, name what parts them with {option('label_separator')}."
        )
    for separator in "|,;":
        joined = sorted(name for name in names if separator in name)
        if any(all(p.strip() in names for p in name.split(separator)) for name in joined):
            yield (
                f"The labels {listing(joined, 3)} look like several labels each, but each is one "
                f"class. To split them, pass {option('label_separator', repr(separator))}."
            )


def _plain(label: Hashable) -> str:
    visible = "".join(
        c
        for c in unicodedata.normalize("NFKC", str(label)).casefold()
        if unicodedata.category(c) != "Cf"
    )
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(visible.split())).rstrip(".")
