"""A trained model as one immutable value, and what it predicts."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tg_textgraph._errors import warn_of_wordless
from tg_textgraph._history import History
from tg_textgraph.classify.abstention import Abstention, check_target
from tg_textgraph.classify.features import Features, Passages
from tg_textgraph.classify.labels import Labels
from tg_textgraph.classify.scope import Scope
from tg_textgraph.classify.scorer import Outputs, Scorer
from tg_textgraph.graph.links import links_for, warn_of_unknown
from tg_textgraph.linear.calibration import Calibration
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, text_key
from tg_textgraph.text.links import Links

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

_TEXTS_AT_ONCE = 8192
_SCORES_AT_ONCE = 2**23
_MOST_EXAMPLES = 50_000


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What a model says of some documents, with one row for each.

    Attributes:
        labels: A label, a list of labels, or ``None`` where the model gives none.
        confidences: The probability that the label, or the one that was withheld, is right.
        probabilities: ``[documents, classes]``.
        scores: ``[documents, classes]``, before calibration.
        embeddings: A vector for each document.
        usable: Whether the model could read the document.
        passages: ``[documents, classes]``, the passage that scored highest for each class. It is
            ``None`` if the documents were scored whole.
    """

    labels: list[Any]
    confidences: np.ndarray
    probabilities: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray
    usable: np.ndarray
    passages: np.ndarray | None

    @property
    def wordless(self) -> int:
        """The number of documents that the model could not read."""
        return int((~self.usable).sum())


