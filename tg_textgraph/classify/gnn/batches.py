"""What one epoch reads: a whole graph, sampled neighbourhoods, or batches of small graphs."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset, HeteroData
from torch_geometric.loader import DataLoader, NodeLoader

from tg_textgraph._errors import InputError
from tg_textgraph.classify.gnn.inputs import labelled_type
from tg_textgraph.classify.gnn.objective import Loss, Objective
from tg_textgraph.graph import WeightedSampler
from tg_textgraph.ops import prepared

Sent = TypeVar("Sent", Tensor, Data)


class Rows(NamedTuple):
    """Labelled nodes with their targets. They are indices, since a mask would make a GPU wait."""

    nodes: Tensor
    y: Tensor
    weight: Tensor
    objective: Objective

    def select(self, places: Tensor) -> "Rows":
        """Return some of the rows, with their own node numbers."""
        return Rows(self.nodes[places], self.y[places], self.weight[places], self.objective)

    def on_host(self) -> "Rows":
        """Return the rows in the CPU's memory."""
        return Rows(self.nodes.cpu(), self.y.cpu(), self.weight.cpu(), self.objective)

    def first(self, places: Tensor, device: torch.device) -> "Rows":
        """Return some of the rows, numbered as the first nodes of a batch."""
        nodes = torch.arange(len(places), device=device)
        y = _send(self.y[places], device)
        weight = _send(self.weight[places], device)
        return Rows(nodes, y, weight, self.objective)

    def loss(self, logits: Tensor) -> Tensor:
        return self.objective.loss(logits, self.y, self.weight)

    def accuracy(self, logits: Tensor) -> Tensor:
        return self.objective.accuracy(logits, self.y)


Batch = tuple[Data | HeteroData, Rows]


class Split(NamedTuple):
    """The training or the validation rows. ``batches`` can be read again at each epoch."""

    size: int
    batches: Iterable[Batch]
    #: The graph, if every batch has the same one.
    graph: Data | HeteroData | None = None


def whole_graph(
    data: Data | HeteroData, weight: Tensor | None, device: torch.device, loss: Loss | None = None
) -> list[Split]:
    """Return the training and validation splits, in each of which the graph is one batch."""
    data = copy.copy(data).to(device)  # `to` works in place.
    nodes = data[labelled_type(data)] if isinstance(data, HeteroData) else data
    return [
        Split(len(rows.nodes), [(data, rows)], data) for rows in labelled_rows(nodes, weight, loss)
    ]


def neighbourhoods(
    data: Data,
    weight: Tensor | None,
    device: torch.device,
    batch_size: int,
    num_neighbors: Sequence[int],
    loss: Loss | None = None,
) -> list[Split]:
    """Return the training and validation splits, as batches of nodes with sampled neighbours."""
    training, validation = (rows.on_host() for rows in labelled_rows(data, weight, loss))
    # Batches are drawn on the host. Features stay where they are, since training may change them.
    data = copy.copy(data).apply(_to_host)
    sampler = WeightedSampler(data, num_neighbors)
    return [
        Split(len(rows.nodes), _Neighbourhoods(data, sampler, rows, device, batch_size, fixed))
        for rows, fixed in ((training, False), (validation, True))
    ]


def _to_host(tensor: Tensor) -> Tensor:
    may_change = tensor.requires_grad or (tensor.is_floating_point() and tensor.dim() > 1)
    return tensor if may_change else tensor.cpu()


def small_graphs(
    dataset: Dataset,
    weight: Tensor | None,
    device: torch.device,
    batch_size: int,
    loss: Loss | None = None,
) -> list[Split]:
    """Return the training and validation splits, as batches of a dataset's graphs."""
    names = "y", "train_mask", "val_mask"
    columns = zip(*([graph.get(name) for name in names] for graph in dataset), strict=True)
    table = Data(
        **{k: torch.cat(v) for k, v in zip(names, columns, strict=True) if v[0] is not None}
    )
    return [
        Split(len(rows.nodes), _SmallGraphs(dataset, rows, device, batch_size))
        for rows in labelled_rows(table, weight, loss)
    ]


@dataclass
class _Neighbourhoods:
    data: Data
    sampler: WeightedSampler
    rows: Rows
    device: torch.device
    batch_size: int
    #: Draw the same neighbours at every epoch, so that the losses can be compared.
    fixed: bool

    def __iter__(self) -> Iterator[Batch]:
        loader = NodeLoader(
            self.data, self.sampler, self.rows.nodes, transform=self.sampler.reweight
        )
        order = (torch.arange if self.fixed else torch.randperm)(len(self.rows.nodes))
        for places in order.split(self.batch_size):
            with torch.random.fork_rng([], self.fixed):
                if self.fixed:
                    torch.default_generator.manual_seed(int(places[0]))
                batch = loader(places)
            yield from _on_device(batch, self.rows.first(places, self.device), self.device)


@dataclass
class _SmallGraphs:
    dataset: Dataset
    rows: Rows
    device: torch.device
    batch_size: int

    def __iter__(self) -> Iterator[Batch]:
        parts = torch.randperm(len(self.rows.nodes)).split(self.batch_size)
        loader = DataLoader(
            self.dataset, batch_sampler=[self.rows.nodes[p].tolist() for p in parts]
        )
        for places, batch in zip(parts, loader, strict=True):
            yield from _on_device(batch, self.rows.first(places, self.device), self.device)


def _on_device(batch: Data, rows: Rows, device: torch.device) -> Iterator[Batch]:
    """Yield the batch on the device. It stays prepared until the next one is asked for."""
    batch = _send(batch, device)
    with prepared(batch):
        yield batch, rows


def _send(value: Sent, device: torch.device) -> Sent:
    """Return the value on the device. The host waits only for a copy to the CPU, as it must."""
    return value.to(device, non_blocking=device.type != "cpu")


def labelled_rows(data: Any, weight: Tensor | None, loss: Loss | None = None) -> list[Rows]:
    """Return the training rows and the validation rows that have a target."""
    if (y := data.get("y")) is None:
        raise InputError("There are no training rows: the graph has no y.")
    masks = []
    for name in ("train_mask", "val_mask"):
        mask = data.get(name, y.new_zeros(len(y), dtype=torch.bool))
        if mask.dtype != torch.bool or mask.shape != y.shape[:1]:
            raise InputError(f"data.{name} must hold one boolean per node.")
        masks.append(mask)
    objective = Objective.of(y[masks[0] | masks[1]], loss, weight is not None)
    weight = torch.ones(len(y)) if weight is None else weight
    weight = weight.view(len(y), -1).to(y.device)
    chosen = [(mask & objective.labelled(y)).nonzero().view(-1) for mask in masks]
    return [Rows(nodes, y[nodes], weight[nodes], objective) for nodes in chosen]
