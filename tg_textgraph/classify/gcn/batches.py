"""What one epoch reads: a whole graph, sampled neighbourhoods, or batches of small graphs."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data, Dataset, HeteroData
from torch_geometric.loader import DataLoader, NodeLoader

from tg_textgraph._errors import InputError
from tg_textgraph.classify.gcn.inputs import labelled_type
from tg_textgraph.graph import WeightedSampler


class Rows(NamedTuple):
    """Labelled nodes by index: a boolean mask would make a GPU wait at every use."""

    nodes: Tensor
    y: Tensor
    weight: Tensor

    @classmethod
    def of(cls, data: Any, mask: str, weight: Tensor | None) -> "Rows":
        if data.get("y") is None:
            raise InputError("There are no training rows: the graph has no y.")
        labelled = (data.y >= 0).view(len(data.y), -1).all(1)
        chosen = data.get(mask, torch.zeros_like(labelled))
        if chosen.dtype != torch.bool or chosen.shape != labelled.shape:
            raise InputError(f"data.{mask} must hold one boolean per node.")
        nodes = (chosen & labelled).nonzero().view(-1)
        weight = torch.ones(len(labelled)) if weight is None else weight
        return cls(nodes, data.y[nodes], weight.view(len(labelled), -1).to(nodes.device)[nodes])

    def first(self, places: Tensor, device: torch.device) -> "Rows":
        """Some of the rows, as the first outputs of a batch."""
        nodes = torch.arange(len(places), device=device)
        return Rows(nodes, self.y[places].to(device), self.weight[places].to(device))

    def loss(self, logits: Tensor) -> Tensor:
        if self.y.dim() == 1:
            losses = F.cross_entropy(logits, self.y, reduction="none")[:, None]
        else:
            losses = F.binary_cross_entropy_with_logits(logits, self.y.float(), reduction="none")
        return (losses * self.weight).sum(1).mean()

    def accuracy(self, logits: Tensor) -> Tensor:
        right = logits.argmax(1) == self.y if self.y.dim() == 1 else ((logits > 0) == self.y).all(1)
        return right.float().mean()


Batch = tuple[Data | HeteroData, Rows]


class Split(NamedTuple):
    """The training or the validation rows. ``batches`` can be read again at each epoch."""

    size: int
    batches: Iterable[Batch]


def whole_graph(
    data: Data | HeteroData, weight: Tensor | None, device: torch.device
) -> list[Split]:
    data = copy.copy(data).to(device)  # `to` works in place.
    nodes = data[labelled_type(data)] if isinstance(data, HeteroData) else data
    return [Split(len(rows.nodes), [(data, rows)]) for rows in _both(nodes, weight)]


def neighbourhoods(
    data: Data,
    weight: Tensor | None,
    device: torch.device,
    batch_size: int,
    num_neighbors: Sequence[int],
) -> list[Split]:
    sampler, (training, validation) = WeightedSampler(data, num_neighbors), _both(data, weight)
    return [
        Split(len(rows.nodes), _Neighbourhoods(data, sampler, rows, device, batch_size, fixed))
        for rows, fixed in ((training, False), (validation, True))
    ]


def small_graphs(
    dataset: Dataset, weight: Tensor | None, device: torch.device, batch_size: int
) -> list[Split]:
    names = "y", "train_mask", "val_mask"
    columns = zip(*([graph.get(name) for name in names] for graph in dataset), strict=True)
    table = Data(
        **{k: torch.cat(v) for k, v in zip(names, columns, strict=True) if v[0] is not None}
    )
    return [
        Split(len(rows.nodes), _SmallGraphs(dataset, rows, device, batch_size))
        for rows in _both(table, weight)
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
            yield batch.to(self.device), self.rows.first(places, self.device)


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
            yield batch.to(self.device), self.rows.first(places, self.device)


def _both(data: Any, weight: Tensor | None) -> list[Rows]:
    return [Rows.of(data, mask, weight) for mask in ("train_mask", "val_mask")]
