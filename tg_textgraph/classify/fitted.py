"""A trained classifier: all that prediction and explanation need, and nothing of training."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, check_stored, is_list_of, warn_of_wordless
from tg_textgraph.classify.abstention import Abstention, check_target
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.explanation import Explanation, Neighbour, passages, ranked, topic_names
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import INDICATORS, LISTS, SINGLE, Labels
from tg_textgraph.classify.learner import Learner, Outputs, Seen
from tg_textgraph.text.corpus import Corpus, Document, as_corpus
from tg_textgraph.text.terms.sentences import split_sentences

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

    from tg_textgraph.encoders.documents import Encoder

_TEXTS_AT_ONCE, _SCORES_AT_ONCE = 8192, 2**23
_MOST_EXAMPLES = 50_000


@dataclass(frozen=True)
class Examples:
    """Labelled training documents, without their texts. ``members`` marks their classes."""

    ids: list[str]
    members: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def of(cls, documents: Seen) -> Examples:
        targets, _, ids, rows, outputs = documents
        kept = np.flatnonzero(targets.splits[rows] != "")
        kept = kept[:: len(kept) // (_MOST_EXAMPLES + 1) + 1]
        return cls([ids[i] for i in kept], targets.members()[rows[kept]], outputs.embeddings[kept])

    def nearest(self, embedding: np.ndarray, count: int, labels: Labels) -> list[Neighbour]:
        if not (count and self.ids):
            return []
        similarity = normalize(self.embeddings) @ normalize(embedding[None])[0]
        rows = np.argsort(-similarity, kind="stable")[:count]
        names = labels.choose(self.members[rows].astype(float))[0]
        found = zip(rows, names, strict=True)
        return [Neighbour(self.ids[row], name, float(similarity[row])) for row, name in found]


class Labelled(NamedTuple):
    corpus: Corpus
    labels: list[Any]
    confidences: np.ndarray
    probabilities: np.ndarray
    #: For a model that reads by sentence, the sentence that shows each of a document's labels.
    evidence: list[dict[Hashable, str]] | None


@dataclass(frozen=True)
class Fitted:
    learner: Learner
    calibration: Calibration
    labels: Labels
    #: Each class's share of the training rows, for documents with no usable word.
    priors: np.ndarray
    examples: Examples
    abstention: Abstention
    #: The names of the columns that the training texts came from, if they had any.
    text_columns: list[str]
    #: Whether a document's score for a label is that of its best sentence.
    by_sentence: bool = False

    @property
    def rows_at_once(self) -> int:
        return min(_TEXTS_AT_ONCE, _SCORES_AT_ONCE // len(self.labels.classes))

    def predict(self, texts: list[Document]) -> Outputs:
        return self.read_sentences(texts)[0] if self.by_sentence else self._in_chunks(texts)

    def read_sentences(self, texts: list[Document]) -> tuple[Outputs, np.ndarray]:
        """Also ``[documents, classes]``, the best sentences."""
        sentences, owners = split_sentences(texts)
        outputs, best = self._in_chunks(sentences).pooled(owners)
        return outputs, np.array(sentences, object)[best]

    def _in_chunks(self, texts: list[Document]) -> Outputs:
        step = self.rows_at_once
        chunks = (texts[i : i + step] for i in range(0, len(texts), step))
        parts = [self.predict_encoded(chunk, self.learner.features(chunk)) for chunk in chunks]
        return Outputs(*map(np.concatenate, zip(*parts, strict=True)))

    def predict_encoded(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        outputs = self.learner.predict(texts, vectors)
        return outputs._replace(usable=self.learner.features.usable(texts, outputs.usable))

    @cached_property
    def module(self) -> torch.nn.Module:
        return self.learner.module()

    @cached_property
    def graph(self) -> Data:
        return self.learner.training_graph()

    def probabilities(self, outputs: Outputs) -> np.ndarray:
        found = self.calibration.probabilities(outputs.scores)
        return np.where(outputs.usable[:, None], found, self.priors)

    def choose(self, probabilities: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """A model of sentences is as confident as it is of its likeliest label, or of none."""
        labels, confidences = self.labels.choose(probabilities)
        if not self.by_sentence:
            return labels, confidences
        best = probabilities.max(axis=1)
        return labels, np.maximum(best, 1 - best)

    def predictions(self, outputs: Outputs, abstain: bool | float) -> Any:
        found = self.labels.predictions(probabilities := self.probabilities(outputs))
        if abstain is False:
            return found
        kept = self.answers(outputs, self.choose(probabilities)[1], abstain)
        if self.labels.form == INDICATORS:
            return found * kept[:, None]
        labels = _or_none(found if isinstance(found, list) else found.tolist(), kept)
        return labels if isinstance(found, list) else np.fromiter(labels, object)

    def answers(
        self, outputs: Outputs, confidences: np.ndarray, abstain: bool | float
    ) -> np.ndarray:
        """Which documents keep their labels."""
        if abstain is False:
            return np.ones(len(confidences), bool)
        return outputs.usable & self.abstention.answers(
            outputs.scores.max(axis=1), confidences, abstain
        )

    def stream(self, corpora: Iterable[Corpus], abstain: bool | float) -> Iterator[Labelled]:
        check_target(abstain)
        wordless = documents = 0
        for corpus in self._in_parts(corpora):
            if self.by_sentence:
                outputs, sentences = self.read_sentences(corpus.texts)
            else:
                outputs, sentences = self.predict(corpus.texts), None
            wordless, documents = wordless + int((~outputs.usable).sum()), documents + len(corpus)
            labels, confidences = self.choose(probabilities := self.probabilities(outputs))
            labels = _or_none(labels, self.answers(outputs, confidences, abstain))
            evidence = None if sentences is None else self._evidence(labels, sentences)
            yield Labelled(corpus, labels, confidences, probabilities, evidence)
        warn_of_wordless(wordless, documents)

    def _in_parts(self, corpora: Iterable[Corpus]) -> Iterator[Corpus]:
        for corpus in map(as_corpus, corpora):
            for start in range(0, len(corpus), step := self.rows_at_once):
                rows = range(start, min(start + step, len(corpus)))
                yield corpus if len(rows) == len(corpus) else corpus.select(rows)

    def _evidence(self, labels: list[Any], sentences: np.ndarray) -> list[dict[Hashable, str]]:
        number = {label: i for i, label in enumerate(self.labels.classes)}
        rows = zip(labels, sentences, strict=True)
        return [{label: best[number[label]] for label in own or ()} for own, best in rows]

    def explain(self, text: Document, label: Hashable | None, neighbours: int) -> Explanation:
        classes = self.labels.classes
        if self.by_sentence:
            whole, sentences = self.read_sentences([text])
            text = sentences[0, whole.scores.argmax() if label is None else classes.index(label)]
        vector = self.learner.features([text])
        outputs = self.predict_encoded([text], vector)
        probabilities = self.probabilities(outputs)[0]
        number = int(probabilities.argmax()) if label is None else classes.index(label)
        direction = (np.arange(len(classes)) == number).astype(float)
        if not self.labels.multi_label:
            direction -= direction.mean()
        usable, score = bool(outputs.usable[0]), float(outputs.scores[0] @ direction)
        parts = self.learner.explain(text, vector, direction * usable)
        names = topic_names(self.learner)
        explained = sum(parts.words.values()) + sum(parts.topics.values()) + parts.encoder
        nearest = self.examples.nearest(outputs.embeddings[0], neighbours * usable, self.labels)
        return Explanation(
            label=classes[number],
            probability=float(probabilities[number]),
            score=score,
            words=ranked(parts.words),
            phrases=ranked(parts.phrases),
            topics=ranked({names[topic]: value for topic, value in parts.topics.items()}),
            encoder=parts.encoder,
            base=score - explained,
            neighbours=nearest,
            passages=passages(self.learner, text, parts.words),
        )

    def state_dict(self) -> dict[str, Any]:
        encoder, mean = self.learner.features.encoder, self.learner.features.mean
        stored = (encoder.state_dict() if encoder else {"fingerprint": None}) | {"mean": mean}
        return {
            "labels": asdict(self.labels),
            "calibration": asdict(replace(self.calibration, held_out=None)),
            "abstention": vars(self.abstention),
            "text_columns": self.text_columns,
            "by_sentence": self.by_sentence,
            "priors": self.priors,
            "encoder": stored,
            "examples": vars(self.examples),
            "learner": self.learner.state_dict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], learner: Learner, encoder: Encoder | None) -> Self:
        saved = state["encoder"]
        if (encoder and encoder.fingerprint) != saved["fingerprint"]:
            raise InputError("The encoder is not the one that this model was trained with.")
        if encoder:
            encoder.load_state_dict(saved)
        learner.features = Features(encoder, state["encoder"]["mean"])
        learner.load_state_dict(state["learner"])
        self = cls(
            learner,
            Calibration(**state["calibration"]),
            Labels(**state["labels"]),
            state["priors"],
            Examples(**state["examples"]),
            Abstention(**state.get("abstention", {})),
            state.get("text_columns", []),
            state.get("by_sentence", False),
        )
        self._check()
        return self

    def _check(self) -> None:
        """Whatever was edited in ``model.json``, the arrays still have their sizes."""
        (classes, form, parents, greedy), calibration = astuple(self.labels), self.calibration
        numbers = [*calibration.knots, *calibration.slopes, calibration.intercept]
        numbers.append(self.abstention.floor or 0)
        width = self.predict([self.learner.words()[:1]]).scores.shape[1]
        check_stored(
            classes=is_list_of(classes, str, int, float, bool, type(None))
            and len(set(classes)) == len(classes) == len(self.priors) == width,
            forms_of_labels=form in (SINGLE, LISTS, INDICATORS)
            and calibration.multi_label is self.labels.multi_label,
            switches=is_list_of([greedy, self.by_sentence], bool),
            parents=parents is None
            or (
                is_list_of(parents, int)
                and len(parents) == width
                and all(-1 <= p < max(i, 1) for i, p in enumerate(parents))
            ),
            calibration_values=is_list_of(numbers, int, float)
            and np.isfinite(numbers).all()
            and len(calibration.slopes) == len(calibration.knots) + 1
            and min(calibration.slopes) > 0
            and isinstance(calibration.nonempty, bool),
            example_ids=is_list_of(self.examples.ids, str)
            and len(self.examples.ids) == len(self.examples.members),
            held_out_rows=all(isinstance(a, np.ndarray) for a in astuple(self.abstention)[:3]),
        )


def learn_abstention(calibration: Calibration, labels: Labels) -> Abstention:
    """From the rows that the calibration was fitted to."""
    if calibration.held_out is None or not len(calibration.held_out[0]):
        return Abstention()
    scores, members = calibration.held_out
    predicted, confidence = labels.choose(calibration.probabilities(scores))
    true = labels.choose(members.astype(float))[0]
    right = np.array([mine == given for mine, given in zip(predicted, true, strict=True)])
    return Abstention.of(scores.max(axis=1), confidence, right)


def _or_none(labels: list[Any], kept: np.ndarray) -> list[Any]:
    return [label if keep else None for label, keep in zip(labels, kept, strict=True)]
