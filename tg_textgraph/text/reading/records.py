"""The conversion of the readers' records into a :class:`Corpus`."""

from collections.abc import Iterable
from typing import Any

from tg_textgraph._errors import InputError, listing, option
from tg_textgraph.text.corpus import Corpus, join_columns
from tg_textgraph.text.label_forms import LabelReader, as_text
from tg_textgraph.text.reading.columns import Columns, column_key, is_usual_text
from tg_textgraph.text.reading.source import Record, is_blank, warn


class Collector:
    """A callable that turns records into a corpus, and reads labels alike in all its calls."""

    def __init__(self, labels: LabelReader, columns: Columns) -> None:
        self.labels = labels
        self.columns = columns
        self.text_columns: list[str] | None = None

    def __call__(self, records: Iterable[tuple[str, Record]]) -> Corpus:
        texts = []
        labels = []
        splits = []
        ids = []
        kept: dict[str, list[Any]] = {name: [] for name in self.columns.kept}
        unnamed = []
        found: dict[str, dict[str, dict[int, Any]]] = {"links": {}, "nodes": {}}
        id_column = None
        for row, (position, record) in enumerate(records):
            if self.text_columns is None:
                self._adopt([name for name in record["text"] if name])
            cells = list(map(as_text, record["text"].values()))
            name = as_text(record.get("id"))
            texts.append(join_columns(cells) if len(cells) > 1 else cells[0])
            labels.append(record.get("label"))
            splits.append(record.get("split"))
            ids.append(position if is_blank(name) else name)
            unnamed.append(is_blank(name))
            id_column = id_column or record.get("id_column")
            for column, values in kept.items():
                values.append(as_text(record["kept"][column]))
            for role, columns in found.items():
                for column, cell in record.get(role, {}).items():
                    columns.setdefault(column, {})[row] = cell

        def filled(columns: dict[str, dict[int, Any]]) -> dict[str, list[Any]]:
            return {name: list(map(own.get, range(len(ids)))) for name, own in columns.items()}

        corpus = Corpus(
            texts,
            self.labels.read(labels, ids),
            splits,
            ids,
            exact_labels=True,
            links=filled(found["links"]),
            nodes=filled(found["nodes"]),
        )
        corpus.unnamed = unnamed
        corpus.id_column = id_column
        corpus.text_columns = self.text_columns or []
        corpus.kept = kept
        return corpus

    def _adopt(self, names: list[str]) -> None:
        self.text_columns = names
        trained = self.columns.trained
        same = list(map(column_key, names)) == list(map(column_key, trained))
        usual = len(trained) == 1 and is_usual_text(trained[0])
        if names and trained and not (same or usual or self.columns.text):
            lack = f"The model was trained on the column {listing(trained)}, which this file lacks."
            if column_key(names[0]) != "text":
                raise InputError(f"{lack} To read {names[0]!r}, pass {option('text_column')}.")
            warn(f"{lack} Reading {listing(names)}.")
