"""A corpus in memory: texts with their labels, splits and ids, checked and aligned."""

import hashlib
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from tg_textgraph._errors import InputError, listing
from tg_textgraph.text.label_forms import PATH_SEPARATOR as PATH_SEPARATOR
from tg_textgraph.text.label_forms import LabelReader, is_missing
from tg_textgraph.text.label_forms import each_label as each_label
from tg_textgraph.text.link_cells import Cell, id_key, read_cell
from tg_textgraph.text.links import Links, select_cells

Document = str | Sequence[str]

#: The greatest length of a document, in characters, or in tokens for a list. A very long novel has
#: three million characters.
MAX_DOCUMENT = 10_000_000

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Corpus:
    """Documents in order, each with an optional label and split.

    Every argument is a list, an array or a pandas column. They are aligned by position.

    Args:
        texts: One string, or one list of tokens, per document. A missing text is empty. The
            columns of a DataFrame, or of an array of two dimensions, are joined.
        labels: Text, numbers or the like. ``None``, NaN and blank strings mean no label. For
            several labels, a list, tuple or set per document; ``labels`` then holds frozensets.
            A path is written ``"A > B"``, or as a list inside that list.
            Equally long rows of zeros and ones stand for the positions of their ones.
        splits: ``"train"``, ``"val"`` or ``"test"`` (or a usual synonym) per document.
        ids: Names for the documents; their positions by default.
        exact_labels: Keep every label as it is given. By default, texts such as ``"Yes"`` and
            ``"yes "`` are one class, and labels that could mean two things are refused.
        links: The ids of the documents that each one links to, as a list or a separated cell for
            each. For several kinds of link, a dict of such columns by name.
        nodes: A dict of columns, such as ``{"authors": ...}``, with each document's names as a
            list or a separated cell. Each name becomes a node.
        edge_index: Links by position, ``[2, links]``, from the first row's documents to the
            second's. They become the links column ``"links"``.

    Attributes:
        links: The links columns by name. A cell is a tuple, or a text that is split when used.
        nodes: The node columns, in the same form.
        text_columns: The names of the columns that the texts came from, if they had any.
        kept: The other columns that :func:`read_corpus` was asked to keep, by name.

    Example:
        >>> Corpus(["red apple", "fast car", "old car"], ["fruit", "vehicle", None])
        Corpus(3 documents, 2 labelled)
    """

    def __init__(
        self,
        texts: Iterable[Document],
        labels: Iterable[Hashable] | None = None,
        splits: Iterable[str | None] | None = None,
        ids: Iterable[object] | None = None,
        *,
        exact_labels: bool = False,
        links: Mapping[str, Iterable[Any]] | Iterable[Any] | None = None,
        nodes: Mapping[str, Iterable[Any]] | None = None,
        edge_index: Any = None,
    ) -> None:
        self.text_columns = list(map(str, texts.columns)) if isinstance(texts, pd.DataFrame) else []
        self.kept: dict[str, list[Any]] = {}
        if isinstance(texts, pd.DataFrame | np.ndarray) and texts.ndim == 2:
            texts = list(map(join_columns, np.asarray(texts, object).tolist()))
        self.texts = [_document(text, row) for row, text in enumerate(_column("texts", texts))]
        if not self.texts:
            raise InputError("The corpus has no documents.")
        given = self._aligned("ids", ids)
        self.ids = [str(name) for name in (range(len(self)) if ids is None else given)]
        #: Whether each document came without an id, and the column that the ids came from.
        self.unnamed = [True] * len(self) if ids is None else list(map(is_missing, given))
        self.id_column: str | None = None
        reader = LabelReader(exact=exact_labels)
        self.labels = reader.read(self._aligned("labels", labels), self.ids)
        self.multi_label = any(isinstance(label, frozenset) for label in self.labels)
        self.splits = list(map(_split, self._aligned("splits", splits), self.ids))
        self.links = self._cells("links", links, "id")
        self.nodes = self._cells("nodes", nodes, "name")
        add_edge_index(self, edge_index)

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        labelled = sum(label is not None for label in self.labels)
        return f"Corpus({len(self)} documents, {labelled} labelled)"

    def select(self, rows: Iterable[int]) -> "Corpus":
        """Return a corpus of the documents at these positions."""
        rows = list(rows)
        chosen = Corpus(
            texts=[self.texts[row] for row in rows],
            labels=[self.labels[row] for row in rows],
            splits=[self.splits[row] for row in rows],
            ids=[self.ids[row] for row in rows],
            exact_labels=True,
        )
        return _with_columns(chosen, self, rows)

    def as_links(self) -> Links:
        """Return the links and node columns, with what each document is known by."""
        ids = list(map(id_key, self.ids))
        keys = list(ids)
        is_numbered = all(self.unnamed)
        for row in np.flatnonzero(self.unnamed):
            keys[row] += f"#{text_key(self.texts[row]).hex()}"
            if not is_numbered:  # Its number could be another document's id.
                ids[row] = ""
        return Links(ids, keys, self.links, self.nodes)

    def _cells(self, argument: str, columns: Any, field: str) -> dict[str, list[Cell]]:
        if columns is None:
            return {}
        if not isinstance(columns, Mapping | pd.DataFrame):
            columns = {getattr(columns, "name", None) or argument: columns}
        return {
            str(name): [
                read_cell(cell, name, field) for cell in self._aligned(f"cells of {name}", cells)
            ]
            for name, cells in columns.items()
        }

    def _aligned(self, name: str, values: Iterable[object] | None) -> list[Any]:
        column = [None] * len(self) if values is None else _column(name, values)
        if len(column) != len(self):
            raise InputError(
                f"There are {len(self)} texts but {len(column)} {name}. Give one per text."
            )
        return column


