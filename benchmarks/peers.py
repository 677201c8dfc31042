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


def svm(multi_label: bool = False) -> Pipeline:
    """Words and their bigrams, with punctuation, beside character n-grams."""
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True)
    model = LinearSVC(C=0.5, random_state=0)
    features = make_union(words, letters)
    return make_pipeline(features, OneVsRestClassifier(model) if multi_label else model)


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
