"""The squared hinge loss. ``signs`` is 1 where a row is in a class, and -1 elsewhere."""

from torch import Tensor


def slack(signs: Tensor, scores: Tensor) -> Tensor:
    """How far each score falls short of its margin; below 0 if it is beyond."""
    return 1 - signs * scores


def hinge_loss(signs: Tensor, scores: Tensor) -> Tensor:
    return slack(signs, scores).relu().square()


def is_right(signs: Tensor, scores: Tensor, multi_label: bool) -> Tensor:
    if multi_label:
        return (signs * scores > 0).all(1)
    return signs.gather(1, scores.argmax(1, keepdim=True))[:, 0] > 0
