"""A user's corpus as a PyG dataset."""

import os
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from torch_geometric.data import Data, InMemoryDataset

from tg_textgraph._errors import warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph.datasets import cache
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.graph.measurements import corpus_and_targets
from tg_textgraph.storage.files import check_writable
from tg_textgraph.text.corpus import Corpus, Document
from tg_textgraph.text.reading.files import read_corpus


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
        transform: Applied at every access, as in PyG.
        pre_transform: Applied once, after loading. Its result is not cached.
        force_reload: Build the graph even if it is cached.
        **options: Passed to :class:`~tg_textgraph.graph.TextGraphBuilder`, ``seed`` among them.

    Attributes:
        corpus: The documents.
        builder: The fitted builder.
        nodes: Which document, word or topic each node is.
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
        **options: Any,
    ) -> None:
        # There is no `process` method: PyG's own caching would return stale graphs.
        folder = None if root is None else os.fspath(root)
        super().__init__(folder, transform, pre_transform, force_reload=force_reload)
        self.builder = TextGraphBuilder.from_preset(preset, **options)
        texts = read_corpus(corpus) if isinstance(corpus, str | os.PathLike) else corpus
        self.builder.check_options()
        self.builder.check_effects()
        seed = self.builder.seed
        self.corpus, targets = corpus_and_targets(
            texts, labels, splits, task=task, val_size=val_size, test_size=test_size, seed=seed
        )

        data = self._build() if root is None else self._load_or_build()
        data = targets.attach(self.builder.extend(data, self.corpus))
        self.nodes = self.builder.nodes_
        self.classes = self.builder.classes_ = targets.classes
        self.data = data if pre_transform is None else pre_transform(data)

    @property
    def num_classes(self) -> int:
        return len(self.classes)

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
