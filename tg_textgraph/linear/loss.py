"""The squared hinge loss. ``signs`` is 1 where a row is in a class, and -1 elsewhere."""

import numpy as np
import torch
from torch import Tensor


def slack(signs: Tensor, scores: Tensor) -> Tensor:
    """Return how far each score falls short of its margin. It is negative beyond the margin."""
    return 1 - signs * scores


def hinge_loss(signs: Tensor, scores: Tensor) -> Tensor:
    """Return the loss of each row and class."""
    return slack(signs, scores).relu().square()


def mean_loss(members: np.ndarray, scores: np.ndarray) -> float:
    """Return the loss summed over the classes and averaged over the rows."""
    signs = torch.from_numpy(np.where(members, 1, -1).astype(np.int8))
    return float(hinge_loss(signs, torch.from_numpy(scores)).sum(1).numpy().mean())


def accuracy(members: np.ndarray, scores: np.ndarray, multi_label: bool) -> float:
    """Return the share of rows whose class, or whole set of classes, the scores get right."""
    if multi_label:
        return float(np.where(members, scores > 0, scores < 0).all(axis=1).mean())
    return float(members[np.arange(len(scores)), scores.argmax(axis=1)].mean())
