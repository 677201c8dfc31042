"""The choice of a classifier's settings by scikit-learn's searches, on validation rows alone.

A search cuts its ``X`` into folds, and so would drop the unlabelled rows and the links. Here it is
given row numbers, and every candidate is trained on the whole corpus without a fold's labels.
"""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid

from tg_textgraph._errors import InputError
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.held_out import Evaluation
from tg_textgraph.classify.plan import make_plan
from tg_textgraph.graph.targets import UNLABELLED, Targets
from tg_textgraph.linear.tuning import draw_folds
from tg_textgraph.text.corpus import Corpus, as_corpus, training_labels


def is_search(model: Any) -> bool:
    """Return whether the model is a search, such as ``GridSearchCV``, over our classifier."""
    has_classifier = isinstance(getattr(model, "estimator", None), TextGraphClassifier)
    return has_classifier and all(hasattr(model, name) for name in ("cv", "refit", "scoring"))


def check_candidates(search: Any) -> None:
    """Refuse a grid in which some settings are wrong, before any is trained."""
    for settings in ParameterGrid(getattr(search, "param_grid", {})):
        candidate = clone(search.estimator).set_params(**settings)
        make_plan(candidate.get_params(deep=False)).check_effects()


def best_settings(search: Any, corpus: Corpus, seed: int) -> dict[str, Any]:
    """Return the parameters that the search chooses. It is not given the test rows' labels."""
    labels = list(training_labels(corpus, transductive=True).values())
    corpus = as_corpus(corpus, labels, exact_labels=True)
    targets = Targets.from_corpus(corpus, 0, 0, seed, check=False)
    rows = np.flatnonzero(targets.splits != "")
    search = clone(search)
    search.estimator = _OnRows(search.estimator.set_params(seed=seed), corpus, targets.classes)
    search.error_score = "raise"
    if search.refit is True:  # Any other value also says how to choose.
        search.refit = False
    if hasattr(search, "random_state"):
        search.random_state = seed
    if search.cv is None or isinstance(search.cv, int):
        held = [np.isin(rows, fold) for fold in _folds(targets, search.cv, seed)]
        search.cv = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
    search.fit(rows[:, None], targets.y[rows])
    return search.best_params_


def _folds(targets: Targets, count: int | None, seed: int) -> list[np.ndarray]:
    """Return the marked validation rows as one fold, or else folds of the training rows."""
    if "val" in targets.splits:
        return [np.flatnonzero(targets.splits == "val")]
    if count is None:
        folds = draw_folds(targets, 0.2, seed)
    else:
        folds = targets.folds(count, np.random.default_rng(seed))
    if not folds:
        raise InputError("A search needs rows to validate on: two or more labels of a class.")
    return folds


class _OnRows(ClassifierMixin, BaseEstimator):
    """A classifier whose ``X`` is a column of a corpus's rows, and whose ``y`` is class numbers."""

    def __init__(self, classifier: TextGraphClassifier, corpus: Corpus, classes: list[Any]) -> None:
        self.classifier = classifier
        self.corpus = corpus
        self.classes = classes

    def __sklearn_clone__(self) -> "_OnRows":
        return _OnRows(clone(self.classifier), self.corpus, self.classes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.classifier.get_params(deep)

    def set_params(self, **params: Any) -> Self:
        self.classifier.set_params(**params)
        return self

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Learn the labels of these rows. The other labelled rows are treated as test rows."""
        splits = list(self.corpus.splits)
        taught = set(X[:, 0].tolist())
        for row, label in enumerate(self.corpus.labels):
            if label is not None:
                splits[row] = "train" if row in taught else "test"
        # The final fit gives any warning that the corpus deserves.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.classifier.fit(as_corpus(self.corpus, splits=splits))
        self.classes_ = np.arange(len(self.classes))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        labels, _ = Evaluation(self.classifier, self.corpus).predictions(X[:, 0].tolist())
        if self.corpus.multi_label:
            return np.array([[name in own for name in self.classes] for own in labels], int)
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers.get(label, UNLABELLED) for label in labels])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        found = Evaluation(self.classifier, self.corpus).probabilities(X[:, 0].tolist())
        columns = dict(zip(self.classifier.classes_.tolist(), found.T, strict=True))
        return np.stack([columns.get(name, np.zeros(len(X))) for name in self.classes], axis=1)
