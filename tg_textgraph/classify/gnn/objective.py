"""What a graph's ``y`` means, and the loss that fits it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph._errors import InputError

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Objective:
    """Whether ``y`` holds classes or measurements, and the user's own loss, if any."""

    is_regression: bool = False
    own_loss: Loss | None = None
    is_weighted: bool = False

    @classmethod
    def of(cls, y: Tensor, own_loss: Loss | None, is_weighted: bool) -> Self:
        """Choose the objective for the targets of the training and validation rows."""
        if own_loss is not None:
            if not callable(own_loss) or isinstance(own_loss, type):
                raise InputError(
                    "loss must be a function of the output and the targets, such as "
                    f"torch.nn.functional.l1_loss or torch.nn.L1Loss(), not {own_loss!r:.60}."
                )
            return cls(y.is_floating_point(), own_loss, is_weighted)
        if y.dim() == 1:
            return cls(y.is_floating_point())
        known = y[~y.isnan() & (y != -1)]
        if ((known == 0) | (known == 1)).all():
            return cls()
        if not y.is_floating_point():
            raise InputError(
                "A y of whole numbers with columns must hold 0 and 1, one column for each class. "
                "For one class a row, pass y.view(-1); for regression, y.float()."
            )
        if ((known >= 0) & (known <= 1)).all():
            raise InputError(
                "y has columns of numbers from 0 to 1, which may be probabilities or measurements. "
                "Choose with loss=: binary_cross_entropy_with_logits, cross_entropy or mse_loss."
            )
        return cls(is_regression=True)

    def labelled(self, y: Tensor) -> Tensor:
        """Return a mask of the rows that have a target."""
        known = ~y.isnan() if self.is_regression else y >= 0
        return known.reshape(len(y), -1).all(1)

    def loss(self, out: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        """Return the mean over the rows. ``weight`` has one column, or one for each of ``y``'s."""
        if self.is_regression and out.numel() == y.numel():
            out = out.reshape(y.shape)  # torch would broadcast [N, 1] against [N].
        losses = self._losses(out, y.to(out.dtype) if self.is_regression or y.dim() > 1 else y)
        if losses.dim():
            return (losses.reshape(len(y), -1) * weight).sum(1).mean()
        if self.is_weighted:
            raise InputError('weight needs a loss for each row. Give your loss reduction="none".')
        return losses

    def accuracy(self, out: Tensor, y: Tensor) -> Tensor:
        """Return the share of rows that are right, which is NaN for regression."""
        if self.is_regression:
            return out.new_full((), torch.nan)
        right = out.argmax(1) == y if y.dim() == 1 else ((out > 0) == y).all(1)
        return right.float().mean()

    def _losses(self, out: Tensor, y: Tensor) -> Tensor:
        if self.own_loss is not None:
            return self.own_loss(out, y)
        if not self.is_regression:
            loss = F.cross_entropy if y.dim() == 1 else F.binary_cross_entropy_with_logits
            return loss(out, y, reduction="none")
        if out.shape != y.shape:
            raise InputError(
                f"y holds floats, {y[0].numel()} a row, but the model gives {out[0].numel()}. For "
                "regression, give it one output for each target. For classes, pass y.long()."
            )
        return F.mse_loss(out, y, reduction="none")
