"""The settings that the default model starts from, in full batches and in a stream."""

from collections.abc import Mapping

import numpy as np

from tg_textgraph._errors import option
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.linear.tuning import Settings
from tg_textgraph.graph.targets import Targets

# Prior variances of the weights, chosen by cross-validation on training rows: what every node
# has, and what it gains for each unit of naive Bayes evidence.
_LEAST_VARIANCES = {"word": 0.2, "piece": 0.5, "phrase": 0.3, "topic": 0.05}
_VARIANCES = {"word": 0.5, "piece": 0.8, "phrase": 0.3, "topic": 0.0}
_BIAS_VARIANCE = 0.5
_RARE_CLASS_POWER = 0.25
#: In the order in which they are tuned.
START = {
    "softmax_weight": 1.0,
    "cost": 1.0,
    "nb_weight": 0.25,
    "encoder_variance": 0.5,
    "graph_variance": 0.06,
}
_KNOTS = (-0.7, 0.0)
# What calibration starts from: for one of several classes, and for a yes or a no.
_SLOPES, _EVEN_SLOPES = (8.0, 4.0, 1.2), (2.0, 2.0, 2.0)
_BYTES_PER_WEIGHT = 32


def usual_calibration(targets: Targets) -> Calibration:
    yes_or_no = targets.multi_label or len(targets.classes) == 2
    slopes, labelled = _EVEN_SLOPES if yes_or_no else _SLOPES, targets.splits != ""
    nonempty = targets.multi_label and bool(targets.y[labelled].any(axis=1).all())
    return Calibration(_KNOTS, slopes, targets.multi_label, nonempty=nonempty)


def prior_variances(
    evidence: Mapping[str, np.ndarray], settings: Settings, widths: tuple[int, int]
) -> dict[str, np.ndarray]:
    """By parameter. ``widths`` are those of the neighbours' and the encoder's features."""
    names = "graph_variance", "encoder_variance"
    features = np.repeat([settings.get(name, 0) for name in names], widths)
    variances = {"weight": features[:, None], "bias": np.array(_BIAS_VARIANCE)}
    for kind, found in evidence.items():
        scale = found * (_VARIANCES[kind] * settings["nb_weight"])
        variances[f"convs.{kind}.weight"] = np.add(scale, _LEAST_VARIANCES[kind], out=scale)
    return variances


def member_costs(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By class, a factor on its members' errors, so that the other rows do not drown a rare one."""
    inside, rows = (members * weights).sum(axis=0), weights.sum(axis=0)
    odds = np.ones(len(inside))
    np.divide(rows - inside, inside, out=odds, where=(inside > 0) & (inside < rows))
    return odds**_RARE_CLASS_POWER


def check_tables(sizes: dict[str, int], classes: int, rows: int) -> None:
    check_memory(
        (sum(sizes.values()) + 2 * rows) * classes * _BYTES_PER_WEIGHT,
        f"Training {classes:,} classes on {sum(sizes.values()):,} nodes",
        f"Check the label column, raise {option('min_count')}, lower {option('max_words')}, or "
        f"pass {option('phrases', False)}.",
    )
