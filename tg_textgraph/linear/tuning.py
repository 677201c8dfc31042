"""Choosing the default model's few settings, on documents kept out of the graph.

A training document helped to make the word graph's edges, and a new one did not. Validating on
documents inside the graph would therefore overrate those edges.
"""

from collections.abc import Callable

import numpy as np

from tg_textgraph.graph.targets import Targets

Settings = dict[str, float]

_ENOUGH_ROWS = 600
_FACTOR = 4.0
_MOST_MOVES = 2
# A move must lower the summed Brier score by this share, and by this much.
_LEAST_GAIN = 0.003
_LEAST_STEP = 0.25


def draw_folds(targets: Targets, share: float, seed: int) -> list[np.ndarray]:
    """Return the rows to hold out in turn: the corpus's own validation rows, or stratified draws.

    There are as many draws as it takes to see 600 rows. None takes a class's only example.
    """
    if len(given := np.flatnonzero(targets.splits == "val")):
        return [given]
    if not share:
        return []
    drawn = targets.folds(max(2, round(1 / share)), np.random.default_rng(seed))
    return enough_folds(drawn, _ENOUGH_ROWS)


def enough_folds(folds: list[np.ndarray], rows: int) -> list[np.ndarray]:
    """Return the fewest of the first folds that together hold ``rows`` rows, or else all folds."""
    return folds[: 1 + int((np.cumsum([len(fold) for fold in folds]) < rows).sum())]


def coordinate_search(
    start: Settings, names: list[str], loss: Callable[[Settings], float]
) -> Settings:
    """Return the best settings that a search from ``start`` finds.

    Each named setting in turn is multiplied or divided by 4, for as long as the loss clearly falls.
    """
    best = start
    lowest = loss(start)
    for name in names:
        for factor in (_FACTOR, 1 / _FACTOR):
            for _ in range(_MOST_MOVES):
                candidate = best | {name: best[name] * factor}
                if (value := loss(candidate)) > lowest - max(_LEAST_GAIN * lowest, _LEAST_STEP):
                    break
                best = candidate
                lowest = value
            if best[name] != start[name]:
                break
    return best
