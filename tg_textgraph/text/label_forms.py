"""The reader of labels, shared by every file format and by Python values."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph._files import split_cell
from tg_textgraph.text.label_doubts import MISSING, check_labels, label_key

PATH_SEPARATOR = " > "

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d*)?|True|False")
# A list, or a tuple, a set or an R vector that starts with a quoted name.
_PRINTED = re.compile(r"""\[(.*)\]|(?:c?\(|\{)(['"].*)[)}]|(?:set)?\(()\)""", re.DOTALL)
_BITS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}


@dataclass
class LabelReader:
    """A reader of one column of labels, which may come in several parts.

    A label is read as ``None``, as one class, or as a frozenset of classes.

    Attributes:
        from_file: Whether the cells come from a file, so that every class is text.
        separator: What stands between several labels in a cell.
        unlabelled: The cells that mean no label, beside blank ones.
        exact: Whether every other cell is a label just as it is written.
        width: The number of classes, if the labels are rows of zeros and ones.
    """

    from_file: bool = False
    separator: str | None = None
    unlabelled: Sequence[str] = ()
    exact: bool = False
    width: int | None = field(default=None, init=False)
    _spellings: dict[str, str] = field(default_factory=dict, init=False)
    _counts: Counter[Hashable] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        if self.separator == "":
            raise InputError("The label separator must not be empty.")
        self._unlabelled = set(map(label_key, self.unlabelled))

    def read(self, cells: Sequence[Any], ids: Sequence[object] | None = None) -> list[Hashable]:
        """Return the label of each cell. ``ids`` name the documents in messages."""
        rows = [self._parse(cell) for cell in cells]
        rows = self._positions(rows) or _joined_paths(rows)
        rows = list(map(_flat, rows, ids or range(len(rows))))
        counts = Counter(rows)
        self._counts.update(counts)
        if not self.exact:
            check_labels(self._counts, self.from_file)
        names = self._classes(counts)
        labels = {row: _renamed(row, names) for row in counts}
        given = [label for label in labels.values() if label is not None]
        if "[]" in self._unlabelled and all(len(each_label(label)) == 1 for label in given):
            labels = {row: next(iter(each_label(label)), None) for row, label in labels.items()}
        elif any(isinstance(label, frozenset) for label in given):
            labels = {row: None if x is None else each_label(x) for row, x in labels.items()}
        # 1, 1.0 and True are the same dictionary key, so unchanged rows are returned as they came.
        return [row if labels[row] == row else labels[row] for row in rows]

    def _parse(self, cell: Any) -> Any:
        """Return ``None``, one label, a list of labels or paths, or a frozenset of labels."""
        if isinstance(cell, str):
            if self._unlabelled and label_key(cell) in self._unlabelled:
                return None
            cell = _printed(cell)
        if isinstance(cell, str) and self.separator and cell.strip():
            inner = cell[1:-1] if re.fullmatch(r"\[[^]]*\]|\{[^}]*\}", cell) else cell
            return [self._item(part) for part in split_cell(inner, self.separator)]
        if isinstance(cell, Mapping):
            cell = _chosen(cell)
        cell = self._item(cell)
        if isinstance(cell, list) and all(item is None for item in cell):
            return None if cell or "[]" in self._unlabelled else []
        return cell

    def _item(self, item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            item = item.tolist()
        if isinstance(item, list | tuple):
            return [self._item(part) for part in item]
        if isinstance(item, Set):
            items = [self._item(part) for part in item]
            flat = all(isinstance(part, Hashable) for part in items)
            return frozenset(items) - {None} if flat else items
        if is_missing(item):
            return None
        if self.from_file:
            item = as_text(item)
        if self._unlabelled and label_key(item) in self._unlabelled:
            return None
        return item

    def _positions(self, rows: list[Any]) -> list[Any] | None:
        """Return the positions of the ones, if all labels are equally long rows of 0 and 1."""
        given = [row for row in rows if row is not None]
        if not given or (self.width is None and self._counts.keys() - {None}):
            return None
        width = self.width or (len(given[0]) if isinstance(given[0], list) else 0)
        if width < 2 or not all(_is_bits(row, width) for row in given):
            if self.width:
                raise InputError("The first labels are rows of zeros and ones, but not later ones.")
            return None
        self.width = width
        names = [str(i) if self.from_file else i for i in range(width)]
        return [
            row and frozenset(names[i] for i, bit in enumerate(row) if _BITS[str(bit).lower()])
            for row in rows
        ]

    def _classes(self, counts: Counter[Hashable]) -> dict[Hashable, Hashable]:
        """Return the class of each text: its commonest spelling, or ``None`` if it is missing."""
        texts = Counter[str]()
        for row, count in counts.items():
            for name in each_label(row):
                if isinstance(name, str):
                    texts[name] += count
        names: dict[Hashable, Hashable] = {}
        for name in sorted(texts, key=lambda text: (text != text.strip(), -texts[text], text)):
            key = unicodedata.normalize("NFC", name) if self.exact else label_key(name)
            if self.exact:
                names[name] = self._spellings.setdefault(key, name) if self.from_file else name
            elif key in MISSING:
                names[name] = None
            else:
                names[name] = self._spellings.setdefault(
                    key, name.strip() if self.from_file else name
                )
        changes = [
            f"{name!r} as {'no label' if new is None else repr(new)}"
            for name, new in names.items()
            if new not in (name, str(name).strip())
        ]
        if changes and not self.exact:
            remedy = f"To keep them as written, pass {option('exact_labels')}."
            warnings.warn(f"Read the labels {', '.join(changes[:8])}. {remedy}", stacklevel=4)
        return names


def each_label(label: Hashable) -> frozenset[Hashable]:
    """Return a document's labels, whether it has none, one or several."""
    return label if isinstance(label, frozenset) else frozenset({label} - {None})


def spelled_as(labels: Iterable[Hashable], classes: Sequence[Hashable]) -> list[Hashable]:
    """Return the labels, with the spelling of a model's class for each that is a variant of one."""
    labels = list(labels)
    spellings = {label_key(name): name for name in classes if isinstance(name, str)}
    others = {name for label in labels for name in each_label(label)} - set(classes)
    names: dict[Hashable, Hashable] = {
        name: spellings.get(label_key(name), name) for name in others if isinstance(name, str)
    }
    return [_renamed(label, names) for label in labels]


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def as_text(cell: Any) -> Any:
    """Return a typed cell as a spreadsheet shows it. Lists and objects stay as they are."""
    if cell is None or isinstance(cell, str | list | dict | bytes):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return None if np.isnan(cell) else str(cell).removesuffix(".0")
    return str(cell)


def _printed(cell: str) -> Any:
    """Return the list or object that a program printed into a cell, or else the cell."""
    text = cell.strip()
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if re.match(r"""\{\s*"[^"]*"\s*:""", text):
            return json.loads(text)
        if re.match(r"""\{\s*'[^']*'\s*:|\[\s*\[['"]""", text):
            return ast.literal_eval(text)
        if match := _PRINTED.fullmatch(text):
            inner = "".join(match.groups(""))
            if not _ITEM.sub("", inner).strip(", \n"):
                return [
                    ast.literal_eval(item) if item[0] in "'\"" else item.removesuffix(".")
                    for item in _ITEM.findall(inner)
                ]
    return cell


def _chosen(cell: Mapping[Any, Any]) -> Any:
    """Return the labels of Label Studio's ``{"choices": [...]}``, or of spaCy's ``{"a": 1}``."""
    if list(cell) == ["choices"]:
        return cell["choices"]
    if _is_bits(list(cell.values()), len(cell)):
        chosen = [name for name, bit in cell.items() if _BITS[str(bit).lower()]]
        return frozenset(chosen) if cell else []
    return cell


def _is_bits(row: Any, width: int) -> bool:
    if not isinstance(row, list) or len(row) != width:
        return False
    return all(str(bit).lower() in _BITS for bit in row)


def _joined_paths(rows: list[Any]) -> list[Any]:
    """Return the rows with each inner list joined into a path such as ``"A > B"``.

    If every row has exactly one path, each row becomes that path and not a list.
    """

    def is_path(path: Any) -> bool:
        return isinstance(path, list) and bool(path) and all(isinstance(n, str) for n in path)

    given = [row for row in rows if row is not None]
    if not (all(isinstance(row, list) and all(map(is_path, row)) for row in given) and any(given)):
        return rows
    paths = [None if row is None else list(map(PATH_SEPARATOR.join, row)) for row in rows]
    return [p and p[0] for p in paths] if {len(row) for row in given} == {1} else paths


def _flat(row: Any, document: object) -> Hashable:
    """Return the row in a hashable form. An empty list becomes the empty tuple."""
    items = row if isinstance(row, list | frozenset) else [row]
    if any(isinstance(item, frozenset) or not isinstance(item, Hashable) for item in items):
        raise InputError(
            f"Document {document} has the label {listing([row])}. Give each document one label, or "
            "one list of labels."
        )
    if not isinstance(row, list):
        return row
    return frozenset(row) - {None} if row else ()


def _renamed(row: Hashable, names: Mapping[Hashable, Hashable]) -> Hashable:
    if not isinstance(row, tuple | frozenset):
        return names.get(row, row)
    renamed = frozenset(names.get(name, name) for name in row) - {None}
    return None if row and not renamed else renamed
