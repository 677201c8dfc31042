"""Which unlabelled documents to learn from, and under which labels."""

import numpy as np

#: The share of the unlabelled documents that each round of self-training takes.
ROUNDS = (0.5, 0.9)
_MOST_COMPARED_ROWS = 2000
_ROWS_AT_ONCE = 4096


def of_known_classes(labelled: np.ndarray, pool: np.ndarray, seed: int) -> np.ndarray:
    """Return a mask of the pool's vectors that seem to belong to the classes of the labelled ones.

    A row's closeness is its cosine to the nearest other labelled row. If the pool had only the
    labelled classes, half of it would be as close as the median labelled row is. If only a tenth of
    it is that close, then about a fifth is of those classes, and the closest fifth is kept.

    A far row may also be on a new subject within a known class, and such rows teach the most. So at
    least as many rows are kept as there are labelled ones. So few cannot outweigh the labels.
    """
    least_share = len(labelled) / len(pool)
    labelled = np.random.default_rng(seed).permutation(labelled)[:_MOST_COMPARED_ROWS]
    among_themselves = labelled @ labelled.T - 2 * np.eye(len(labelled))
    # The rank of a sample's median has a standard error of 0.5 / sqrt(rows). Two are allowed.
    quantile = max(0.5 - 1 / np.sqrt(len(labelled)), 0)
    usual = np.quantile(among_themselves.max(axis=1), quantile)
    parts = np.array_split(pool, len(pool) // _ROWS_AT_ONCE + 1)
    closeness = np.concatenate([(part @ labelled.T).max(axis=1) for part in parts])
    share = min(max(2 * np.mean(closeness >= usual), least_share), 1)
    return closeness >= np.quantile(closeness, 1 - share)


def confident(scores: np.ndarray, share: float) -> np.ndarray:
    """Return the best class of each confident row, and -1 for the other rows.

    The confident rows are the ``share`` of each class whose best score leads by the most.
    Choosing within each class keeps the easy classes from crowding out the others.
    """
    second, first = np.sort(scores, axis=1)[:, -2:].T
    best = scores.argmax(axis=1)
    chosen = np.full(len(scores), -1)
    for number in np.unique(best):
        rows = np.flatnonzero(best == number)
        ranked = rows[np.argsort((second - first)[rows], kind="stable")]
        chosen[ranked[: int(np.ceil(share * len(rows)))]] = number
    return chosen
