"""The reader of cells that list ids or names, in the forms that people and programs save."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph._files import split_cell
from tg_textgraph.text.label_doubts import MISSING, label_key
from tg_textgraph.text.label_forms import _printed, as_text, is_missing

#: The items of a list, or a text that may still hold separators.
Cell = tuple[str, ...] | str

_BLANKS = MISSING | {"", "none", "n/a", "-", "?", "character(0)"}
# These always separate names. A comma or "and" may also be part of one.
_PLAIN_SEPARATORS = ("|", ";", "\n", "\t")
NAME_SEPARATORS = (*_PLAIN_SEPARATORS, " and ", ",")
ID_SEPARATORS = (*_PLAIN_SEPARATORS, ",", " ")
_BRACKETS = re.compile(r"\[(.*)\]|\{(.*)\}|c?\(([^()]*)\)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")
_INITIALS = re.compile(r"([A-Z]\.[- ]?)+|Jr\.?|Inc\.?|Ltd\.?")
# "and" separates names if one of them stands alone elsewhere in this share of the cells with it.
_LEAST_SHARE_ALONE = 0.2
_MOST_EXCEPTIONS = 0.1


def id_key(name: object) -> str:
    """Return an id as it is compared: without outer spaces, and ``12.0`` as ``12``."""
    text = unicodedata.normalize("NFC", str(name)).strip()
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def name_key(name: str) -> str:
    """Return a name as it is compared: whatever its case, spacing and final full stop."""
    return label_key(name)


def read_cell(cell: Any, column: str, field: str) -> Cell:
    """Return the items of a list, also of one that is printed as text, or else the cell's text.

    An item that is an object gives its ``field``, such as the ``"name"`` of an author.
    """
    if isinstance(cell, str):
        cell = _parsed(cell.strip())
    if isinstance(cell, str):
        return () if _is_blank(cell) else cell
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, Set):
        cell = sorted(cell, key=str)
    items = cell if isinstance(cell, list | tuple) else [cell]
    return _filled([_item(item, column, field) for item in items])


def split_known(
    cell: Cell, is_known: Callable[[str], bool], separators: Sequence[str], example: str = ""
) -> tuple[str, ...]:
    """Return the cell's items, cut at the separator that gives the most known ones.

    If none gives any, it is the first separator in the cell that the ``example`` of an item lacks.
    """
    if not isinstance(cell, str):
        return cell
    if is_known(cell):
        return (cell,)
    present = [separator for separator in separators if separator in cell]
    usual = next((separator for separator in present if separator not in example), None)
    readings = [_split(cell, separator) for separator in dict.fromkeys([usual, *present])]
    return max(readings, key=lambda items: sum(map(is_known, items)))


def split_names(cells: Sequence[Cell]) -> list[tuple[str, ...]]:
    """Return the names in each cell of a column, cut at the one separator that the column uses."""
    texts = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
    separator = next((s for s in _PLAIN_SEPARATORS if any(s in text for text in texts)), None)
    if separator is None and _and_separates(texts):
        separator = " and "
    if separator is None and _comma_separates(texts):
        separator = ","
    return [_split(cell, separator) if isinstance(cell, str) else cell for cell in cells]


def _and_separates(texts: list[str]) -> bool:
    """Return whether "and" joins names, as in BibTeX, and is not part of them, as in a venue's."""
    lists = [_split(text, " and ") for text in texts if " and " in text]
    alone = set(map(name_key, texts))
    shown = sum(not alone.isdisjoint(map(name_key, names)) for names in lists)
    return shown > _LEAST_SHARE_ALONE * len(lists)


def _comma_separates(texts: list[str]) -> bool:
    """Return whether commas make lists, and not pairs such as ``Smith, John``.

    A cell with over two parts is a sign of lists, and so is a part that is found in more than one
    position. A few signs among many pairs are exceptions, such as ``King, Martin, III``.
    """
    cells = [_split(text, ",") for text in texts]
    places = defaultdict(set)
    for parts in cells:
        for place, part in enumerate(parts):
            places[name_key(part)].add((place, len(parts)))
    signs = sum(len(parts) > 2 for parts in cells)
    moving = [found for found in places.values() if len(found) > 1]
    # One long cell may move every part that it has, and is still one sign.
    signs += sum(all(length <= 2 for _, length in found) for found in moving)
    with_commas = sum(len(parts) > 1 for parts in cells)
    is_rare = signs <= max(1, _MOST_EXCEPTIONS * with_commas) and signs < with_commas / 2
    return signs > 0 and not is_rare


def _split(cell: str, separator: str | None) -> tuple[str, ...]:
    if brackets := _BRACKETS.fullmatch(cell):
        cell = "".join(brackets.groups(""))
    items: list[str] = []
    for part in split_cell(cell, separator) if separator else [cell]:
        if items and separator == "," and _INITIALS.fullmatch(part):
            items[-1] += f", {part}"
        else:
            items.append(part)
    return _filled(items)


def _parsed(text: str) -> Any:
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_int=str, parse_float=str)
    return _printed(text)


def _item(item: Any, column: str, field: str) -> str:
    if isinstance(item, Mapping) and field in item:
        item = item[field]
    if hasattr(item, "tolist"):
        item = item.tolist()
    if isinstance(item, Mapping | Set | list | tuple | bytes):
        raise InputError(
            f"The column {column!r} holds {listing([item])}. Give each document a list of {field}s."
        )
    return "" if is_missing(item) else as_text(item)


def _filled(items: list[str]) -> tuple[str, ...]:
    return tuple(item.strip() for item in items if not _is_blank(item))


def _is_blank(text: str) -> bool:
    return text.strip().lower() in _BLANKS
