"""A corpus that is encoded once, both to train a filing model and to be filed by it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError
from tg_textgraph.classify.features import Features, Passages
from tg_textgraph.classify.labels import Labels
from tg_textgraph.classify.model import Model, Prediction
from tg_textgraph.classify.training import TrainingSet
from tg_textgraph.graph.targets import Targets
from tg_textgraph.taxonomy.filing.result import Assignment
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors
from tg_textgraph.text.corpus import Corpus, Document

# A model learns from a sample of this many texts, or of this many scores for a large tree.
_MOST_TEXTS = 30_000
_MOST_SCORES = 60_000_000


@dataclass(frozen=True, kw_only=True)
class EncodedCorpus:
    """The documents to file, as the passages that a model scores: whole texts, or sentences.

    Attributes:
        known: ``[documents, topics]``, 1 where a document's own label names the topic.
        texts: The passages.
        owners: The position of each passage's document.
        vectors: Each passage's vectors in the spaces of the topic graph.
        centred: Each passage's vector as ``features`` gives it to the model.
        usable: Whether each document has a passage that can be read.
        sample: The passages to learn from. Those of labelled documents are taken first, and those
            of unlabelled copies are left out.
        started: The value of ``time.perf_counter`` when the encoding began.
        seconds: The time that the encoding took.
    """

    corpus: Corpus
    known: sparse.csr_array
    graph: TopicGraph
    features: Features
    texts: list[Document]
    owners: np.ndarray
    vectors: Vectors
    centred: np.ndarray
    usable: np.ndarray
    sample: np.ndarray
    started: float
    seconds: float

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        known: sparse.csr_array,
        is_original: np.ndarray,
        graph: TopicGraph,
        by_sentence: bool,
    ) -> Self:
        """Split the corpus into passages, and encode each of them.

        ``is_original`` is false for a document's later copies, which would outweigh the rest of a
        small corpus.
        """
        started = time.perf_counter()
        features = Features(by_sentence=by_sentence)
        texts, owners, _ = features.passages(corpus.texts)
        if owners is None:
            owners = np.arange(len(corpus))
        vectors = graph.vectors(texts)
        labelled = known.sum(axis=1) > 0
        centred = vectors.encoder
        if graph.encoder:
            features, _ = Features.fit(graph.encoder, vectors.encoder[is_original[owners]])
            centred = normalize(vectors.encoder - features.mean)
            features = replace(features, by_sentence=by_sentence)
        usable = graph.usable(texts, vectors)
        if not usable.any():
            raise InputError("No document has a word to go by. Check the text column.")

        priority = np.random.default_rng(graph.graph.seed).random(len(corpus))
        priority[labelled] -= 1
        order = np.argsort(priority[owners], kind="stable")
        teaches = usable & (is_original | labelled)[owners]
        most = min(_MOST_TEXTS, _MOST_SCORES // len(graph.topics))
        return cls(
            corpus=corpus,
            known=known,
            graph=graph,
            features=features,
            texts=texts,
            owners=owners,
            vectors=vectors,
            centred=centred,
            usable=np.bincount(owners, usable) > 0,
            sample=np.sort(order[teaches[order]][:most]),
            started=started,
            seconds=time.perf_counter() - started,
        )

    @property
    def labelled(self) -> np.ndarray:
        """Whether each document has a label of its own."""
        return self.known.sum(axis=1) > 0

    def given_topics(self, row: int) -> list[int]:
        """Return the topics that one document's own labels name."""
        return self.known.indices[self.known.indptr[row] : self.known.indptr[row + 1]].tolist()

    def training_set(
        self, rows: np.ndarray, labels: Labels, y: np.ndarray, weights: np.ndarray
    ) -> TrainingSet:
        """Return some of the passages as a training set, with ``y`` as their labels."""
        return TrainingSet(
            texts=[self.texts[row] for row in rows],
            ids=[self.corpus.ids[owner] for owner in self.owners[rows]],
            vectors=self.centred[rows],
            targets=Targets(labels.classes, y, np.full(len(rows), "train")),
            weights=weights,
            features=self.features,
            labels=labels,
            text_columns=self.corpus.text_columns,
            started=self.started,
        )

    def predictions(self, model: Model) -> Iterator[tuple[range, Prediction]]:
        """Yield runs of documents with the model's prediction for each run, in order."""
        documents = len(self.corpus)
        step = max(model.rows_at_once // math.ceil(len(self.texts) / documents), 1)
        for start in range(0, documents, step):
            rows = range(start, min(start + step, documents))
            first, last = np.searchsorted(self.owners, [rows.start, rows.stop])
            owners = self.owners[first:last] - start if self.features.by_sentence else None
            passages = Passages(self.texts[first:last], owners, self.centred[first:last])
            yield rows, model.predict(passages)

    def assignment(self, row: int, topic: int | None, confidence: float) -> Assignment:
        """Return the record of one document's place, which is nowhere if ``topic`` is ``None``."""
        name = self.corpus.ids[row]
        if topic is None:
            return Assignment(name, None, (), float(confidence))
        topics = self.graph.topics
        return Assignment(name, topics.labels[topic], topics.paths[topic], float(confidence))
