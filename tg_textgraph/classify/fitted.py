"""A trained classifier: all that prediction and explanation need, and nothing of training."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.explanation import Explanation, Neighbour, passages, ranked, topic_names
from tg_textgraph.classify.labels import Labels
from tg_textgraph.classify.learner import Learner, Outputs, Seen
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.text.corpus import Document, is_legible

_TEXTS_AT_ONCE = 8192
_MOST_EXAMPLES = 50_000


@dataclass(frozen=True)
class Features:
    """An encoder's vectors less their mean in training, at length 1. Without an encoder, none."""

    encoder: DocumentEncoder | None
    mean: np.ndarray

    @classmethod
    def fit(cls, encoder: DocumentEncoder | None, texts: list[Document]) -> tuple[Self, np.ndarray]:
        if encoder is None:
            return cls(None, np.zeros(0)), np.zeros((len(texts), 0))
        vectors = encoder(texts)
        mean = vectors.mean(axis=0)
        return cls(encoder, mean), normalize(vectors - mean)

    def __call__(self, texts: list[Document]) -> np.ndarray:
        if self.encoder is None:
            return np.zeros((len(texts), 0))
        return normalize(self.encoder(texts) - self.mean)

    def mark_usable(self, texts: list[Document], outputs: Outputs) -> Outputs:
        """An encoder can read any text with a letter or a digit, whatever words the graph knows."""
        if self.encoder is None:
            return outputs
        return outputs._replace(usable=np.array([is_legible(text) for text in texts]))


@dataclass(frozen=True)
class Examples:
    """Labelled training documents, without their texts. ``members`` marks their classes."""

    ids: list[str]
    members: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def of(cls, documents: Seen) -> "Examples":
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


@dataclass(frozen=True)
class Fitted:
    learner: Learner
    features: Features
    calibration: Calibration
    labels: Labels
    #: Each class's share of the training rows, for documents with no usable word.
    priors: np.ndarray
    examples: Examples

    def predict(self, texts: list[Document]) -> Outputs:
        chunks = (texts[i : i + _TEXTS_AT_ONCE] for i in range(0, len(texts), _TEXTS_AT_ONCE))
        parts = [self._predict(chunk, self.features(chunk)) for chunk in chunks]
        return Outputs(*map(np.concatenate, zip(*parts, strict=True)))

    def _predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        return self.features.mark_usable(texts, self.learner.predict(texts, vectors))

    def probabilities(self, outputs: Outputs) -> np.ndarray:
        found = self.calibration.probabilities(outputs.scores)
        return np.where(outputs.usable[:, None], found, self.priors)

    def explain(self, text: Document, label: Hashable | None, neighbours: int) -> Explanation:
        vector, classes = self.features([text]), self.labels.classes
        outputs = self._predict([text], vector)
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
        encoder = self.features.encoder
        return {
            "labels": asdict(self.labels),
            "calibration": asdict(self.calibration),
            "priors": self.priors,
            "encoder": {"fingerprint": encoder and encoder.fingerprint, "mean": self.features.mean},
            "examples": vars(self.examples),
            "learner": self.learner.state_dict(),
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], learner: Learner, encoder: DocumentEncoder | None
    ) -> Self:
        learner.load_state_dict(state["learner"])
        return cls(
            learner,
            Features(encoder, state["encoder"]["mean"]),
            Calibration(**state["calibration"]),
            Labels(**state["labels"]),
            state["priors"],
            Examples(**state["examples"]),
        )
