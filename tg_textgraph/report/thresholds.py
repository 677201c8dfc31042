"""What ``predict --precision`` does to a classifier's test documents, at the usual targets."""

from typing import NamedTuple

import numpy as np

from tg_textgraph.classify import Evaluation
from tg_textgraph.classify.abstention import Abstention

TARGETS = (0.9, 0.95, 0.98, 0.99)


class Threshold(NamedTuple):
    """The least confidence that gets a label, and the test documents that get one, rightly too."""

    target: float
    confidence: float
    labelled: int
    right: int


def thresholds(evaluation: Evaluation) -> list[Threshold]:
    """Return a row for each target. The test documents are scored once, as new documents."""
    model = evaluation.classifier.model_
    found = model.predict(evaluation.corpus.select(evaluation.test_rows).texts)
    labels = [frozenset(label) if isinstance(label, list) else label for label in found.labels]
    is_right = np.array([a == b for a, b in zip(labels, evaluation.true, strict=True)])
    has_label = found.usable & [label is not None for label in labels]
    best = found.scores.max(axis=1)
    rows = []
    for target in TARGETS:
        kept = has_label & model.abstention.answers(best, found.confidences, target)
        rows.append(
            Threshold(
                target=target,
                confidence=least_confidence(model.abstention, target),
                labelled=int(kept.sum()),
                right=int(is_right[kept].sum()),
            )
        )
    return rows


def least_confidence(rule: Abstention, target: float) -> float:
    """Return the rule's threshold, which is a held-out row's confidence or the target itself."""
    candidates = np.append(rule.confidence, target)
    in_scope = np.full(len(candidates), np.inf)
    return float(candidates[rule.answers(in_scope, candidates, target)].min())
