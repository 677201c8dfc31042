"""Training with early stopping, on a whole graph or in mini-batches."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset, HeteroData

from tg_textgraph._errors import (
    InputError,
    UnknownOptionError,
    check_choice,
    check_integer,
    check_positive,
)
from tg_textgraph._history import History
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.gnn import batches, inputs
from tg_textgraph.classify.gnn.objective import Loss
from tg_textgraph.ops import prepared

STOPPING_RULES = ("best", "mean")
_GRAPHS_PER_BATCH = 128
# The edges drawn for a node: at the first hop, which has a document's words, and at later ones.
_FIRST_NEIGHBOURS = 200
_LATER_NEIGHBOURS = 50
# On fewer validation rows, the loss can rise by chance before the model has learned anything.
# Each rule then waits until the training loss is this share of its first value.
FEW_ROWS = 25
_FITTED_SHARE = {"best": 0.5, "mean": 0.03}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The settings of Adam, and the rule that stops training.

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
        """Return the schedule of the paper of ``"text-gcn"`` or ``"gated-gcn"``."""
        check_choice("model", model, ("text-gcn", "gated-gcn"))
        if model == "text-gcn":
            return cls(stopping="mean")
        return cls(learning_rate=0.04, decay_epochs=(5, 10, 15, 20, 25))

    def should_stop(self, losses: list[float]) -> bool:
        """Return whether training ends after the epochs that gave these validation losses."""
        if len(losses) <= self.patience:
            return False
        if self.stopping == "mean":
            return losses[-1] > fmean(losses[-self.patience - 1 : -1])
        return min(losses[-self.patience :]) >= min(losses[: -self.patience])

    def kept_epoch(self, history: History) -> int:
        """Return the number of epochs that produced the weights which a run kept."""
        if self.stopping == "mean":
            return history.epochs
        last = history.val_loss[-self.patience - 1 :]
        return history.epochs - len(last) + 1 + last.index(min(last))


@torch.inference_mode(False)
def train(
    model: torch.nn.Module,
    data: Data | HeteroData | Dataset,
    schedule: Schedule | None = None,
    *,
    progress: bool = False,
    weight: Tensor | None = None,
    batch_size: int | None = None,
    num_neighbors: Sequence[int] | None = None,
    loss: Loss | None = None,
) -> History:
    """Train a model in place, on the device that it is on, and return its learning curves.

    The model is any module that takes ``(x, edge_index, edge_weight)``.
    It learns from ``train_mask`` and stops by ``val_mask``; with no validation rows, it runs every
    epoch. With fewer than 25, it first runs until the training loss has clearly fallen. The
    model is left in evaluation mode. To repeat a run, seed torch before creating the model.

    Args:
        model: It also gets ``edge_type``, ``node_type``, ``features``, ``batch`` and
            ``num_sampled_nodes`` from the graph, if its ``forward`` names them. It may leave out
            ``edge_weight``.
        data: A graph; a ``HeteroData``, whose parts the model gets as dicts; or a dataset of
            graphs with one label each. Whole numbers in ``y`` are classes, and columns of zeros
            and ones are several labels; -1 is none. Other floats are targets for regression; NaN
            is none. A whole graph is :func:`~tg_textgraph.ops.prepared` while training runs.
        weight: A factor on the loss of each node, or of each graph.
        batch_size: The number of labelled nodes a step, whose neighbours are then sampled by
            :class:`~tg_textgraph.graph.WeightedSampler`; or of graphs, by default 128.
        num_neighbors: The edges to sample for a node at each hop. By default 200, and then 50
            for each further step of message passing.
        loss: A function of the labelled rows' outputs and targets, which returns one number, or
            with ``weight`` one for each row. By default, the cross-entropy for classes and the
            squared error for regression, which leaves the history's ``val_accuracy`` empty.

    Example:
        >>> from tg_textgraph.graph import TextGraphBuilder
        >>> from tg_textgraph.nn import TextGCN
        >>> data = TextGraphBuilder().build(["red apple", "fast car"], ["fruit", "vehicle"])
        >>> train(TextGCN(data.num_nodes, 16, 2), data, Schedule(max_epochs=5)).epochs
        5
    """
    schedule = schedule or Schedule()
    check_decay(schedule)
    training, validation = _splits(model, data, weight, batch_size, num_neighbors, loss)
    optimizer = torch.optim.Adam(
        model.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    rate = torch.optim.lr_scheduler.MultiStepLR(optimizer, schedule.decay_epochs, schedule.decay)
    history = History()
    best = None
    losses: list[float] = []  # Those that may stop the run.
    with showing_progress(progress):
        epochs = progress_bar("Training", "epoch", range(schedule.max_epochs))
    with epochs, prepared(training.graph):
        for _ in epochs:
            history.train_loss.append(_train_epoch(model, training, optimizer))
            rate.step()
            if not validation.size:
                continue
            val_loss, accuracy = validate(model, validation)
            history.val_loss.append(val_loss)
            if math.isnan(accuracy):
                epochs.set_postfix_str(f"val loss {val_loss:.4g}", refresh=False)
            else:
                history.val_accuracy.append(accuracy)
                epochs.set_postfix_str(f"val accuracy {accuracy:.1%}", refresh=False)
            is_fitted = (
                min(history.train_loss) <= _FITTED_SHARE[schedule.stopping] * history.train_loss[0]
            )
            if validation.size < FEW_ROWS and not is_fitted:
                continue
            losses.append(val_loss)
            if schedule.stopping == "best" and val_loss == min(losses):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            if schedule.should_stop(losses):
                break
    if best is not None:
        model.load_state_dict(best)
    return history


def check_decay(schedule: Schedule | None) -> None:
    """Refuse a ``decay`` that no epoch would apply."""
    if schedule and not schedule.decay_epochs and schedule.decay not in (Schedule.decay, 1):
        raise UnknownOptionError("decay has no effect without decay_epochs. Name those epochs.")


def check_batches(batch_size: int | None, num_neighbors: Sequence[int] | None) -> None:
    """Refuse a bad ``batch_size``, or ``num_neighbors`` without one."""
    if batch_size is not None:
        check_integer("batch_size", batch_size, 1)
    elif num_neighbors is not None:
        raise InputError("num_neighbors needs a batch_size.")


def _splits(
    model: torch.nn.Module,
    data: Data | HeteroData | Dataset,
    weight: Tensor | None,
    batch_size: int | None,
    num_neighbors: Sequence[int] | None,
    loss: Loss | None,
) -> list[batches.Split]:
    """Return the training and validation batches, and give lazy layers their shapes."""
    check_batches(batch_size, num_neighbors)
    device = next(model.parameters()).device
    if isinstance(data, Dataset) and len(data) == 1:  # Such as a TextGraphDataset.
        data = data[0]
    if isinstance(data, Dataset) or batch_size:
        inputs.stop_caching(model)
    if isinstance(data, Dataset):
        if num_neighbors is not None:
            raise InputError("num_neighbors has no effect on a dataset of graphs. Leave it out.")
        splits = batches.small_graphs(data, weight, device, batch_size or _GRAPHS_PER_BATCH, loss)
    else:  # Autograd refuses the tensors of a graph that was built in inference mode.
        data = copy.copy(data).apply(lambda t: t.clone() if t.is_inference() else t)
        if batch_size is None:
            splits = batches.whole_graph(data, weight, device, loss)
        else:
            later = [_LATER_NEIGHBOURS] * (inputs.hops(model) - 1)
            hops = [_FIRST_NEIGHBOURS, *later] if num_neighbors is None else num_neighbors
            splits = batches.neighbourhoods(data, weight, device, batch_size, hops, loss)
    if not splits[0].size:
        raise InputError("There are no training rows: data.train_mask has no labelled node.")
    graph = data[0] if isinstance(data, Dataset) else data
    for x in (store.x for store in graph.node_stores if "x" in store):
        inputs.check_reads_ids(model, x)
    if inputs.has_lazy_weights(model):
        # A layer that looks ids up must see the highest, so it gets every node, but few edges.
        if isinstance(data, Data) and batch_size:
            graph = data.edge_subgraph(torch.arange(2, device=data.edge_index.device))
        else:
            graph = next(iter(splits[0].batches))[0]
        with torch.no_grad():
            inputs.logits(model, graph.to(device))
    return splits


def _logits_of(rows: batches.Rows, model: torch.nn.Module, graph: Data | HeteroData) -> Tensor:
    logits = inputs.logits(model, graph)
    if isinstance(graph, Batch) and len(graph.y) == graph.num_graphs != len(logits):
        raise InputError(
            f"The model gave {len(logits)} rows for {graph.num_graphs} graphs. Name batch in its "
            "forward, and pool each graph's nodes, as with global_mean_pool(x, batch)."
        )
    return logits[rows.nodes]


def _train_epoch(
    model: torch.nn.Module, training: batches.Split, optimizer: torch.optim.Optimizer
) -> float:
    model.train()
    parts = []
    for graph, rows in training.batches:
        optimizer.zero_grad()
        loss = rows.loss(_logits_of(rows, model, graph))
        loss.backward()
        optimizer.step()
        parts.append(loss.detach() * (len(rows.nodes) / training.size))
    optimizer.zero_grad()
    model.eval()
    if not math.isfinite(mean := torch.stack(parts).sum().item()):
        raise InputError("The training loss is not finite. Lower the learning rate.")
    return mean


@torch.no_grad()
def validate(model: torch.nn.Module, validation: batches.Split) -> list[float]:
    """Return the model's loss and accuracy on a split."""
    parts = []
    for graph, rows in validation.batches:
        logits = inputs.logits(model, graph)[rows.nodes]
        share = len(rows.nodes) / validation.size
        parts.append(torch.stack([rows.loss(logits), rows.accuracy(logits)]) * share)
    return torch.stack(parts).sum(0).tolist()
