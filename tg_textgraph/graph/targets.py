"""Class numbers, and the split of the documents into training, validation and test."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tg_textgraph._errors import InputError, check_share, listing
from tg_textgraph.graph.splits import folds, hold_out
from tg_textgraph.text import Corpus
from tg_textgraph.text.corpus import each_label, number_copies
from tg_textgraph.text.label_doubts import look_alikes

if TYPE_CHECKING:
    from torch import Tensor
    from torch_geometric.data import Data

UNLABELLED = -1
MAX_CLASSES = 2500
# With fewer distinct texts than this, keeping copies together would leave too few to validate on.
# They are then kept together only when test rows are drawn.
_FEWEST_DISTINCT = 20


@dataclass(frozen=True)
class Targets:
    """The class number and the split of each document, or ``-1`` and ``""`` if it has no label.

    Where documents have several labels, ``y`` has a column of zeros and ones per class. For
    regression there are no classes, and ``y`` holds floats, with NaN for no label. Rows with the
    same number in ``copies`` have the same text, and are held out together.
    """

    classes: list[Hashable]
    y: np.ndarray
    splits: np.ndarray
    copies: np.ndarray | None = None

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        val_size: float,
        test_size: float,
        seed: int,
        classes: list[Hashable] | None = None,
        check: bool = True,
    ) -> Targets:
        """Return the corpus's targets. Splits that it lacks are drawn from its training rows."""
        classes = classes or _sorted(
            {name for label in corpus.labels for name in each_label(label)}
        )
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"There are {len(classes):,} different labels, such as {listing(classes[:3])}, and "
                f"at most {MAX_CLASSES:,} can be learned. Check the label column."
            )
        number = {label: i for i, label in enumerate(classes)}
        unlabelled = np.array([label is None for label in corpus.labels])
        if corpus.multi_label:
            y = np.zeros((len(corpus), len(classes)), np.int8)
            for row, labels in enumerate(corpus.labels):
                y[row, [number[label] for label in each_label(labels)]] = 1
            y[unlabelled] = UNLABELLED
        else:
            y = np.array([number.get(label, UNLABELLED) for label in corpus.labels])
        targets = cls(classes, y, _own_splits(corpus, unlabelled), number_copies(corpus.texts))
        if classes and check:
            targets._check(corpus)
        return targets._drawn(val_size, test_size, seed)

    @classmethod
    def from_measurements(
        cls, corpus: Corpus, values: np.ndarray, val_size: float, test_size: float, seed: int
    ) -> Targets:
        """Return regression targets, split as in :meth:`from_corpus`."""
        unlabelled = np.isnan(values).reshape(len(values), -1).any(axis=1)
        splits = _own_splits(corpus, unlabelled)
        if "train" not in splits:
            raise InputError("There are no training rows: no row of the train split has a target.")
        targets = cls([], values.astype(np.float32), splits, number_copies(corpus.texts))
        return targets._drawn(val_size, test_size, seed)

    def _drawn(self, val_size: float, test_size: float, seed: int) -> Targets:
        check_share("val_size", val_size)
        check_share("test_size", test_size)
        random = np.random.default_rng(seed)
        targets = self.holding_out("test", test_size, random)
        if len(self._distinct(np.flatnonzero(self.splits == "train"))) < _FEWEST_DISTINCT:
            targets = replace(targets, copies=None)
        return targets.holding_out("val", val_size, random)

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def multi_label(self) -> bool:
        return self.y.ndim == 2

    def members(self) -> np.ndarray:
        """Return a boolean matrix ``[documents, classes]`` of each document's classes."""
        return self.y > 0 if self.multi_label else self.y[:, None] == np.arange(len(self.classes))

    def labels_of(self, y: np.ndarray) -> list[Hashable]:
        """Return the labels that values in the form of ``y`` stand for, as a corpus holds them."""
        if self.multi_label:
            return [frozenset(self.classes[i] for i in np.flatnonzero(row)) for row in y]
        return [self.classes[number] for number in y]

    def strata(self) -> np.ndarray:
        """Return one class for each row, to stratify by.

        A row with several labels gets its rarest. Rows with an empty set of labels form an extra
        class.
        """
        if self.is_regression:
            return np.zeros(len(self.y), int)
        if not self.multi_label:
            return self.y
        members = self.members()
        rarest = np.where(members, members.sum(axis=0), np.inf).argmin(axis=1)
        return np.where(members.any(axis=1), rarest, len(self.classes))

    def holding_out(self, split: str, share: float, random: np.random.Generator) -> Targets:
        """Return targets with a share of the training rows moved to ``split``, if it is empty."""
        rows = np.flatnonzero(self.splits == "train")
        # A test row must not be a copy of a validation row, which is also learned from.
        if split == "test" and self.copies is not None:
            rows = rows[~np.isin(self.copies[rows], self.copies[self.splits == "val"])]
        if split in self.splits or not len(rows):
            return self
        distinct = self._distinct(rows)
        splits = self.splits.copy()
        count = int(share * len(distinct) + 1e-9)
        drawn = hold_out(distinct, self.strata()[distinct], count, random, split == "test")
        splits[self._with_copies(drawn, rows)] = split
        return replace(self, splits=splits)

    def folds(self, count: int, random: np.random.Generator) -> list[np.ndarray]:
        """Return up to ``count`` disjoint, stratified folds of the training rows."""
        distinct = self._distinct(rows := np.flatnonzero(self.splits == "train"))
        drawn = folds(distinct, self.strata()[distinct], count, random)
        return [whole for fold in drawn if len(whole := self._with_copies(fold, rows))]

    def _distinct(self, rows: np.ndarray) -> np.ndarray:
        if self.copies is None:
            return rows
        return rows[np.sort(np.unique(self.copies[rows], return_index=True)[1])]

    def _with_copies(self, drawn: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the drawn rows and their copies, except those that would empty a class.

        That can happen because copies of a text may have different labels.
        """
        if self.copies is None:
            return drawn
        copies = self.copies[rows]
        strata = self.strata()[rows]
        taken = np.isin(copies, self.copies[drawn])
        return rows[taken & ~np.isin(copies, copies[~np.isin(strata, strata[~taken])])]

    def tensor(self) -> Tensor:
        """Return ``y`` in the type that torch's losses take."""
        import torch

        y = torch.from_numpy(self.y)
        return y if self.is_regression else y.long()

    def attach(self, data: Data, nodes: np.ndarray | None = None) -> Data:
        """Return the graph with ``y`` and the three masks set in place.

        ``nodes`` are the documents' node numbers. By default, the documents are the first nodes.
        """
        import torch

        nodes = np.arange(len(self.y)) if nodes is None else nodes
        y = self.tensor()
        missing = torch.nan if self.is_regression else UNLABELLED
        data.y = y.new_full((data.num_nodes, *y.shape[1:]), missing)
        data.y[nodes] = y
        for split in ("train", "val", "test"):
            data[f"{split}_mask"] = torch.zeros(data.num_nodes, dtype=torch.bool)
            data[f"{split}_mask"][nodes[self.splits == split]] = True
        return data

    def _check(self, corpus: Corpus) -> None:
        taught = set(np.flatnonzero(self.members()[self.splits == "train"].any(axis=0)).tolist())
        if not taught:
            raise InputError("There are no training rows: no labelled row is in the train split.")
        if len(taught) == 1:
            raise InputError(
                f"The training rows have one class only, {self.classes[min(taught)]!r}. "
                "A classifier needs at least two."
            )
        if untaught := [label for i, label in enumerate(self.classes) if i not in taught]:
            _warn(f"No training row has these labels, so none is learned: {listing(untaught)}.")
        if alike := "; ".join(map(listing, look_alikes(self.classes))):
            _warn(f"These labels look alike, and count as separate classes: {alike}.")
        rows = zip(corpus.labels, corpus.splits, strict=True)
        unsplit = sum(label is not None and split is None for label, split in rows)
        if unsplit and any(corpus.splits):
            _warn(f"Labelled rows with no split are used for training: {unsplit} of them.")


def _own_splits(corpus: Corpus, unlabelled: np.ndarray) -> np.ndarray:
    splits = np.array([split or "train" for split in corpus.splits], dtype="U5")
    splits[unlabelled] = ""
    return splits


def _sorted(labels: Iterable[Any]) -> list[Hashable]:
    try:
        return sorted(labels)
    except TypeError:  # Python labels may mix types that have no common order.
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=6)