def as_corpus(
    texts: Corpus | Iterable[Document],
    labels: Iterable[Hashable] | None = None,
    splits: Iterable[str | None] | None = None,
    exact_labels: bool = False,
) -> Corpus:
    """Return a new corpus of the texts. Given labels and splits replace a corpus's own."""
    if not isinstance(texts, Corpus):
        corpus = Corpus(texts, labels, splits, exact_labels=exact_labels)
        tokens = [t for text in corpus.texts[:100] if not isinstance(text, str) for t in text]
        if 3 * sum(len(token.split()) > 4 for token in tokens) > len(tokens):
            raise InputError(
                "Each string in a document's list is one token, but these hold whole sentences. "
                "For several text columns, pass a DataFrame. For tokens, pass Corpus(texts)."
            )
        return corpus
    corpus = Corpus(
        texts.texts,
        texts.labels if labels is None else labels,
        texts.splits if splits is None else splits,
        texts.ids,
        exact_labels=exact_labels or labels is None,
    )
    return _with_columns(corpus, texts, range(len(texts)))


def _with_columns(corpus: Corpus, source: Corpus, rows: Sequence[int]) -> Corpus:
    """Return the corpus, which holds these rows of ``source``, with their other columns too."""
    corpus.text_columns = source.text_columns
    corpus.id_column = source.id_column
    corpus.unnamed = [source.unnamed[row] for row in rows]
    corpus.kept = select_cells(source.kept, rows)
    corpus.links = select_cells(source.links, rows)
    corpus.nodes = select_cells(source.nodes, rows)
    return corpus


def add_edge_index(corpus: Corpus, edge_index: Any) -> None:
    """Give the corpus any links by position as its column ``"links"``, in place."""
    if edge_index is None:
        return
    if "links" in corpus.links:
        raise InputError('edge_index becomes the links column "links". Rename the other.')
    corpus.links["links"] = _targets_by_source(edge_index, corpus.as_links().keys)


def _targets_by_source(edge_index: Any, keys: Sequence[str]) -> list[Cell]:
    """Return the keys of the documents that each one links to."""
    ends = np.asarray(edge_index.cpu() if hasattr(edge_index, "cpu") else edge_index)
    if ends.ndim != 2 or len(ends) != 2 or (ends.size and ends.dtype.kind not in "iu"):
        raise InputError(
            f"edge_index must hold whole numbers in the shape [2, links], not {ends.dtype} in the "
            f"shape {list(ends.shape)}."
        )
    if ends.size and not 0 <= ends.min() <= ends.max() < len(keys):
        raise InputError(
            f"edge_index must hold positions from 0 to {len(keys) - 1}, but it has "
            f"{ends.min()} to {ends.max()}."
        )
    targets: list[list[str]] = [[] for _ in keys]
    for source, target in ends.T.tolist():
        targets[source].append(keys[target])
    return [tuple(cell) for cell in targets]


