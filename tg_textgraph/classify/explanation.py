"""What a classifier can say about a prediction, and about its nodes."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tg_textgraph.classify.learner import Learner
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.tokenize import is_punctuation


class Embeddings(NamedTuple):
    """One row of ``vectors`` for each of the ``names``."""

    names: list[str]
    vectors: np.ndarray


class Neighbour(NamedTuple):
    id: str
    label: Any
    similarity: float


@dataclass(frozen=True)
class Explanation:
    """Why a document gets a label. A positive contribution raises the label's score.

    Attributes:
        score: The model's score for the label before calibration, less the mean over the classes
            unless documents have several labels. It is the sum of ``words``, ``topics``,
            ``encoder`` and ``base``.
        words: Each word with its contribution, the most favourable first.
        phrases: Likewise. Each is already counted in ``words``, shared among its words.
        topics: Likewise, each named by its number and its likeliest words.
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

    def __str__(self) -> str:
        def row(parts: list[tuple[str, float]]) -> str:
            shown = ((repr(n) if is_punctuation(n) else n, value) for n, value in parts[:6])
            return ", ".join(f"{name} {value:+.2f}" for name, value in shown)

        rows = {
            "for": row([part for part in self.words if part[1] > 0]),
            "against": row([part for part in self.words[::-1] if part[1] < 0]),
            "topics": row(self.topics[:3]),
            "encoder": f"{self.encoder:+.2f}" if self.encoder else "",
            "nearest": ", ".join(f"{n.id} ({n.label})" for n in self.neighbours),
        }
        lines = [f"  {name:8} {text}" for name, text in rows.items() if text]
        return "\n".join([f"{self.label} ({self.probability:.1%})", *lines])


def ranked(parts: Mapping[str, float]) -> list[tuple[str, float]]:
    return sorted((part for part in parts.items() if part[1]), key=lambda part: -part[1])


def topic_names(learner: Learner) -> list[str]:
    topics = model.top_words(4) if (model := learner.topic_model) else []
    return [f"{number}: {' '.join(words)}" for number, words in enumerate(topics)]


def passages(
    learner: Learner, text: Document, words: Mapping[str, float]
) -> list[tuple[str, float]]:
    """Each occurrence of a word gets an equal share of that word's contribution."""
    if isinstance(text, str):
        shown = re.findall(r"\s+|\S+", text)
        parts: list[Document] = list(shown)
    else:
        shown, parts = [f"{token} " for token in text], [[token] for token in text]
    if not parts:
        return []
    tokens = learner.graph.tokenize(parts)
    values = np.array([words.get(word, 0.0) for word in tokens.words])
    shares = (values / np.bincount(tokens.ids, minlength=len(values)))[tokens.ids]
    sums = np.bincount(tokens.documents(), shares, len(parts))
    return list(zip(shown, sums.tolist(), strict=True))
