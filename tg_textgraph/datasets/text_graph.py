"""A user's corpus as a PyG dataset."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset

from tg_textgraph._errors import InputError, warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph.datasets import cache
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.graph.links import own_links
from tg_textgraph.graph.measurements import corpus_and_targets
from tg_textgraph.storage.files import check_writable
from tg_textgraph.text.corpus import Corpus, Document, add_edge_index, plain_texts
from tg_textgraph.text.reading.files import read_corpus

# The texts that ``pandas.read_csv`` takes for missing values, in lower case.
_READ_AS_MISSING = {"", "nan", "-nan", "na", "n/a", "#na", "#n/a", "<na>", "null", "none"}


class TextGraphDataset(InMemoryDataset):
    """A dataset that holds the one graph of a corpus, cached under ``root``.

    Args:
        root: The folder for cached graphs. ``None`` stores nothing.
        corpus: A file or folder for :func:`~tg_textgraph.text.read_corpus`, a
            :class:`~tg_textgraph.text.Corpus`, or a list of texts.
        labels: One per text, if the corpus brings none.
        splits: One per text, if the corpus brings none.
        preset: ``"paper"`` or ``"paper-mr"``, for the papers' preprocessing and pair counting.
        val_size: The share of training rows drawn for validation, if no row is marked so.
        test_size: The share of labelled rows drawn for testing, if no row is marked so.
        task: ``"regression"`` keeps the labels as floats in ``y``, and ``"classification"``
            numbers them. By default, floats with fractions are for regression.
        links_column: A file's columns with the ids of the documents that a row links to.
        node_column: A file's columns of names, such as authors or tags. Each name is a node.
        edge_index: Links between documents by position, as a ``Corpus`` takes them.
        transform: Applied at every access, as in PyG.
        pre_transform: Applied once, after loading. Its result is not cached.
        force_reload: Build the graph even if it is cached.
        **options: Passed to :class:`~tg_textgraph.graph.TextGraphBuilder`, ``seed`` among them.

    Attributes:
        corpus: The documents.
        builder: The fitted builder.
        nodes: Which document, word, topic or name each node is.
        classes: The labels, in the order of their numbers in ``y``. Regression has none.

    Example:
        >>> dataset = TextGraphDataset(None, ["red apple", "fast car"], ["fruit", "vehicle"])
        >>> dataset[0].num_nodes, dataset.classes
        (6, ['fruit', 'vehicle'])
    """

    def __init__(
        self,
        root: StrPath | None,
        corpus: StrPath | Corpus | Iterable[Document],
        labels: Iterable[Hashable] | None = None,
        splits: Iterable[str | None] | None = None,
        *,
        preset: str | None = None,
        val_size: float = 0.1,
        test_size: float = 0.0,
        task: str | None = None,
        transform: Callable[[Data], Data] | None = None,
        pre_transform: Callable[[Data], Data] | None = None,
        force_reload: bool = False,
        links_column: str | Sequence[str] = (),
        node_column: str | Sequence[str] = (),
        edge_index: Any = None,
        **options: Any,
    ) -> None:
        # There is no `process` method: PyG's own caching would return stale graphs.
        folder = None if root is None else os.fspath(root)
        super().__init__(folder, transform, pre_transform, force_reload=force_reload)
        self.builder = TextGraphBuilder.from_preset(preset, **options)
        if isinstance(corpus, str | os.PathLike):
            corpus = read_corpus(corpus, links_column=links_column, node_column=node_column)
        elif links_column or node_column:
            raise InputError(
                "links_column and node_column name the columns of a file. For texts in memory, "
                "pass Corpus(texts, ids=..., links=..., nodes=...)."
            )
        self.builder.check_options()
        self.builder.check_effects()
        seed = self.builder.seed
        self.corpus, targets = corpus_and_targets(
            corpus, labels, splits, task=task, val_size=val_size, test_size=test_size, seed=seed
        )
        add_edge_index(self.corpus, edge_index)
        links = own_links(self.corpus)

        data = self._build() if root is None else self._load_or_build()
        data = targets.attach(self.builder.extend(data, self.corpus, links))
        self.nodes = self.builder.nodes_
        self._splits = targets.splits
        self.classes = self.builder.classes_ = targets.classes
        self.data = data if pre_transform is None else pre_transform(data)

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def text(self) -> list[str]:
        """A text for each node, as PyG's ``TAGDataset`` takes them.

        A document has its raw text, a topic its likeliest words, and any other node its name.
        ``TAGDataset`` passes them through a CSV file, so a text such as ``null``, which pandas
        would read as missing, ends in a line break.
        """
        topics = self.builder.topic_model_
        texts = [
            *plain_texts(self.corpus.texts),
            *self.nodes.words,
            *plain_texts(topics.top_words() if topics else []),
            *(name for names in self.nodes.named.values() for name in names),
        ]
        return [f"{text}\n" if text.strip().lower() in _READ_AS_MISSING else text for text in texts]

    @cached_property
    def name(self) -> str:
        """A name that changes with :attr:`text`. ``TAGDataset`` keeps its files under it."""
        return f"corpus-{hashlib.sha256(ascii(self.text).encode()).hexdigest()[:12]}"

    def get_idx_split(self) -> dict[str, Tensor]:
        """Return the labelled documents' nodes under ``"train"``, ``"valid"`` and ``"test"``."""
        splits = {"train": "train", "valid": "val", "test": "test"}
        return {k: torch.from_numpy(np.flatnonzero(self._splits == v)) for k, v in splits.items()}

    @property
    def raw_file_names(self) -> list[str]:
        return []

    @property
    def processed_file_names(self) -> str:
        return cache.file_name(self.corpus, self.builder)

    def _build(self) -> Data:
        data = self.builder.build_edges(self.corpus)
        warn_of_wordless(int(wordless_documents(data).sum()), len(self.corpus))
        return data

    def _load_or_build(self) -> Data:
        path = Path(self.processed_paths[0])
        if not self.force_reload and (data := cache.load(path, self.builder)) is not None:
            return data
        check_writable(path.parent)
        data = self._build()
        cache.save(path, data, self.builder)
        return data
