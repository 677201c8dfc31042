"""Full-batch training with early stopping."""

import copy
import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_choice, check_integer, check_positive
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.history import History

STOPPING_RULES = ("best", "mean")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How Adam runs, and when it stops.

    Args:
        learning_rate: The rate at the start.
        decay: A factor on the rate, applied after each of the ``decay_epochs``.
        decay_epochs: See ``decay``.
        max_epochs: The most epochs to run.
        stopping: ``"best"`` stops after ``patience`` epochs without a lower validation loss,
            and goes back to the best weights. ``"mean"``, the Text GCN paper's rule, stops
            when the loss exceeds its mean over the previous ``patience``, and keeps the last.
        patience: See ``stopping``.
        weight_decay: The L2 penalty on all parameters.
    """

    learning_rate: float = 0.02
    decay: float = 0.8
    decay_epochs: tuple[int, ...] = ()
    max_epochs: int = 200
    stopping: str = "best"
    patience: int = 10
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        check_integer("max_epochs", self.max_epochs, 1)
        check_integer("patience", self.patience, 1)
        check_choice("stopping", self.stopping, STOPPING_RULES)
        check_positive("learning_rate", self.learning_rate)
        if not 0 < self.decay <= 1:
            raise InputError(f"decay must be above 0 and at most 1, not {self.decay!r}.")
        if not 0 <= self.weight_decay < math.inf:
            raise InputError(f"weight_decay must be 0 or more, not {self.weight_decay!r}.")

    @classmethod
    def paper(cls, model: str) -> "Schedule":
        """How the paper of ``"text-gcn"`` or ``"gated-gcn"`` trains its model."""
        check_choice("model", model, ("text-gcn", "gated-gcn"))
        if model == "text-gcn":
            return cls(stopping="mean")
        return cls(learning_rate=0.04, decay_epochs=(5, 10, 15, 20, 25))

    def should_stop(self, losses: list[float]) -> bool:
        """Whether training ends after the epochs that gave these validation losses."""
        if len(losses) <= self.patience:
            return False
        if self.stopping == "mean":
            return losses[-1] > fmean(losses[-self.patience - 1 : -1])
        return min(losses[-self.patience :]) >= min(losses[: -self.patience])


class _Rows(NamedTuple):
    """Labelled nodes by index: a boolean mask would make a GPU wait at every use."""

    nodes: Tensor
    y: Tensor
    weight: Tensor

    @classmethod
    def of(cls, data: Data, mask: str, weight: Tensor | None) -> "_Rows":
        labelled = (data.y >= 0).view(len(data.y), -1).all(1)
        chosen = data.get(mask, torch.zeros_like(labelled))
        if chosen.dtype != torch.bool or chosen.shape != labelled.shape:
            raise InputError(f"data.{mask} must hold one boolean per node.")
        nodes = (chosen & labelled).nonzero().view(-1)
        weight = torch.ones(len(labelled)) if weight is None else weight
        return cls(nodes, data.y[nodes], weight.view(len(labelled), -1).to(nodes.device)[nodes])

    def loss(self, logits: Tensor) -> Tensor:
        if self.y.dim() == 1:
            losses = F.cross_entropy(logits, self.y, reduction="none")[:, None]
        else:
            losses = F.binary_cross_entropy_with_logits(logits, self.y.float(), reduction="none")
        return (losses * self.weight).sum(1).mean()

    def accuracy(self, logits: Tensor) -> Tensor:
        right = logits.argmax(1) == self.y if self.y.dim() == 1 else ((logits > 0) == self.y).all(1)
        return right.float().mean()


@torch.enable_grad()
def train(
    model: torch.nn.Module,
    data: Data,
    schedule: Schedule | None = None,
    *,
    progress: bool = False,
    weight: Tensor | None = None,
) -> History:
    """Fit any model that takes ``(x, edge_index, edge_weight)``, on the device it is on.

    It learns from ``data.train_mask`` and stops by ``data.val_mask``; with no validation rows,
    it runs every epoch. The model is left in evaluation mode. ``weight`` is a factor on each
    node's loss. A ``data.y`` with a column of zeros and ones per class means several labels.
    To repeat a run, call ``torch.manual_seed`` before creating the model.

    Example:
        >>> from tg_textgraph.graph import TextGraphBuilder
        >>> from tg_textgraph.nn import TextGCN
        >>> data = TextGraphBuilder().build(["red apple", "fast car"], ["fruit", "vehicle"])
        >>> train(TextGCN(data.num_nodes, 16, 2), data, Schedule(max_epochs=5)).epochs
        5
    """
    schedule = schedule or Schedule()
    data = copy.copy(data).to(next(model.parameters()).device)  # `to` works in place.
    training, validation = _Rows.of(data, "train_mask", weight), _Rows.of(data, "val_mask", weight)
    if not len(training.nodes):
        raise InputError("There are no training rows: data.train_mask has no labelled node.")
    edges = (data.adj_t, None) if "adj_t" in data else (data.edge_index, data.edge_weight)
    graph = data.x, *edges
    optimizer = torch.optim.Adam(
        model.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    rate = torch.optim.lr_scheduler.MultiStepLR(optimizer, schedule.decay_epochs, schedule.decay)
    history, best = History(), None
    with showing_progress(progress):
        epochs = progress_bar("Training", "epoch", range(schedule.max_epochs))
    with epochs:
        for _ in epochs:
            model.train()
            optimizer.zero_grad()
            loss = training.loss(model(*graph)[training.nodes])
            loss.backward()
            optimizer.step()
            rate.step()
            model.eval()
            history.train_loss.append(loss.item())
            if not math.isfinite(history.train_loss[-1]):
                raise InputError("The training loss is not finite. Lower the learning rate.")
            if not len(validation.nodes):
                continue

            with torch.no_grad():
                logits = model(*graph)[validation.nodes]
            history.val_loss.append(validation.loss(logits).item())
            history.val_accuracy.append(validation.accuracy(logits).item())
            epochs.set_postfix_str(f"val accuracy {history.val_accuracy[-1]:.1%}", refresh=False)
            if schedule.stopping == "best" and history.val_loss[-1] == min(history.val_loss):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            if schedule.should_stop(history.val_loss):
                break
    if best is not None:
        model.load_state_dict(best)
    return history
