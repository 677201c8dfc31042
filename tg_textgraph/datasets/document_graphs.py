"""A corpus as a PyG dataset of many small graphs."""

import copy
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

import numpy as np
import torch
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.data.dataset import IndexType

from tg_textgraph._errors import InputError, check_choice, listing, without_effect
from tg_textgraph._files import StrPath
from tg_textgraph.graph.counts import Vocabulary
from tg_textgraph.graph.documents import window_graphs
from tg_textgraph.graph.measurements import corpus_and_targets
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.graph.relations import Vectors, padded
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, Document, training_labels
from tg_textgraph.text.reading.files import read_corpus
from tg_textgraph.text.vocabulary import Tokens

OPTIONS = (
    "tokenizer",
    "stop_words",
    "stemmer",
    "min_count",
    "max_df",
    "max_words",
    "window",
    "seed",
)
DEFAULTS: dict[str, Any] = {"window": 3, "stop_words": None}
SPLITS = ("train", "val", "test")


class WindowGraphs(InMemoryDataset):
    """One window graph for each tokenised text. With ``vectors``, ``x`` holds word vectors."""

    def __init__(
        self, tokens: Tokens, window: int, targets: Targets | None = None, vectors: Any = None
    ) -> None:
        super().__init__()
        data, self.slices = window_graphs(tokens, window)
        if targets is not None:
            data.y = targets.tensor()
            for split in SPLITS:
                data[f"{split}_mask"] = torch.from_numpy(targets.splits == split)
        self.slices |= {
            k: torch.arange(len(tokens) + 1) for k in set(data.keys()) - set(self.slices)
        }
        self.data = data
        self.words = tokens.words
        self.vectors: Any = None if vectors is None else padded(torch.as_tensor(vectors).float(), 1)

    @property
    def word_ids(self) -> np.ndarray:
        """The word id of each node of all the stored graphs."""
        return self._data.x[:, 0].cpu().numpy()

    @property
    def has_words(self) -> np.ndarray:
        """Whether each stored graph has any word, and not just the node that stands for none."""
        first_nodes = [0] if self.slices is None else self.slices["x"][:-1].numpy()
        return self.word_ids[first_nodes] < len(self.words)

    def get(self, idx: int) -> Data:
        graph = super().get(idx)
        if self.vectors is not None:
            self.vectors = self.vectors.to(graph.x.device)
            graph.x = self.vectors[graph.x[:, 0]]
        return graph

    def copy(self, idx: IndexType | None = None) -> Self:
        """Return a dataset with its own copy of the graphs, or of those that ``idx`` selects."""
        # PyG stores what `get` returns, which must be word ids again.
        with_ids = copy.copy(self)
        with_ids.vectors = None
        dataset = InMemoryDataset.copy(with_ids, idx)
        dataset.vectors = self.vectors
        return dataset

    def to(self, device: int | str | torch.device) -> Self:
        """Move the graphs to the device, and return the dataset."""
        self._data_list = None  # PyG refuses to move a dataset whose graphs it has cached.
        return super().to(device)


class DocumentGraphDataset(WindowGraphs):
    """A dataset with one graph for each document, as in TextING, for PyG's ``DataLoader``.

    Each node is a distinct word of the document. An edge's weight is the number of windows that
    contain both of its words. ``x`` is a column of ids below ``num_ids``, which are positions in
    ``words``. A document without a word gets a single node with the last id. ``y`` and the three
    masks have one row for each graph. The graphs are built in memory, and are not cached.

    Args:
        corpus: A file or folder, a :class:`~tg_textgraph.text.Corpus`, or a list of texts.
        labels: One per text, if the corpus brings none.
        splits: One per text, if the corpus brings none.
        features: A function from words to vectors, such as an encoder. ``x`` then holds these
            vectors, also for words that occur only in test rows or in new texts.
        val_size: The share of training rows drawn for validation, if no row is marked so.
        test_size: The share of labelled rows drawn for testing, if no row is marked so.
        task: ``"regression"`` keeps the labels as floats in ``y``, and ``"classification"``
            numbers them. By default, floats with fractions are for regression.
        transform: Applied at every access, as in PyG.
        **options: ``window`` (3), ``stop_words`` (none), and the builder's ``tokenizer``,
            ``stemmer`` and ``seed``. Without ``features``, its ``min_count``, ``max_df`` and
            ``max_words`` choose the words, from the texts outside the test rows.

    Example:
        >>> dataset = DocumentGraphDataset(["red apple", "a very fast car"], ["fruit", "vehicle"])
        >>> dataset[1].num_nodes, dataset[1].num_edges, len(dataset.split("train"))
        (4, 10, 2)
    """

    def __init__(
        self,
        corpus: StrPath | Corpus | Iterable[Document],
        labels: Iterable[Hashable] | None = None,
        splits: Iterable[str | None] | None = None,
        *,
        features: Vectors | None = None,
        val_size: float = 0.1,
        test_size: float = 0.0,
        task: str | None = None,
        transform: Callable[[Data], Data] | None = None,
        **options: Any,
    ) -> None:
        if unknown := [name for name in options if name not in OPTIONS]:
            raise InputError(f"{listing(unknown)} is not among the options {listing(OPTIONS)}.")
        self.options = GraphOptions(**DEFAULTS | options)
        self.features = features
        self.options.check_options()
        for name in ("min_count", "max_df", "max_words"):
            if features is not None and getattr(self.options, name) != getattr(GraphOptions, name):
                raise without_effect(name, "with features, which give every word a vector")
        texts = read_corpus(corpus) if isinstance(corpus, str | os.PathLike) else corpus
        seed = self.options.seed
        self.corpus, targets = corpus_and_targets(
            texts, labels, splits, task=task, val_size=val_size, test_size=test_size, seed=seed
        )
        tokens = self.options.tokenize(self.corpus)
        self.classes = targets.classes
        if features is None:
            rows = [i for i in training_labels(self.corpus, False) if targets.splits[i] != "test"]
            known = Vocabulary.of(tokens.select(np.array(rows, int))).choose(self.options)
            tokens = tokens.restrict(known.words)
        super().__init__(tokens, self.options.window, targets, features and features(tokens.words))
        self.num_ids = len(tokens.words) + 1
        self.transform = transform

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def copy(self, idx: IndexType | None = None) -> Self:
        dataset = super().copy(idx)
        chosen = self if idx is None else self.index_select(idx)
        dataset.corpus = self.corpus.select(chosen.indices())
        return dataset

    def split(self, name: str) -> Self:
        """Return the labelled graphs of the split ``"train"``, ``"val"`` or ``"test"``."""
        check_choice("name", name, SPLITS)
        return self.index_select(self._data[f"{name}_mask"][list(self.indices())])

    def graphs_of(self, texts: Corpus | Iterable[Document]) -> InMemoryDataset:
        """Return the graphs of new texts, with this dataset's word ids, features and transform."""
        tokens = self.options.tokenize(texts)
        tokens = tokens if self.features else tokens.restrict(self.words)
        vectors = self.features and self.features(tokens.words or [""])[: len(tokens.words)]
        graphs = WindowGraphs(tokens, self.options.window, None, vectors)
        graphs.transform = self.transform
        return graphs
