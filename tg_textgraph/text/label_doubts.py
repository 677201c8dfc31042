"""Checks that find variant spellings of a label, and refuse labels that are ambiguous."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache

from tg_textgraph._errors import InputError, listing, option

#: What programs and spreadsheets write for a missing value, as :func:`label_key` spells it.
MISSING = {"nan", "<na>", "null", "\\n", "(blank)", "unlabeled", "unlabelled", "unannotated"}
MISSING |= {"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!"}
_PLACEHOLDER = re.compile(
    r"n[/.]?a|[-–—?_.]+|tb[acd]|to ?do|missing|undefined|no[ _]label|not labell?ed|-1|-100|-99+"
)
# For each separator, how many labels must be made of other labels before it is suspected.
_SEPARATORS = {"|": 1, "#": 1, ";": 1, "\n": 1, ",": 1, "/": 3, "+": 3, "&": 3, " ": 3}


@lru_cache(maxsize=2**14)
def _key(text: str) -> str:
    letters = unicodedata.normalize("NFKC", text).casefold()
    visible = "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")
    spaced = " ".join(visible.split()).replace(" > ", ">")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", spaced).rstrip(".") or spaced


def label_key(label: object) -> str:
    """Return the label normalised in case and spacing, without a final full stop or ``.0``."""
    return _key(str(label))


def look_alikes(classes: Iterable[Hashable]) -> list[list[Hashable]]:
    """Return the groups of classes that have the same :func:`label_key`."""
    groups = defaultdict(list)
    for label in dict.fromkeys(classes):
        groups[label_key(label)].append(label)
    return [group for group in groups.values() if len(group) > 1]


def check_labels(counts: Counter[Hashable], from_file: bool) -> None:
    """Raise an error if the labels are ambiguous. Its message names the options that decide.

    Args:
        counts: How many rows have each label. The empty tuple stands for an empty list.
        from_file: Whether the labels come from a file, and not from Python.
    """
    lists = [row for row in counts if isinstance(row, frozenset)]
    items = {*counts, *(name for row in lists for name in row)}
    names = sorted(name.strip() for name in items if isinstance(name, str))
    exact = f"pass {option('exact_labels')}"
    if not from_file:
        exact = "pass Corpus(texts, labels, exact_labels=True)"

    numbers = [str(name) for name in items if type(name) is int]
    if marks := _placeholders(names + numbers, from_file, has_blanks=None in counts):
        remedy = f"pass {option('unlabelled', repr(marks[0]))}" if from_file else "give None"
        raise InputError(
            f"The label {listing(marks)} could be a class, or mark a row that has no label. For no "
            f"label, {remedy}. For a class, {exact}."
        )
    if counts[()] and lists and None not in counts:
        single = from_file and all(len(row) == 1 for row in lists)
        if single or counts[()] > counts.total() / (3 if from_file else 2):
            remedy = f"pass {option('unlabelled', repr('[]'))}" if from_file else "give None"
            raise InputError(
                f"{counts[()]:,} of {counts.total():,} rows have an empty list of labels. If they "
                f"are not annotated yet, {remedy}. If they belong to no class, {exact}."
            )
    cells = [row.strip() for row in counts if isinstance(row, str)]
    for separator in _SEPARATORS:
        if joined := _joined(cells, names, separator):
            remedy = f"pass {option('label_separator', repr(separator))}"
            raise InputError(
                f"The labels {listing(joined, 3)} could each be several labels. To split them, "
                f"{remedy if from_file else 'give lists'}. If each is one class, {exact}."
            )
    for group in look_alikes(names):
        letters = [name for name in map(str, group) if len(name) == 1 and name.isalpha()]
        if len(letters) > 1 and label_key(group[0]) not in "ynft":  # Yes, no, false and true.
            raise InputError(
                f"The labels {listing(group)} could be one class or two. For one, spell them "
                f"alike. For two, {exact}."
            )


def _placeholders(names: list[str], from_file: bool, has_blanks: bool) -> list[str]:
    """Return the names that could mean "no label", and could as well be classes."""
    marks = {name for name in names if name == "None" or _PLACEHOLDER.fullmatch(label_key(name))}
    classes = {name for name in names if label_key(name) not in MISSING} - marks
    keys = set(map(label_key, classes))
    if len(keys) < 2:  # Without these names, fewer than two classes would be left.
        return []
    # A program writes missing values in only one way. So "NA" and "None" are classes if the column
    # also has blanks, or both of them, or comes from Python.
    if has_blanks or not from_file or marks >= {"NA", "None"}:
        marks -= {"NA", "None"}
    if sum(bool(re.fullmatch("[A-Z]{2}", name)) for name in classes) > 1:
        marks -= {"NA"}  # Among two-letter codes, it is North America or Namibia.
    if "+" in keys:
        marks -= {"-", "--"}
    if any(re.match(r"-\d", key) for key in keys) or (keys == {"0", "1"} and not from_file):
        # It is a step of a scale around zero.
        marks = {name for name in marks if label_key(name) != "-1"}
    if "nan" in names and sum(len(key) == 3 for key in keys) > 5:
        marks.add("nan")  # Among three-letter codes, it may be the Min Nan language.
    return sorted(marks)


def _joined(cells: list[str], names: list[str], separator: str) -> list[str]:
    """Return the cells that look like several labels with this separator between them."""
    parts = {}
    for cell in cells:
        pieces = cell.strip("[]{}").split(separator) if separator in cell else []
        if len(keys := [label_key(piece) for piece in pieces if piece.strip()]) > 1:
            parts[cell] = keys
    if not parts:
        return []
    if len(parts) == len(cells) > 1 and all({*keys} <= {"0", "1"} for keys in parts.values()):
        return sorted(parts)
    known = {label_key(name.strip("[]{}")) for name in names}
    # In classes such as FOOD#PRICE and DRINK#PRICE, each part always has the same position. A part
    # that occurs both first and later is probably a label of its own.
    if separator in "|#;\n,":
        firsts = {keys[0] for keys in parts.values()}
        known |= firsts & {key for keys in parts.values() for key in keys[1:]}
    enough = any if separator in "|#;\n" else all
    found = sorted(cell for cell, keys in parts.items() if enough(key in known for key in keys))
    return found if len(found) >= _SEPARATORS[separator] else []
