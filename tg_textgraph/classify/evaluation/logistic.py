"""The pretrained model to beat: logistic regression on a frozen encoder's vectors."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.multiclass import OneVsRestClassifier

from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.families import ENCODERS
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.options import FineTuning, Options
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear.softmax import logistic_regression
from tg_textgraph.linear.tuning import draw_folds
from tg_textgraph.text.corpus import Corpus, Document

# The first wins a tie, and is used if no row can be held out.
_COSTS = (10.0, 1.0, 100.0)


@dataclass(frozen=True)
class Logistic:
    """The baseline ``"logistic"``. Of ``settings``, only the encoder and the device are used."""

    settings: TextGraphClassifier

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Return the baseline for the options of a comparison, whose encoder it keeps frozen."""
        tuning = {field.name for field in fields(FineTuning)}
        given = options.get("encoder_options") or {}
        settings = TextGraphClassifier(
            encoder=options.get("encoder") or ENCODERS["bert-gcn"],
            encoder_options={name: value for name, value in given.items() if name not in tuning},
            device=options.get("device", "auto"),
        )
        return cls(settings)

    def predictions(self, train: Corpus, texts: list[Document], seed: int) -> list[Hashable]:
        """Return the labels of ``texts``. Held-out training rows choose the regression's C."""
        targets = Targets.from_corpus(train, 0, 0, seed)
        encoder = Options.of(self.settings.get_params(deep=False)).load_encoder()
        assert encoder is not None
        features, vectors = Features.fit(encoder, encoder(train.texts))
        right = dict.fromkeys(_COSTS, 0)
        for fold in draw_folds(targets, 0.2, seed):
            rest = np.setdiff1d(np.arange(len(train)), fold)
            for cost in _COSTS:
                found = _fit(vectors[rest], targets.y[rest], cost).predict(vectors[fold])
                right[cost] += (found == targets.y[fold]).reshape(len(fold), -1).all(axis=1).sum()
        model = _fit(vectors, targets.y, max(right, key=right.__getitem__))
        return targets.labels_of(model.predict(features.vectors(texts)))


def _fit(vectors: np.ndarray, y: np.ndarray, cost: float) -> Any:
    model = logistic_regression(cost)
    # Its warnings are about folds that the user did not ask for.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return (OneVsRestClassifier(model) if y.ndim == 2 else model).fit(vectors, y)
