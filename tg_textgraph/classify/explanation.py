"""What a classifier can say about a prediction, and about its nodes."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph.classify.features import Passages
from tg_textgraph.classify.model import Model
from tg_textgraph.classify.scorer import Contributions, Scorer
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.hashed_words import is_hash
from tg_textgraph.text.links import Links
from tg_textgraph.text.tokenize import is_punctuation


class Embeddings(NamedTuple):
    """One row of ``vectors`` for each of the ``names``."""

    names: list[str]
    vectors: np.ndarray


class Neighbour(NamedTuple):
    """A training document that is similar to the one that is explained."""

    id: str
    label: Any
    similarity: float


@dataclass(frozen=True)
class Explanation:
    """Why a document gets a label. A positive contribution raises the label's score.

    Attributes:
        score: The model's score for the label before calibration, less the mean over the classes
            unless documents have several labels. It is the sum of ``words``, ``topics``,
            ``messages``, ``encoder`` and ``base``.
        words: Each word with its contribution, the most favourable first.
        phrases: Each phrase with its contribution, which its words in ``words`` already share.
        topics: Each topic with its contribution. Its name is its number and its likeliest words.
        messages: Each neighbour in the default model's graph of documents, with its contribution.
            It is named by its id, or by its node column and its name there.
        encoder: What the encoder's vector adds. It is not shared out among the words.
        base: What does not depend on the text. Where a word's contribution is what the score
            loses without it, this also holds whatever those losses do not add up to.
        neighbours: The most similar training documents: ``id``, ``label`` and ``similarity``.
        passages: The text, cut at white space, each part with the contribution of its words.
    """

    label: Hashable
    probability: float
    score: float
    words: list[tuple[str, float]]
    phrases: list[tuple[str, float]]
    topics: list[tuple[str, float]]
    encoder: float
    base: float
    neighbours: list[Neighbour]
    passages: list[tuple[str, float]] = field(repr=False)
    messages: list[tuple[str, float]] = field(default_factory=list)

    def __str__(self) -> str:
        def row(parts: list[tuple[str, float]]) -> str:
            shown = ((repr(n) if is_punctuation(n) else n, value) for n, value in parts[:6])
            return ", ".join(f"{name} {value:+.2f}" for name, value in shown)

        rows = {
            "for": row([part for part in self.words if part[1] > 0]),
            "against": row([part for part in self.words[::-1] if part[1] < 0]),
            "topics": row(self.topics[:3]),
            "messages": row(self.messages[:4]),
            "encoder": f"{self.encoder:+.2f}" if self.encoder else "",
            "nearest": ", ".join(f"{n.id} ({n.label})" for n in self.neighbours),
        }
        lines = [f"  {name:8} {text}" for name, text in rows.items() if text]
        return "\n".join([f"{self.label} ({self.probability:.1%})", *lines])


def explain(
    model: Model,
    text: Document,
    label: Hashable | None,
    neighbours: int,
    links: Links | None = None,
) -> Explanation:
    """Return the explanation of one document's score for a label, or for its likeliest label.

    If the model scores a document in passages, the passage that gave the score is explained.
    """
    labels = model.labels
    if model.features.by_sentence:
        whole = model.predict([text])
        assert whole.passages is not None
        column = whole.scores.argmax() if label is None else labels.positions[label]
        text = whole.passages[0, column]
    vector = model.features.vectors([text])
    prediction = model.predict(Passages([text], vectors=vector), links=links)
    probabilities = prediction.probabilities[0]
    number = int(probabilities.argmax()) if label is None else labels.positions[label]
    direction = (np.arange(len(labels.classes)) == number).astype(float)
    if not labels.multi_label:
        direction -= direction.mean()
    score = float(prediction.scores[0] @ direction)
    parts = Contributions({})
    nearest = []
    if prediction.usable[0]:
        parts = model.scorer.explain(text, vector, direction, links)
        nearest = _nearest_examples(model, prediction.embeddings[0], neighbours)
    names = topic_names(model.scorer)
    by_node = (parts.words, parts.topics, parts.messages)
    explained = sum(sum(values.values()) for values in by_node) + parts.encoder
    return Explanation(
        label=labels.classes[number],
        probability=float(probabilities[number]),
        score=score,
        words=ranked(parts.words),
        phrases=ranked(parts.phrases),
        topics=ranked({names[topic]: value for topic, value in parts.topics.items()}),
        messages=ranked(parts.messages),
        encoder=parts.encoder,
        base=score - explained,
        neighbours=nearest,
        passages=_passages(model.scorer, text, parts.words),
    )


def top_words(model: Model, count: int) -> dict[Hashable, list[str]]:
    """Return, by label, the words that raise its score most. Hashed words are left out."""
    words = model.scorer.words()
    readable = np.array([not is_hash(word) for word in words], bool)
    by_class = model.scorer.word_outputs().scores.T
    found = {}
    for label, scores in zip(model.labels.classes, by_class, strict=True):
        order = np.argsort(-scores, kind="stable")
        best = order[readable[order] & (scores[order] > 0)][:count]
        found[label] = [words[i] for i in best]
    return found


def node_embeddings(model: Model, kind: str) -> Embeddings:
    """Return the names and vectors of the model's labelled documents, its words or its topics."""
    scorer = model.scorer
    if kind == "document":
        return Embeddings(list(model.examples.ids), model.examples.embeddings.copy())
    if kind == "topic":
        return Embeddings(topic_names(scorer), scorer.topic_embeddings())
    return Embeddings(list(scorer.words()), scorer.word_outputs().embeddings)


def ranked(parts: Mapping[str, float]) -> list[tuple[str, float]]:
    """Return the names and values that are not zero, the highest value first."""
    return sorted((part for part in parts.items() if part[1]), key=lambda part: -part[1])


def topic_names(scorer: Scorer) -> list[str]:
    """Return a name for each topic, made of its number and its likeliest words."""
    topics = scorer.topic_model.top_words(4) if scorer.topic_model else []
    return [f"{number}: {' '.join(words)}" for number, words in enumerate(topics)]


def _nearest_examples(model: Model, embedding: np.ndarray, count: int) -> list[Neighbour]:
    examples = model.examples
    if not (count and examples.ids):
        return []
    similarity = normalize(examples.embeddings) @ normalize(embedding[None])[0]
    rows = np.argsort(-similarity, kind="stable")[:count]
    labels, _ = model.labels.choose(examples.members[rows].astype(float))
    return [
        Neighbour(examples.ids[row], label, float(similarity[row]))
        for row, label in zip(rows, labels, strict=True)
    ]


def _passages(
    scorer: Scorer, text: Document, words: Mapping[str, float]
) -> list[tuple[str, float]]:
    """Return the text cut at white space, with the contribution of each part.

    Each occurrence of a word gets an equal share of that word's contribution.
    """
    parts: list[Document]
    if isinstance(text, str):
        shown = re.findall(r"\s+|\S+", text)
        parts = list(shown)
    else:
        shown = [f"{token} " for token in text]
        parts = [[token] for token in text]
    if not parts:
        return []
    tokens = scorer.graph.tokenize(parts)
    values = np.array([words.get(word, 0.0) for word in tokens.words])
    shares = (values / np.bincount(tokens.ids, minlength=len(values)))[tokens.ids]
    sums = np.bincount(tokens.documents(), shares, len(parts))
    return list(zip(shown, sums.tolist(), strict=True))
