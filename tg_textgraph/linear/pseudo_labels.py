"""Which unlabelled documents to learn from, and under which labels."""

import numpy as np
from scipy import special

#: The share of the unlabelled documents that each round of self-training takes.
ROUNDS = (0.5, 0.9)
#: A pseudo-label's weight where the labelled rows are no random sample of the pool. A label's is 1.
UNSURE_WEIGHT = 0.1
_TESTED_ROWS = 5000
#: In a smaller pool, the classes' shares stray by chance, and matching them would force errors.
POOL_PER_CLASS = 40


def same_distribution(sample: np.ndarray, pool: np.ndarray, seed: int) -> bool:
    """Return whether a sample of vectors could be a random draw from the same source as a pool.

    This is a permutation test of the distance between the means. The answer is no where, say, ten
    examples of each class were picked from a corpus in which some classes are rare.
    """
    random = np.random.default_rng(seed)
    sample = random.permutation(sample)[:_TESTED_ROWS]
    pool = random.permutation(pool)[:_TESTED_ROWS]
    vectors = np.concatenate([sample, pool])
    contrast = np.repeat([1 / len(sample), -1 / len(pool)], [len(sample), len(pool)])
    shuffled = random.permuted(np.tile(contrast, (200, 1)), axis=1)
    by_chance = np.linalg.norm(shuffled @ vectors, axis=1)
    return bool(np.linalg.norm(contrast @ vectors) <= np.quantile(by_chance, 0.95))


def match_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the logits, shifted by class until the classes are predicted in about these shares."""
    for _ in range(30):
        predicted = special.softmax(logits, axis=1).mean(axis=0)
        logits = logits + np.log((shares + 1e-9) / (predicted + 1e-9))
    return logits


def estimate_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Estimate the class shares of a pool from the probabilities that a model gives its rows.

    The model was trained on classes with the given ``shares``. Counting its predictions errs
    towards those, and the EM of Saerens et al. (2002) errs away from them where labels are few, so
    the estimate is the mean of the two. EM can also inflate a rare class that gets a little
    probability everywhere, so it may at most double a class's count.
    """
    likelihoods = probabilities / np.maximum(shares, 1e-9)
    found = shares
    for _ in range(50):
        posteriors = likelihoods * found
        found = (posteriors / posteriors.sum(axis=1, keepdims=True)).mean(axis=0)
    counted = np.bincount(probabilities.argmax(axis=1), minlength=len(shares)) / len(probabilities)
    found = np.minimum(found, 2 * counted)
    return (found / found.sum() + counted) / 2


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
