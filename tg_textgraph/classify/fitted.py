"""A trained classifier: all that prediction and explanation need, and nothing of training."""

from tg_textgraph.classify.abstention import Abstention
from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from tg_textgraph._errors import InputError
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.explanation import Explanation, Neighbour, passages, ranked, topic_names
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import Labels
from tg_textgraph.classify.learner import Learner, Outputs, Seen
from tg_textgraph.encoders.documents import DocumentEncoder, Encoder
from tg_textgraph.text.corpus import Document

_TEXTS_AT_ONCE = 8192
_MOST_EXAMPLES = 50_000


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
    calibration: Calibration
    labels: Labels
    #: Each class's share of the training rows, for documents with no usable word.
    priors: np.ndarray
    examples: Examples
    abstention: Abstention
    #: The names of the columns that the training texts came from, if they had any.
    text_columns: list[str]

    def predict(self, texts: list[Document]) -> Outputs:
        chunks = (texts[i : i + _TEXTS_AT_ONCE] for i in range(0, len(texts), _TEXTS_AT_ONCE))
        parts = [self._predict(chunk, self.learner.features(chunk)) for chunk in chunks]
        return Outputs(*map(np.concatenate, zip(*parts, strict=True)))

    def _predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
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

    def decide(self, outputs: Outputs, abstain: bool | float) -> tuple[list[Any], np.ndarray]:
        """As :meth:`Labels.choose`, with ``None`` for an abstention."""
        labels, confidence = self.labels.choose(self.probabilities(outputs))
        if abstain is False:
            return labels, confidence
        kept = outputs.usable & self.abstention.answers(outputs.scores.max(axis=1), confidence, abstain)
        return [label if keep else None for label, keep in zip(labels, kept, strict=True)], confidence

    def explain(self, text: Document, label: Hashable | None, neighbours: int) -> Explanation:
        vector, classes = self.learner.features([text]), self.labels.classes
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
        encoder, mean = self.learner.features.encoder, self.learner.features.mean
        stored: dict[str, Any] = {"fingerprint": encoder and encoder.fingerprint, "mean": mean}
        if isinstance(encoder, DocumentEncoder):
            stored |= encoder.identity() | {"weights": encoder.weights()}
        return {
            "labels": asdict(self.labels),
            "calibration": asdict(replace(self.calibration, held_out=None)),
            "abstention": vars(self.abstention),
            "text_columns": self.text_columns,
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
        if isinstance(encoder, DocumentEncoder):
            if saved.get("tokenizer") not in (None, encoder.model.tokenizer_fingerprint()):
                raise InputError(
                    "The encoder's tokenizer is not the one that this model was trained with."
                )
            if saved.get("weights"):
                encoder.set_weights(saved["weights"])
        learner.features = Features(encoder, state["encoder"]["mean"])
        learner.load_state_dict(state["learner"])
        return cls(
            learner,
            Calibration(**state["calibration"]),
            Labels(**state["labels"]),
            state["priors"],
            Examples(**state["examples"]),
            Abstention(**state.get("abstention", {})),
            state.get("text_columns", []),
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