def select_columns(table: Any, trained: Sequence[str]) -> pd.DataFrame:
    """Return the table's columns that a model was trained on.

    A table with a single column is accepted under any name, unless the model needs several.
    """
    names = {str(name): name for name in table.columns}
    if trained and names.keys() >= set(trained):
        return table[[names[name] for name in trained]]
    if len(names) == 1 and len(trained) < 2:
        return table
    wanted = f"the columns {listing(trained)}" if trained else "one column"
    raise InputError(f"The model was trained on {wanted}, and this table has {listing(names)}.")


def join_columns(cells: Sequence[Any]) -> Any:
    """Return a row's cells as one text, with a blank line between them."""
    if len(cells) == 1:
        return cells[0]
    filled = [cell for cell in cells if not is_missing(cell)]
    lists = list | tuple | np.ndarray
    return "\n\n".join(" ".join(map(str, c)) if isinstance(c, lists) else str(c) for c in filled)


def training_labels(corpus: Corpus, transductive: bool) -> dict[int, Hashable]:
    """Return the label of each row that training may read, keyed by the row's position.

    All training reads labels through this function. A test row is left out or, if ``transductive``,
    kept without its label.
    """
    return {
        row: None if split == "test" else label
        for row, (label, split) in enumerate(zip(corpus.labels, corpus.splits, strict=True))
        if transductive or split != "test"
    }


def check_labelled(labels: Iterable[Hashable]) -> None:
    if not any(map(each_label, labels)):
        raise InputError(
            "There are no training rows: no document outside a test split has a label."
        )


def plain_texts(texts: Iterable[Document]) -> list[str]:
    return [text if isinstance(text, str) else " ".join(text) for text in texts]


def is_legible(text: Document) -> bool:
    return any(character.isalnum() for character in "".join(text))


def label_text(label: object) -> str:
    """Return a label as text for a file or a page. Several labels are joined by ``|``."""
    if label is None:
        return ""
    return "|".join(sorted(map(str, label))) if isinstance(label, list | Set) else str(label)


def fold(name: object) -> str:
    """Return the name case-folded, stripped and in Unicode's NFKC form, for comparisons."""
    return unicodedata.normalize("NFKC", str(name)).casefold().strip()


def text_key(text: Document) -> bytes:
    """Return a hash that is equal for copies of a text, whatever their case and spacing."""
    words = fold(text if isinstance(text, str) else " ".join(text)).split()
    return hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=8).digest()


def number_copies(texts: Iterable[Document]) -> np.ndarray:
    """Return, for each text, the position of its first copy."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(text_key(text), row) for row, text in enumerate(texts)])


def _column(name: str, values: Iterable[object]) -> list[Any]:
    if isinstance(values, str | bytes):
        raise InputError(f"{name} must be a list with one entry per document, not one string.")
    if isinstance(values, pd.DataFrame | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(
            f"{name} must be a list or one column, with an entry per document, "
            f"not a {type(values).__name__}."
        )
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    return values.tolist() if hasattr(values, "tolist") else list(values)


def too_long(what: str) -> InputError:
    return InputError(
        f"{what} is longer than a document may be: {MAX_DOCUMENT:,} characters. Cut it into parts."
    )


def _document(text: object, row: int) -> Document:
    if isinstance(text, str | list | tuple) and len(text) > MAX_DOCUMENT:
        raise too_long(f"Text {row}")
    if isinstance(text, str):
        return text
    if is_missing(text):
        return ""
    if isinstance(text, list | tuple | np.ndarray) and all(isinstance(t, str) for t in text):
        return [str(token) for token in text]
    raise InputError(
        f"Text {row} is {text!r:.60}, but a document must be a string or a list of strings."
    )


def _split(split: object, document: str) -> str | None:
    if is_missing(split):
        return None
    if fold(split) not in SPLITS:
        raise InputError(
            f"Document {document} is in the split {split!r:.60}. Use train, val or test."
        )
    return SPLITS[fold(split)]
