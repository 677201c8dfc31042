"""The everyday peers, as scikit-learn's users would write them."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from sklearn.svm import LinearSVC


def word_features(longest: int = 2, token_pattern: str = r"\w+|[^\w\s]") -> TfidfVectorizer:
    """Return sublinear TF-IDF of word n-grams. By default, punctuation marks count as words."""
    return TfidfVectorizer(ngram_range=(1, longest), token_pattern=token_pattern, sublinear_tf=True)


def linear_svm(C: float = 0.5, **solver: Any) -> LinearSVC:
    return LinearSVC(C=C, random_state=0, **solver)


def svm(multi_label: bool = False) -> Pipeline:
    """Return the everyday peer: a linear SVM on words, bigrams and character n-grams."""
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True)
    model = OneVsRestClassifier(linear_svm()) if multi_label else linear_svm()
    return make_pipeline(make_union(word_features(), letters), model)


def logistic_regression(encoder: Callable[[list[str]], np.ndarray]) -> Pipeline:
    return make_pipeline(FunctionTransformer(encoder), LogisticRegression(C=30, max_iter=1000))


class Peer:
    """A pipeline that takes and gives labels in the form of ``Corpus.labels``."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    def fit(self, texts: list[str], labels: list[Any]) -> Self:
        self.sets = MultiLabelBinarizer() if isinstance(labels[0], frozenset) else None
        self.pipeline.fit(texts, self.sets.fit_transform(labels) if self.sets else labels)
        return self

    def predict(self, texts: list[str]) -> list[Any]:
        found = self.pipeline.predict(texts)
        return list(self.sets.inverse_transform(found) if self.sets else found)
