"""Training rows whose labels a model that never saw them disagrees with."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from tg_textgraph._errors import check_integer
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.hierarchy import ROOT
from tg_textgraph.classify.labels import Labels
from tg_textgraph.classify.model import Model
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, as_corpus, each_label, training_labels


class Suspect(NamedTuple):
    """A judged row. ``score`` is the model's probability that the row's label is wrong."""

    id: str
    label: Any
    suggested: Any
    score: float
    text: Any

    @property
    def is_disputed(self) -> bool:
        """Whether the model suggests another label, or another set of labels."""
        if isinstance(self.suggested, list):
            return frozenset(self.suggested) != each_label(self.label)
        return bool(self.suggested != self.label)


def suspect_labels(
    classifier: TextGraphClassifier, corpus: Corpus, folds: int = 5
) -> list[Suspect]:
    """Return the labelled rows outside the test split, the likeliest to be mislabelled first.

    Each is judged by a copy of the classifier that was trained on the other ``folds``. Each has
    ``id``, ``label``, ``suggested``, ``score`` and ``text``, and ``is_disputed`` if the
    suggestion is another label. A class's only row cannot be judged, and a text with no usable
    word scores 0.
    """
    check_integer("folds", folds, 2)
    labels = training_labels(corpus, transductive=False)
    rows = np.array([row for row, label in labels.items() if label is not None], int)
    known = as_corpus(corpus.select(rows), splits=[None] * len(rows))
    targets = Targets.from_corpus(known, 0, 0, classifier.seed, check=False)
    drawn = targets.folds(folds, np.random.default_rng(classifier.seed))
    found = []
    model = clone(classifier).set_params(progress=False)
    with showing_progress(classifier.progress):
        for fold in progress_bar("Checking labels", "fold", drawn):
            # The classifier's own fit has given any warning that these rows deserve.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model.fit(_teaching(corpus, np.delete(rows, fold)))
            found += _judge(known.select(fold), model.model_)
    return sorted(found, key=lambda suspect: -suspect.score)


def _teaching(corpus: Corpus, rows: np.ndarray) -> Corpus:
    """Return a corpus whose training rows are these. Any links keep the others as test rows."""
    if not (corpus.links or corpus.nodes):
        return as_corpus(corpus.select(rows), splits=[None] * len(rows))
    splits = np.full(len(corpus), "test", object)
    splits[rows] = "train"
    return as_corpus(corpus, splits=splits)


def _judge(held: Corpus, model: Model) -> list[Suspect]:
    """Return a record for each row of a fold that the model was not trained on."""
    prediction = model.predict(held.texts, links=model.links_of(held))
    classes = model.labels.classes
    given = np.array([[name in each_label(label) for name in classes] for label in held.labels])
    if held.multi_label:  # The score is that of the class on which label and model differ most.
        scores = np.abs(given - prediction.probabilities).max(axis=1)
    else:
        scores = 1 - (prediction.probabilities * given).sum(axis=1)
    scores[~prediction.usable] = 0
    suspects = []
    for row, label in enumerate(held.labels):
        suggested = prediction.labels[row]
        if not prediction.usable[row] or suggested in _ancestors(label, model.labels):
            suggested = sorted(label, key=str) if isinstance(label, frozenset) else label
        suspect = Suspect(held.ids[row], label, suggested, float(scores[row]), held.texts[row])
        suspects.append(suspect)
    return suspects


def _ancestors(label: Any, labels: Labels) -> list[Any]:
    """Return the labels above this one. A prediction that stops at one does not dispute it."""
    if not labels.parents:
        return []
    found: list[Any] = [None]
    position = labels.parents[labels.positions[label]]
    while position > ROOT:
        found.append(labels.classes[position])
        position = labels.parents[position]
    return found
