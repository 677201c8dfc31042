"""The model to beat: a linear SVM on TF-IDF."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from tg_textgraph.classify.tuning import draw_folds
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, Document
from tg_textgraph.text.tokenize import unicode_tokens

_COSTS = (1.0, 3.0, 0.3, 10.0)


def svm_predictions(train: Corpus, texts: list[Document], seed: int = 0) -> list[Hashable]:
    """A tuned SVM's labels for ``texts``, in the form of ``Corpus.labels``.

    Its C, and whether it reads bigrams, are chosen on held-out training rows.
    """
    train = train.select(row for row, label in enumerate(train.labels) if label is not None)
    targets = Targets.from_corpus(train, 0, 0, seed, check=False)
    rows, folds = np.arange(len(train)), draw_folds(targets, 0.2, seed)
    right = {(bigrams, cost): 0 for bigrams in (False, True) for cost in _COSTS}
    for bigrams in (False, True):
        for fold in folds:
            rest = np.setdiff1d(rows, fold)
            task = _Task.of(train.select(rest).texts, train.select(fold).texts, bigrams)
            for cost in _COSTS:
                hits = task.predict(targets.y[rest], cost, seed) == targets.y[fold]
                right[bigrams, cost] += hits.reshape(len(fold), -1).all(axis=1).sum()
    bigrams, cost = max(right, key=right.__getitem__)
    predicted = _Task.of(train.texts, texts, bigrams).predict(targets.y, cost, seed)
    if targets.multi_label:
        return [frozenset(targets.classes[i] for i in np.flatnonzero(row)) for row in predicted]
    return [targets.classes[number] for number in predicted]


@dataclass(frozen=True)
class _Task:
    known: Any
    new: Any

    @classmethod
    def of(cls, known: list[Document], new: list[Document], bigrams: bool) -> "_Task":
        def terms(text: Document) -> list[str]:
            words = unicode_tokens(text) if isinstance(text, str) else list(text)
            return [*words, *map(" ".join, pairwise(words) if bigrams else ())] or [""]

        vectorizer = TfidfVectorizer(analyzer=terms, sublinear_tf=True)
        return cls(vectorizer.fit_transform(known), vectorizer.transform(new))

    def predict(self, y: np.ndarray, cost: float, seed: int) -> np.ndarray:
        svm = LinearSVC(C=cost, tol=0.01, random_state=seed)
        with warnings.catch_warnings():  # They are about a model that the user did not ask for.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", module="sklearn")
            model = OneVsRestClassifier(svm) if y.ndim == 2 else svm
            return model.fit(self.known, y).predict(self.new)
