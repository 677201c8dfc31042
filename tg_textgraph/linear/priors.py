"""The settings that the default model starts from, in full batches and in a stream."""

from collections.abc import Mapping

import numpy as np

from tg_textgraph._errors import option
from tg_textgraph._memory import check_memory
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear.calibration import Calibration
from tg_textgraph.linear.matrix import BIAS, DENSE, Weights
from tg_textgraph.linear.tuning import Settings

# Prior variances of the weights, chosen by cross-validation on training rows: what every node
# has, and what it gains for each unit of naive Bayes evidence.
_LEAST_VARIANCES = {"word": 0.2, "piece": 0.5, "phrase": 0.3, "topic": 0.05}
_VARIANCES = {"word": 0.5, "piece": 0.8, "phrase": 0.3, "topic": 0.0}
_BIAS_VARIANCE = 0.5
_RARE_CLASS_POWER = 0.25
#: The settings' starting values, in the order in which they are tuned.
START = {
    "softmax_weight": 1.0,
    "cost": 1.0,
    "nb_weight": 0.25,
    "encoder_variance": 0.5,
    "graph_variance": 0.06,
}
_KNOTS = (-0.7, 0.0)
# The slopes that calibration starts from: for one of several classes, and for a yes or a no.
_SLOPES = (8.0, 4.0, 1.2)
_EVEN_SLOPES = (2.0, 2.0, 2.0)
_BYTES_PER_WEIGHT = 32


def usual_calibration(targets: Targets) -> Calibration:
    """Return the calibration that suits this kind of labels before any row is held out."""
    is_yes_or_no = targets.multi_label or len(targets.classes) == 2
    slopes = _EVEN_SLOPES if is_yes_or_no else _SLOPES
    labelled = targets.splits != ""
    nonempty = targets.multi_label and bool(targets.y[labelled].any(axis=1).all())
    return Calibration(_KNOTS, slopes, targets.multi_label, nonempty=nonempty)


def prior_variances(
    evidence: Mapping[str, np.ndarray], settings: Settings, rank: int, encoder_width: int
) -> Weights:
    """Return the prior variance of each weight. A node's grows with its naive Bayes evidence.

    The dense features are ``rank`` columns from the graph, and then those of the encoder.
    """
    by_source = [settings.get("graph_variance", 0), settings.get("encoder_variance", 0)]
    dense = np.repeat(by_source, [rank, encoder_width])
    variances = {DENSE: dense[:, None], BIAS: np.array(_BIAS_VARIANCE)}
    for kind, found in evidence.items():
        variances[kind] = found * (_VARIANCES[kind] * settings["nb_weight"])
        variances[kind] += _LEAST_VARIANCES[kind]
    return variances


def member_costs(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a factor on the errors of each class's members, which is higher for rare classes."""
    inside = (members * weights).sum(axis=0)
    total = weights.sum(axis=0)
    odds = np.ones(len(inside))
    np.divide(total - inside, inside, out=odds, where=(inside > 0) & (inside < total))
    return odds**_RARE_CLASS_POWER


def check_tables(sizes: dict[str, int], classes: int, rows: int) -> None:
    """Raise an error if the weights of a graph of these sizes would not fit in memory."""
    check_memory(
        (sum(sizes.values()) + 2 * rows) * classes * _BYTES_PER_WEIGHT,
        f"Training {classes:,} classes on {sum(sizes.values()):,} nodes",
        f"Check the label column, raise {option('min_count')}, lower {option('max_words')}, or "
        f"pass {option('phrases', False)}.",
    )
