"""Class numbers, and the split of the documents into training, validation and test."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_share, listing
from tg_textgraph.text import Corpus
from tg_textgraph.text.corpus import fold

UNLABELLED = -1


@dataclass(frozen=True)
class Targets:
    """Per document, its class number and its split; ``-1`` and ``""`` if it has no label."""

    classes: list[Hashable]
    y: np.ndarray
    splits: np.ndarray

    @classmethod
    def from_corpus(cls, corpus: Corpus, val_size: float, test_size: float, seed: int) -> "Targets":
        """Keep the corpus's own splits, and draw from the training rows those it lacks."""
        check_share("val_size", val_size)
        check_share("test_size", test_size)
        classes = _sorted(set(corpus.labels) - {None})
        number = {label: i for i, label in enumerate(classes)}
        y = np.array([number.get(label, UNLABELLED) for label in corpus.labels])
        splits = np.array([split or "train" for split in corpus.splits], dtype="U5")
        splits[y == UNLABELLED] = ""
        targets = cls(classes, y, splits)
        if classes:
            targets._check(corpus)
        random = np.random.default_rng(seed)
        if "test" not in splits:
            targets._hold_out("test", test_size, random, stratify=True)
        if "val" not in splits:
            targets._hold_out("val", val_size, random, stratify=False)
        return targets

    def attach(self, data: Data) -> Data:
        """Set ``y`` and the three masks on a graph whose first nodes are the documents."""
        others = (0, data.num_nodes - len(self.y))
        data.y = torch.from_numpy(np.pad(self.y, others, constant_values=UNLABELLED)).long()
        for split in ("train", "val", "test"):
            data[f"{split}_mask"] = torch.from_numpy(np.pad(self.splits == split, others))
        return data

    def _hold_out(
        self, split: str, share: float, random: np.random.Generator, stratify: bool
    ) -> None:
        """Move a share of the training rows to ``split``, leaving each class at least one."""
        rows = random.permutation(np.flatnonzero(self.splits == "train"))
        if not len(rows):
            return
        classes = self.y[rows]
        sizes = np.bincount(classes)
        rank = np.empty_like(rows)  # How many rows of the same class come earlier.
        rank[np.argsort(classes, kind="stable")] = np.concatenate(list(map(np.arange, sizes)))
        order = np.arange(len(rows))
        if stratify:
            order = np.argsort((rank + 0.5) / sizes[classes], kind="stable")
        spare = order[(rank < sizes[classes] - 1)[order]]
        self.splits[rows[spare[: int(share * len(rows) + 1e-9)]]] = split

    def _check(self, corpus: Corpus) -> None:
        taught = set(self.y[self.splits == "train"].tolist())
        if not taught:
            raise InputError("There are no training rows: no labelled row is in the train split.")
        if len(taught) == 1:
            raise InputError(
                f"The training rows have one class only, {self.classes[min(taught)]!r}. "
                "A classifier needs at least two."
            )
        if untaught := [label for i, label in enumerate(self.classes) if i not in taught]:
            _warn(f"No training row has these labels, so none is learned: {listing(untaught)}.")
        spellings = defaultdict(list)
        for label in self.classes:
            spellings[fold(label).rstrip(".")].append(label)
        if alike := [listing(group) for group in spellings.values() if len(group) > 1]:
            _warn(
                "These labels differ only in case, outer spaces or the like, and count as "
                f"separate classes: {'; '.join(alike)}."
            )
        rows = zip(corpus.labels, corpus.splits, strict=True)
        unsplit = sum(label is not None and split is None for label, split in rows)
        if unsplit and any(corpus.splits):
            _warn(f"Labelled rows with no split are used for training: {unsplit} of them.")


def _sorted(labels: Iterable[Any]) -> list[Hashable]:
    try:
        return sorted(labels)
    except TypeError:  # Python labels may mix types that have no common order.
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)
