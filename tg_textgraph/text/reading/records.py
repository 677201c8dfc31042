"""From the readers' records to a :class:`Corpus`."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph.text.corpus import Corpus, join_columns
from tg_textgraph.text.label_forms import indicator_rows, parse_list
from tg_textgraph.text.reading.columns import Columns, column_key, is_usual_text
from tg_textgraph.text.reading.source import Record, is_blank, warn


class Collector:
    """Makes a corpus of some records. Every part of one file reads its labels alike."""

    def __init__(self, separator: str | None, columns: Columns) -> None:
        if separator == "":
            raise InputError("The label separator must not be empty.")
        self.separator, self.columns = separator, columns
        self.spellings: dict[str, str] = {}
        self.indicators: bool | None = None
        self.text_columns: list[str] | None = None

    def __call__(self, records: Iterable[tuple[str, Record]]) -> Corpus:
        texts, labels, splits, ids = [], [], [], []
        kept: dict[str, list[Any]] = {name: [] for name in self.columns.kept}
        for position, record in records:
            if self.text_columns is None:
                self._adopt([name for name in record["text"] if name])
            cells, name = list(map(_as_text, record["text"].values())), _as_text(record.get("id"))
            texts.append(join_columns(cells) if len(cells) > 1 else cells[0])
            labels.append(self._label(record.get("label")))
            splits.append(record.get("split"))
            ids.append(position if is_blank(name) else name)
            for column, values in kept.items():
                values.append(_as_text(record["kept"][column]))
        corpus = Corpus(texts, self._sets(labels), splits, ids)
        corpus.text_columns, corpus.kept = self.text_columns or [], kept
        return corpus

    def _adopt(self, names: list[str]) -> None:
        self.text_columns, trained = names, self.columns.trained
        same = list(map(column_key, names)) == list(map(column_key, trained))
        usual = len(trained) == 1 and is_usual_text(trained[0])
        if names and trained and not (same or usual or self.columns.text):
            warn(
                f"The model was trained on the column {listing(trained)}, which this file "
                f"lacks. Reading {listing(names)}."
            )

    def _label(self, cell: Any) -> Any:
        if isinstance(cell, str) and not is_blank(cell):
            if (items := parse_list(cell)) is not None:
                cell = items
            elif self.separator:
                cell = [part.strip() for part in cell.split(self.separator)]
        return self._spelled(cell)

    def _spelled(self, cell: Any) -> Any:
        """Composed and decomposed accents spell the same label."""
        if isinstance(label := _as_text(cell), str):
            return self.spellings.setdefault(unicodedata.normalize("NFC", label), label)
        return list(map(self._spelled, label)) if isinstance(label, list) else label

    def _sets(self, labels: list[Any]) -> list[Any]:
        labels = [None if is_blank(label) else label for label in labels]
        if all(label is None for label in labels):
            return labels
        ones = indicator_rows(labels)
        self.indicators = ones is not None if self.indicators is None else self.indicators
        if not self.indicators:
            if any(isinstance(x, list) and x and not _is_flat(x) for x in labels):  # Paths.
                return labels
            return [frozenset(label) if _is_flat(label) else label for label in labels]
        if ones is None:
            raise InputError("The first labels are rows of zeros and ones, but later ones are not.")
        return [None if row is None else frozenset(map(str, row)) for row in ones]


def _as_text(cell: Any) -> Any:
    """A typed cell as a spreadsheet shows it. Lists are left for ``Corpus`` to judge."""
    if cell is None or isinstance(cell, str | list | dict | bytes):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).removesuffix(".0")
    return str(cell)


def _is_flat(cell: Any) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str | None) for item in cell)
