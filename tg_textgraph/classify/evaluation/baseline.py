"""The model to beat: a linear SVM on TF-IDF."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from tg_textgraph.classify.linear.tuning import draw_folds
from tg_textgraph.graph.ngrams import phrase_keys
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, Document
from tg_textgraph.text.tokenize import Analyzer
from tg_textgraph.text.vocabulary import Tokens

_COSTS = (1.0, 3.0, 0.3, 10.0)


def svm_predictions(train: Corpus, texts: list[Document], seed: int = 0) -> list[Hashable]:
    """A tuned SVM's labels for ``texts``, in the form of ``Corpus.labels``.

    Its C, and whether it reads bigrams, are chosen on held-out training rows.
    """
    train = train.select(row for row, label in enumerate(train.labels) if label is not None)
    targets = Targets.from_corpus(train, 0, 0, seed, check=False)
    rows, folds = np.arange(len(train)), draw_folds(targets, 0.2, seed)
    counts = _counts([*train.texts, *texts])
    right = {(bigrams, cost): 0 for bigrams in (False, True) for cost in _COSTS}
    for bigrams in (False, True):
        for fold in folds:
            rest = np.setdiff1d(rows, fold)
            task = _Task.of(counts[bigrams], rest, fold)
            for cost in _COSTS:
                hits = task.predict(targets.y[rest], cost, seed) == targets.y[fold]
                right[bigrams, cost] += hits.reshape(len(fold), -1).all(axis=1).sum()
    bigrams, cost = max(right, key=right.__getitem__)
    new = len(train) + np.arange(len(texts))
    predicted = _Task.of(counts[bigrams], rows, new).predict(targets.y, cost, seed)
    if targets.multi_label:
        return [frozenset(targets.classes[i] for i in np.flatnonzero(row)) for row in predicted]
    return [targets.classes[number] for number in predicted]


def _counts(texts: list[Document]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Of words, and of words and bigrams. Counting once serves every fold."""
    tokens = Tokens.from_documents(texts, Analyzer(stop_words=None))
    starts, keys = phrase_keys(tokens, np.arange(len(tokens.words)))
    keys, columns = np.unique(keys, return_inverse=True)
    entries = np.ones(len(starts)), (tokens.documents()[starts], columns)
    words, pairs = tokens.counts(), sparse.csr_array(entries, shape=(len(tokens), len(keys)))
    return words, sparse.hstack([words, pairs], format="csr")


@dataclass(frozen=True)
class _Task:
    known: Any
    new: Any

    @classmethod
    def of(cls, counts: sparse.csr_array, known: np.ndarray, new: np.ndarray) -> "_Task":
        """Only the known rows' terms are features; if they have none, any one is."""
        terms = np.unique(counts[known].indices) if counts[known].nnz else [0]
        counts = counts[:, terms].astype(float)
        counts.indices, counts.indptr = sparse.safely_cast_index_arrays(counts)  # For liblinear.
        weigh = TfidfTransformer(sublinear_tf=True).fit(counts[known])
        return cls(weigh.transform(counts[known]), weigh.transform(counts[new]))

    def predict(self, y: np.ndarray, cost: float, seed: int) -> np.ndarray:
        svm = LinearSVC(C=cost, tol=0.01, random_state=seed)
        # Its warnings are about a model that the user did not ask for.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = OneVsRestClassifier(svm) if y.ndim == 2 else svm
            return model.fit(self.known, y).predict(self.new)
