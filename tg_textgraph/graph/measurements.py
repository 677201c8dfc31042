"""The decision whether numeric labels are regression targets or the names of classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tg_textgraph._errors import InputError, check_choice, listing
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, Document, as_corpus

TASKS = ("classification", "regression")
# Up to this many distinct whole numbers are taken for classes, however few the rows are.
_FEW_VALUES = 20


def corpus_and_targets(
    texts: Corpus | Iterable[Document],
    labels: Any,
    splits: Iterable[str | None] | None,
    *,
    task: str | None,
    val_size: float,
    test_size: float,
    seed: int,
) -> tuple[Corpus, Targets]:
    """Return the corpus and its targets, from the arguments of a builder or a dataset."""
    check_choice("task", task, [*TASKS, None])
    if hasattr(labels, "detach"):  # The labels are a tensor.
        labels = labels.detach().cpu().numpy()
    if hasattr(labels, "__next__"):
        labels = list(labels)
    given = texts.labels if labels is None and isinstance(texts, Corpus) else labels
    values = None if task == "classification" else _measurements(given, task == "regression")
    if values is None:
        corpus = as_corpus(texts, labels, splits)
        return corpus, Targets.from_corpus(corpus, val_size, test_size, seed)
    corpus = as_corpus(texts, [None] * len(values), splits)
    if values.ndim == 1:
        corpus.labels = [None if np.isnan(value) else value for value in values.tolist()]
    return corpus, Targets.from_measurements(corpus, values, val_size, test_size, seed)


def _measurements(labels: Any, is_required: bool) -> np.ndarray | None:
    """Return the labels as floats, with NaN for the missing ones, or ``None`` for classes."""
    try:
        cells = _cells(labels)
        missing = pd.isna(cells) | np.vectorize(_is_blank, otypes=[bool])(cells)
        values = np.where(missing, np.nan, cells).astype(float)
    except (TypeError, ValueError) as error:
        if not is_required:
            return None
        raise InputError(
            f"Regression needs a number, or an equally long row of numbers, for each text: {error}."
        ) from error
    if not is_required and not _are_measurements(cells[~missing], values[~missing], cells.ndim):
        return None
    if (np.abs(values) > np.finfo(np.float32).max).any():
        raise InputError("Some targets are infinite or too large for float32. Use NaN for none.")
    return values


def _cells(labels: Any) -> np.ndarray:
    """Return one cell or one row of cells for each text. Rows of no label get empty cells."""
    if isinstance(labels, list | tuple | pd.Series):
        rows = [row for row in labels if isinstance(row, list | tuple | np.ndarray)]
        labels = [[None] * len(rows[0]) if rows and row is None else row for row in labels]
    cells = np.array(labels, object)
    if cells.ndim not in (1, 2) or not cells.size:
        raise ValueError("there are none")
    return cells


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _are_measurements(cells: np.ndarray, values: np.ndarray, dimensions: int) -> bool:
    distinct = np.unique(values[np.isfinite(values)])
    has_fractions = bool((distinct % 1).any())
    are_many = len(distinct) > max(_FEW_VALUES, len(values) / 2)
    are_floats = any(isinstance(cell, float | np.floating) for cell in cells)
    if dimensions == 2:  # Rows without floats are lists of labels, or indicators.
        return are_floats and (has_fractions or are_many)
    if not has_fractions and not are_many:
        return False
    if are_floats or (has_fractions and are_many):
        return True
    raise InputError(
        f"The labels, such as {listing(cells[:3].tolist())}, may be measurements or the names of "
        'classes. Choose with task="regression" or task="classification".'
    )