@dataclass(frozen=True)
class Examples:
    """Labelled training documents, without their texts. ``members`` marks their classes."""

    ids: list[str]
    members: np.ndarray
    embeddings: np.ndarray

    def sampled(self, kept: np.ndarray | None = None) -> Examples:
        """Return the rows that ``kept`` marks, or all. Of over 50,000, an even sample is taken."""
        rows = np.arange(len(self.ids)) if kept is None else np.flatnonzero(kept)
        rows = rows[:: len(rows) // (_MOST_EXAMPLES + 1) + 1]
        return Examples([self.ids[row] for row in rows], self.members[rows], self.embeddings[rows])


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a model was trained. No prediction depends on it, and the last four are not saved."""

    #: The estimator's parameters at the time, as JSON.
    parameters: dict[str, Any]
    summary: dict[str, Any]
    history: History
    #: The names of the columns that the training texts came from, if they had any.
    text_columns: list[str]
    #: The hashes of the labelled training texts.
    text_keys: frozenset[bytes] = frozenset()
    #: The number of training documents, and of those that the model could not read.
    documents: int = 0
    wordless: int = 0
    #: If training was transductive, each document's outputs at its own place in the graph.
    outputs: Outputs | None = None


@dataclass(frozen=True, kw_only=True)
class Model:
    """A trained model. Every way of training returns one, and so does loading a saved one.

    Attributes:
        features: What turns documents into the scorer's input.
        scorer: What gives that input its class scores.
        calibration: What turns scores into probabilities.
        priors: The probabilities of a document that the model cannot read.
        labels: The classes, and the rule that turns probabilities into labels.
        abstention: The rule that withholds a label, when asked to.
        examples: The training documents that an explanation may name as neighbours.
        provenance: The record of the training.
        scope: If there is one, a text outside it gets the ``priors`` too.
    """

    features: Features
    scorer: Scorer
    calibration: Calibration
    priors: np.ndarray
    labels: Labels
    abstention: Abstention
    examples: Examples
    provenance: Provenance
    scope: Scope | None = None

    def predict(
        self,
        documents: list[Document] | Passages,
        abstain: bool | float = False,
        links: Links | None = None,
    ) -> Prediction:
        """Return the labels, probabilities, scores and embeddings of new documents.

        Args:
            documents: Their texts, or their passages if they have been split or encoded already.
            abstain: ``True``, or the precision to reach, withholds the uncertain labels.
            links: Their ids, links and names, from :meth:`links_of`.
        """
        check_target(abstain)
        if not isinstance(documents, Passages):
            documents = self.features.passages(documents)
        if self.scope is not None:
            vectors = documents.vectors
            if vectors is None:
                vectors = self.features.vectors(documents.texts)
            outputs = self._score(documents._replace(vectors=vectors), links)
            in_scope = self.scope.chance(self.features.uncentred(vectors))
            return self._decide(outputs, abstain, in_scope=in_scope)
        outputs = self._score(documents, links)
        if documents.owners is None:
            return self._decide(outputs, abstain)
        outputs, best = outputs.pooled(documents.owners)
        return self._decide(outputs, abstain, np.array(documents.texts, object)[best])

    def links_of(self, corpus: Corpus) -> Links | None:
        """Return the ids, links and names of new documents, if the model reads any."""
        return links_for(self.scorer.link_graph, corpus)

    def unknown_links(self, links: Links | None) -> int:
        """Return how many of these links lead to no document that the model knows."""
        graph = self.scorer.link_graph
        return 0 if graph is None or links is None else graph.join(links).unknown

    @cached_property
    def transduction(self) -> Prediction | None:
        """The prediction for the training documents themselves, if training was transductive."""
        outputs = self.provenance.outputs
        return None if outputs is None else self._decide(outputs, abstain=False)

    @cached_property
    def module(self) -> torch.nn.Module:
        """The scorer as a torch module."""
        return self.scorer.module()

    @cached_property
    def graph(self) -> Data:
        """The graph of the training documents."""
        return self.scorer.training_graph()

    @property
    def rows_at_once(self) -> int:
        """The number of texts that are scored together, which bounds the memory that it takes."""
        return min(_TEXTS_AT_ONCE, _SCORES_AT_ONCE // len(self.labels.classes))

    def _score(self, passages: Passages, links: Links | None) -> Outputs:
        parts = []
        for start in range(0, len(passages.texts), self.rows_at_once):
            rows = slice(start, start + self.rows_at_once)
            texts = passages.texts[rows]
            own = None if links is None else links.select(range(start, start + len(texts)))
            if passages.vectors is None:
                outputs = self.scorer.score(texts, self.features.vectors(texts), own)
            else:
                outputs = self.scorer.score(texts, passages.vectors[rows], own)
            parts.append(outputs._replace(usable=self.features.usable(texts, outputs.usable)))
        return Outputs.concatenate(parts)

    def _decide(
        self,
        outputs: Outputs,
        abstain: bool | float,
        passages: np.ndarray | None = None,
        in_scope: np.ndarray | float = 1.0,
    ) -> Prediction:
        calibrated = self.calibration.probabilities(outputs.scores)
        trust = (outputs.usable * in_scope)[:, None]
        probabilities = trust * calibrated + (1 - trust) * self.priors
        labels, confidences = self.labels.choose(probabilities)
        if abstain is not False:
            best = outputs.scores.max(axis=1)
            kept = outputs.usable & self.abstention.answers(best, confidences, abstain)
            labels = [label if keep else None for label, keep in zip(labels, kept, strict=True)]
        return Prediction(
            labels=labels,
            confidences=confidences,
            probabilities=probabilities,
            scores=outputs.scores,
            embeddings=outputs.embeddings,
            usable=outputs.usable,
            passages=passages,
        )


def predict_corpora(
    model: Model, corpora: Iterable[Corpus], abstain: bool | float
) -> Iterator[tuple[Corpus, Prediction]]:
    """Yield the corpora in parts of bounded size, each with its prediction.

    One warning at the end counts the documents that the model could not read.
    """
    check_target(abstain)
    wordless = 0
    documents = 0
    unknown = 0
    for corpus in map(as_corpus, corpora):
        for start in range(0, len(corpus), model.rows_at_once):
            rows = range(start, min(start + model.rows_at_once, len(corpus)))
            part = corpus if len(rows) == len(corpus) else corpus.select(rows)
            links = model.links_of(part)
            prediction = model.predict(part.texts, abstain, links)
            unknown += model.unknown_links(links)
            wordless += prediction.wordless
            documents += len(part)
            yield part, prediction
    warn_of_wordless(wordless, documents)
    warn_of_unknown(unknown)


def warn_of_training_rows(model: Model, scored: Corpus) -> None:
    """Warn if the model was trained on most of the documents that it is about to be scored on."""
    trained = sum(text_key(text) in model.provenance.text_keys for text in scored.texts)
    if 2 * trained > len(scored):
        warnings.warn(
            f"{trained:,} of the {len(scored):,} scored documents are training rows, so the score "
            "is too high. Use Evaluation.run(classifier, corpus), which holds the test rows out.",
            stacklevel=3,
        )
