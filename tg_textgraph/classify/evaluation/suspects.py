"""Training rows whose labels a model that never saw them disagrees with."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from tg_textgraph._errors import check_integer
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.hierarchy import ROOT
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, each_label


class Suspect(NamedTuple):
    """A judged row. ``score`` is the probability that the model denies its label, from 0 to 1."""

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
    """The labelled rows outside the test split, likeliest to be mislabelled first.

    Each is judged by a copy of the classifier that was trained on the other ``folds``. Each has
    ``id``, ``label``, ``suggested``, ``score`` and ``text``, and ``is_disputed`` if the
    suggestion is another label. A class's only row cannot be judged, and a text with no usable
    word scores 0.
    """
    check_integer("folds", folds, 2)
    rows = enumerate(zip(corpus.labels, corpus.splits, strict=True))
    known = corpus.select(
        row for row, (label, split) in rows if label is not None and split != "test"
    )
    known = Corpus(known.texts, known.labels, ids=known.ids, exact_labels=True)
    targets = Targets.from_corpus(known, 0, 0, classifier.seed, check=False)
    drawn, found = targets.folds(folds, np.random.default_rng(classifier.seed)), []
    model = clone(classifier).set_params(progress=False)
    with showing_progress(classifier.progress):
        for fold in progress_bar("Checking labels", "fold", drawn):
            held = known.select(fold)
            # Whatever is worth a warning here was so in the classifier's own fit.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model.fit(known.select(np.setdiff1d(np.arange(len(known)), fold)))
            found += _judge(held, model)
    return sorted(found, key=lambda suspect: -suspect.score)


def _judge(held: Corpus, model: TextGraphClassifier) -> list[Suspect]:
    outputs = model.outputs(held)
    probabilities = model.fitted.probabilities(outputs)
    classes = model.classes_.tolist()
    suggested = model.decide(probabilities)[0]
    given = np.array([[name in each_label(label) for name in classes] for label in held.labels])
    if held.multi_label:  # The one class on which label and model differ most.
        scores = np.abs(given - probabilities).max(axis=1)
    else:
        scores = 1 - (probabilities * given).sum(axis=1)
    scores[~outputs.usable] = 0
    for row, label in enumerate(held.labels):
        if not outputs.usable[row] or suggested[row] in _ancestors(label, model):
            suggested[row] = sorted(label, key=str) if isinstance(label, frozenset) else label
    columns = held.ids, held.labels, suggested, scores.tolist(), held.texts
    return [Suspect(*row) for row in zip(*columns, strict=True)]


def _ancestors(label: Any, model: TextGraphClassifier) -> list[Any]:
    """Return the labels above this one. A prediction that stops at one does not dispute it."""
    labels = model.fitted.labels
    if not labels.parents:
        return []
    found: list[Any] = [None]
    position = labels.parents[labels.classes.index(label)]
    while position > ROOT:
        found.append(labels.classes[position])
        position = labels.parents[position]
    return found
