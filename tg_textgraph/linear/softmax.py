"""Softmax regression on an encoder's vectors, whose scores are mixed with the hinge model's.

On dense vectors and few labels it is two or three points better than one hinge loss per class.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

_VARIANCE = 50.0


def softmax_regression(x: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weights of the logits, ``[features + 1, classes]``, with the bias last.

    Args:
        x: The features of each row.
        members: ``[rows, classes]``, true at each row's one class. A class may have no row.
        weights: The weight of each row. Rows of weight 0 are left out.
    """
    used = weights > 0
    classes = members.shape[1]
    # The bias is a feature of its own, so that it is penalised as the other weights are.
    inputs = np.hstack([x[used], np.ones((used.sum(), 1))], dtype=np.float32)
    # One blank row for each class makes scikit-learn fit all of them. A blank row has no gradient.
    inputs = np.pad(inputs, [(0, classes), (0, 0)])
    y = np.append(members[used].argmax(axis=1), np.arange(classes))
    weights = np.append(weights[used], np.ones(classes))
    # For two classes, scikit-learn fits the difference of two logits, which has twice the variance.
    variance = 2 * _VARIANCE if classes == 2 else _VARIANCE
    regression = logistic_regression(variance, fit_intercept=False, tol=3e-5)
    fitted = regression.fit(inputs, y, weights).coef_.T.astype(np.float64)
    return np.hstack([-fitted, fitted]) / 2 if classes == 2 else fitted


def logistic_regression(cost: float, **options: Any) -> LogisticRegression:
    """Return scikit-learn's model with this C, which from version 1.10 on is given as 1 / alpha."""
    penalty = {"alpha": 1 / cost} if "alpha" in LogisticRegression().get_params() else {"C": cost}
    return LogisticRegression(max_iter=1000, **penalty, **options)
