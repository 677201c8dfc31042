"""One run of ``assign``: it trains the classifier, and files the corpus from the same vectors."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError, option
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import LISTS, SINGLE, Labels
from tg_textgraph.classify.learner import Outputs, TrainingSet
from tg_textgraph.graph.targets import Targets
from tg_textgraph.taxonomy.filing import mentions, missing
from tg_textgraph.taxonomy.filing.result import Assignment, Filing
from tg_textgraph.taxonomy.filing.self_training import SelfTraining
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, unit
from tg_textgraph.taxonomy.tree import ROOT, Taxonomy
from tg_textgraph.text.corpus import Corpus, Document
from tg_textgraph.text.terms.sentences import split_sentences

# A model learns from a sample of this many texts, or of this many scores for a large tree.
_MOST_TEXTS, _MOST_SCORES = 30_000, 60_000_000
_MOST_EXAMPLE_SCORES = 2_000_000
_MOST_MENTIONED_TOPICS = 500
_LABELS_TO_TRUST, _SMALL_CORPUS = 5, 3000


@dataclass
class Run:
    """``learner`` is the classifier's, and ``known`` marks each labelled document's topics."""

    taxonomy: Taxonomy
    corpus: Corpus
    known: sparse.csr_array
    graph: TopicGraph
    classifier: TextGraphClassifier
    learner: Any
    min_fit: float
    started: float = field(default_factory=time.perf_counter)

    def one_topic_each(self) -> Filing:
        topics, owners = self.graph.topics, np.arange(len(self.corpus))
        rows = self._encode(self.corpus.texts, owners)
        vectors, known = self.vectors.select(rows), self.known[rows]
        misfit = missing.misfit(self.graph, vectors, known, self.min_fit) if self.min_fit else None
        features = np.hstack([vectors.graph, self.features[rows]], dtype=np.float32)
        weights = SelfTraining(self.graph, vectors, features, known).fit(misfit)

        labels = Labels(
            [ROOT, *topics.labels], SINGLE, [-1, *(p + 1 for p in topics.parents)], True
        )
        shown = np.arange(0, len(rows), len(rows) * len(topics) // _MOST_EXAMPLE_SCORES + 1)
        best = (features[shown] @ weights["weight"] + weights["bias"]).argmax(axis=1)
        examples = self._training_set(rows[shown], owners, labels, best)
        self._adopt(labels, self.learner.adopt(weights, examples, self.seconds))

        number = {label: i for i, label in enumerate(topics.labels)}
        assignments: list[Assignment] = []
        for probabilities in map(self.classifier.fitted.probabilities, self._outputs()):
            for chances, label, confidence in zip(
                probabilities, *labels.choose(probabilities), strict=True
            ):
                row, topic = len(assignments), number.get(label)
                own = self._given(row)
                if len(own) and not any(self._is_under(topic, other) for other in own):
                    topic, confidence = (
                        own[chances[own + 1].argmax()],
                        1.0,
                    )  # The user's label stands.
                assignments.append(self._assignment(row, topic, confidence))
        return self._filing(assignments, [], None, self.vectors.best)

    def several_topics_each(self) -> Filing:
        topics, (sentences, owners) = self.graph.topics, split_sentences(self.corpus.texts)
        rows = self._encode(sentences, owners)
        scores = mentions.evidence(
            self.graph, [sentences[i] for i in rows], self.vectors.select(rows)
        )
        chosen = mentions.pseudo_labels(scores, owners[rows], self.known, self.graph, self.min_fit)
        counts = chosen.sum(axis=0)
        used = np.sort(
            np.argsort(-counts, kind="stable")[
                : min(np.count_nonzero(counts), _MOST_MENTIONED_TOPICS)
            ]
        )
        if not len(used):
            raise InputError(
                f"No sentence speaks of any topic. Give aliases, or lower {option('min_fit')}."
            )
        labels = Labels([topics.labels[i] for i in used], LISTS)
        examples = self._training_set(rows, owners, labels, chosen[:, used].astype(np.int8))
        # The more labels there are, the less the guesses count. A small corpus is fitted closely.
        labelled = (self.known.sum(axis=1) > 0)[owners[rows], None]
        guessed = (1 + self.known.nnz / (_LABELS_TO_TRUST * len(used))) ** -2
        weights = np.where(labelled, 1, guessed) * np.clip(_SMALL_CORPUS / len(rows), 1, 30)
        fit = self.learner.fit(examples._replace(weights=weights))
        self._count_repeats()
        self._adopt(labels, fit, by_sentence=True, priors=np.zeros(len(used)))

        parts = (part._replace(embeddings=part.embeddings[:, :1]) for part in self._outputs())
        outputs, best = Outputs(*map(np.concatenate, zip(*parts, strict=True))).pooled(owners)
        assignments, places, evidence = [], [], []
        for row, chances in enumerate(self.classifier.fitted.probabilities(outputs)):
            found = {
                int(used[i]): i for i in np.argsort(-chances, kind="stable") if chances[i] > 0.5
            }
            own = self._given(row).tolist()
            kept = [t for t in found if not own or any(self._is_under(t, other) for other in own)]
            given = [other for other in own if not any(self._is_under(t, other) for t in kept)]
            places.append(
                [self._assignment(row, t, 1.0) for t in given]
                + [self._assignment(row, t, chances[found[t]]) for t in kept]
            )
            assignments.append(
                next(iter(places[-1]), self._assignment(row, None, 1 - chances.max()))
            )
            shown = {
                t: sentences[best[row, np.searchsorted(used, t)]] if t in used else ""
                for t in [*given, *kept]
            }
            evidence.append({topics.labels[t]: str(sentence) for t, sentence in shown.items()})
        means = unit(
            np.add.reduceat(self.vectors.best, np.flatnonzero(np.diff(owners, prepend=-1)))
        )
        return self._filing(assignments, places, evidence, means)

    def _count_repeats(self) -> None:
        """Keep a word private in the model of sentences if only one whole document has it."""
        words = self.learner.graph.words_
        in_sentences = self.learner.graph.document_frequency(words)
        in_documents = self.graph.graph.document_frequency(words)
        copies = self.graph.graph.repeats_
        counts = zip(words, (in_sentences - in_documents).tolist(), strict=True)
        self.learner.graph.repeats_ = {word: more + copies.get(word, 0) for word, more in counts}

    def _encode(self, texts: list[Document], owners: np.ndarray) -> np.ndarray:
        """Encode every text, once. Return those to learn from: labelled documents' come first."""
        self.texts, self.vectors = texts, self.graph.vectors(texts)
        self.features, usable = self.vectors.encoder, self.graph.usable(texts, self.vectors)
        if encoder := self.graph.encode:
            self.learner.features, self.features = Features.of(encoder, self.features)  # type: ignore[arg-type]
        if not usable.any():
            raise InputError("No document has a word to go by. Check the text column.")
        self.usable, self.seconds = (
            np.bincount(owners, usable) > 0,
            time.perf_counter() - self.started,
        )
        rank = np.random.default_rng(self.classifier.seed).random(len(self.corpus)) - (
            self.known.sum(axis=1) > 0
        )
        order = np.argsort(rank[owners], kind="stable")
        return np.sort(
            order[usable[order]][: min(_MOST_TEXTS, _MOST_SCORES // len(self.graph.topics))]
        )

    def _training_set(
        self, rows: np.ndarray, owners: np.ndarray, labels: Labels, y: np.ndarray
    ) -> TrainingSet:
        texts, ids = [self.texts[i] for i in rows], [self.corpus.ids[i] for i in owners[rows]]
        targets = Targets(labels.classes, y, np.full(len(rows), "train"))
        return TrainingSet(texts, ids, self.features[rows], targets, np.ones((len(rows), 1)))

    def _adopt(self, labels: Labels, fit: Any, **changes: Any) -> None:
        self.classifier.adopt_fit(
            self.learner, labels, fit, self.started, self.corpus.text_columns, **changes
        )

    def _outputs(self) -> Iterator[Outputs]:
        fitted = self.classifier.fitted
        for start in range(0, len(self.texts), fitted.rows_at_once):
            rows = slice(start, start + fitted.rows_at_once)
            yield fitted.predict_encoded(self.texts[rows], self.features[rows])

    def _given(self, row: int) -> np.ndarray:
        """The topics that a document's own labels name."""
        return self.known.indices[self.known.indptr[row] : self.known.indptr[row + 1]]

    def _is_under(self, topic: int | None, other: int) -> bool:
        paths = self.graph.topics.paths
        return topic is not None and paths[topic][: len(paths[other])] == paths[other]

    def _assignment(self, row: int, topic: int | None, confidence: float) -> Assignment:
        topics = self.graph.topics
        label, path = (None, ()) if topic is None else (topics.labels[topic], topics.paths[topic])
        return Assignment(self.corpus.ids[row], label, path, float(confidence))

    def _filing(
        self,
        assignments: list[Assignment],
        places: list[list[Assignment]],
        evidence: Any,
        vectors: np.ndarray,
    ) -> Filing:
        unfiled = np.flatnonzero(self.usable & [not a.path for a in assignments])
        taken = [*(node.name for node in self.taxonomy), *self.taxonomy.rejected]
        branches = missing.propose(self.graph, self.corpus.texts, vectors, unfiled, taken)
        filed = self.taxonomy, self.corpus, assignments, self.classifier, self.graph
        return Filing(*filed, places, evidence, branches)
