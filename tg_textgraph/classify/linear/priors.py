"""The settings that the default model starts from, in full batches and in a stream."""

import numpy as np
import torch
from torch import Tensor

from tg_textgraph._errors import option
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.linear.tuning import Settings
from tg_textgraph.graph.targets import Targets

# Prior variances of the weights, chosen by cross-validation on the benchmarks' training rows.
_VARIANCES = {"word": 0.5, "piece": 0.5, "phrase": 0.3, "topic": 0.05}
_BIAS_VARIANCE = 0.25
START = {"encoder_variance": 0.5, "graph_variance": 0.15, "cost": 1.0}
_KNOTS = (-0.7, 0.0)
# What calibration starts from: for one of several classes, and for a yes or a no.
_SLOPES, _EVEN_SLOPES = (8.0, 4.0, 1.2), (2.0, 2.0, 2.0)
_BYTES_PER_WEIGHT = 32


def usual_calibration(targets: Targets) -> Calibration:
    yes_or_no = targets.multi_label or len(targets.classes) == 2
    return Calibration(_KNOTS, _EVEN_SLOPES if yes_or_no else _SLOPES, targets.multi_label)


def prior_variances(
    scales: dict[str, Tensor], settings: Settings, widths: tuple[int, int], device: torch.device
) -> dict[str, Tensor]:
    """By parameter. ``widths`` are those of the neighbours' and the encoder's features."""
    features = np.repeat(
        [settings.get(name, 0) for name in ("graph_variance", "encoder_variance")], widths
    )
    variances = {f"convs.{kind}.weight": v * scales.get(kind, 1) for kind, v in _VARIANCES.items()}
    variances |= {"weight": features[:, None], "bias": _BIAS_VARIANCE}  # type: ignore[dict-item]
    return {k: torch.as_tensor(v, dtype=torch.float32, device=device) for k, v in variances.items()}


def check_tables(sizes: dict[str, int], classes: int, rows: int) -> None:
    check_memory(
        (sum(sizes.values()) + 2 * rows) * classes * _BYTES_PER_WEIGHT,
        f"Training {classes:,} classes on {sum(sizes.values()):,} nodes",
        f"Check the label column, raise {option('min_count')}, lower {option('max_words')}, or "
        f"pass {option('phrases', False)}.",
    )
