"""The model to beat: a linear SVM on TF-IDF of words, bigrams and character n-grams."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear.tuning import draw_folds
from tg_textgraph.text.corpus import Corpus, Document, plain_texts

_COSTS = (0.5, 2.0, 0.125)


def svm_predictions(train: Corpus, texts: list[Document], seed: int = 0) -> list[Hashable]:
    """Return a tuned SVM's labels for ``texts``, in the form of ``Corpus.labels``.

    Its C, and whether it reads characters or words alone, are chosen on held-out training rows.
    """
    train = train.select(row for row, label in enumerate(train.labels) if label is not None)
    targets = Targets.from_corpus(train, 0, 0, seed, check=False)
    rows = np.arange(len(train))
    folds = draw_folds(targets, 0.2, seed)
    counts = _counts(plain_texts([*train.texts, *texts]))
    right = {(kinds, cost): 0 for kinds in (2, 1) for cost in _COSTS}
    for kinds in (2, 1):
        for fold in folds:
            rest = np.setdiff1d(rows, fold)
            task = _Task.of(counts[:kinds], rest, fold)
            for cost in _COSTS:
                hits = task.predict(targets.y[rest], cost, seed) == targets.y[fold]
                right[kinds, cost] += hits.reshape(len(fold), -1).all(axis=1).sum()
    kinds, cost = max(right, key=right.__getitem__)
    new = len(train) + np.arange(len(texts))
    predicted = _Task.of(counts[:kinds], rows, new).predict(targets.y, cost, seed)
    return targets.labels_of(predicted)


def _counts(texts: list[str]) -> list[Any]:
    """Return two count matrices: one of words and bigrams, and one of character n-grams."""
    texts = [*texts, "a"]  # So that there is a term.
    words = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]").fit_transform(texts)
    # A word's n-grams are the same wherever it stands, so each word is cut once.
    spaced = CountVectorizer(token_pattern=r"\S+")
    chunks = spaced.fit_transform(texts)
    letters = CountVectorizer(analyzer="char_wb", ngram_range=(1, 4))
    return [words, chunks @ letters.fit_transform(spaced.get_feature_names_out())]


@dataclass(frozen=True)
class _Task:
    """The TF-IDF features of the rows to learn from, and of the rows to label."""

    known: Any
    new: Any

    @classmethod
    def of(cls, counts: list[Any], known: np.ndarray, new: np.ndarray) -> "_Task":
        """Return the task whose terms are the words of any known row, and the n-grams of two."""
        parts = []
        for least, matrix in enumerate(counts, 1):
            terms = np.flatnonzero(np.bincount(matrix[known].indices) >= least)
            used = matrix[:, terms if len(terms) else [0]].astype(float)
            weigh = TfidfTransformer(sublinear_tf=True).fit(used[known])
            parts.append(weigh.transform(used))
        features = sparse.hstack(parts, format="csr")
        # liblinear takes only 32-bit indices.
        features.indices, features.indptr = sparse.safely_cast_index_arrays(features)
        return cls(features[known], features[new])

    def predict(self, y: np.ndarray, cost: float, seed: int) -> np.ndarray:
        svm = LinearSVC(C=cost, tol=0.03, dual=True, random_state=seed)
        # Its warnings are about a model that the user did not ask for.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = OneVsRestClassifier(svm) if y.ndim == 2 else svm
            return model.fit(self.known, y).predict(self.new)
