"""Training SGC and S²GC as their papers do on text: by L-BFGS, on scaled features, under L2."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._history import History
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify.gnn import batches, inputs
from tg_textgraph.classify.gnn.training import FEW_ROWS, validate

# Each penalty starts from the last one's solution. They are for a loss that is summed over rows.
PENALTIES = tuple(100 * 0.4**step for step in range(12))
_USUAL_EPOCHS = 5
_PATIENCE = 2
_STEPS = 20
_DOCUMENTS_AT_ONCE = 224


def feature_maxima(make: Callable[[int], Any], data: Data, rows: Tensor) -> Tensor:
    """Return, for each node id, the largest value of its propagated feature in these documents.

    ``make`` gives the linear model at any width. Its gradient at a document is that document's
    features, so they are read a block at a time, and never held whole.
    """
    probe = make(_DOCUMENTS_AT_ONCE).to(rows.device, torch.float32).eval()
    out = inputs.logits(probe, data)
    maxima = torch.zeros_like(probe.conv.weight[:, :1]).detach()
    for block in rows.split(_DOCUMENTS_AT_ONCE):
        [features] = torch.autograd.grad(
            out[block].diagonal().sum(), probe.conv.weight, retain_graph=True
        )
        maxima = torch.maximum(maxima, features.amax(1, keepdim=True))
    return maxima


def train_convex(
    model: torch.nn.Module,
    data: Data,
    weight: Tensor,
    maxima: Tensor,
    epochs: int | None,
) -> History:
    """Train a linear model under ever smaller penalties, and return the history of that.

    One epoch is one penalty, and the weights with the lowest validation loss are kept.
    With a handful of validation rows or none, it runs the given ``epochs``, or a usual number.
    """
    training, validation = batches.whole_graph(data, weight, data.x.device)
    [(data, rows)] = training.batches
    history = History()
    model.eval()
    parameters = dict(model.named_parameters())
    scales: dict[str, Any] = dict.fromkeys(parameters, 1.0)
    table = next(name for name in scales if name.endswith("conv.weight"))
    scales[table] = maxima.where(maxima > 0, torch.inf).reciprocal()
    free = {name: torch.zeros_like(p, requires_grad=True) for name, p in parameters.items()}

    @torch.no_grad()
    def set_parameters() -> None:
        for name, parameter in parameters.items():
            torch.mul(free[name], scales[name], out=parameter)

    def objective() -> Tensor:
        set_parameters()
        loss = rows.loss(inputs.logits(model, data)[rows.nodes])
        gradients = torch.autograd.grad(loss, list(parameters.values()))
        for (name, values), gradient in zip(free.items(), gradients, strict=True):
            factor = 0 if name.endswith("bias") else penalty / training.size
            values.grad = gradient * scales[name] + factor * values.detach()
            loss = loss.detach() + factor / 2 * values.detach().square().sum()
        return loss

    chooses = validation.size >= FEW_ROWS
    best = None
    penalties = PENALTIES if chooses else PENALTIES[: epochs or _USUAL_EPOCHS]
    for penalty in progress_bar("Training", "penalty", penalties):  # noqa: B007 (`objective` reads it)
        torch.optim.LBFGS(
            free.values(), max_iter=_STEPS, history_size=10, line_search_fn="strong_wolfe"
        ).step(objective)
        set_parameters()
        history.train_loss.append(validate(model, training)[0])
        if validation.size:
            loss, accuracy = validate(model, validation)
            history.val_loss.append(loss)
            history.val_accuracy.append(accuracy)
        if chooses:
            if loss == min(history.val_loss):
                best = copy.deepcopy(model.state_dict())
            elif min(history.val_loss) < min(history.val_loss[-_PATIENCE:]):
                break
    if best is not None:
        model.load_state_dict(best)
    return history
