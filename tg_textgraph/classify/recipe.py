"""A model with its schedule, and a run of it on a graph that holds every document."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_choice, check_integer, check_share
from tg_textgraph.classify.scores import Scores
from tg_textgraph.classify.training import History, Schedule, train
from tg_textgraph.graph.data import DOCUMENT, wordless_documents
from tg_textgraph.nn import TextGCN
from tg_textgraph.ops.device import choose_device, seeded

_PAPER_SCHEDULES = {"text-gcn": Schedule(stopping="mean")}


@dataclass(frozen=True)
class Result:
    """A trained model, and what it says of each document of its graph, in input order."""

    model: torch.nn.Module
    history: History
    classes: list[Hashable]
    probabilities: np.ndarray
    #: On the test rows; ``None`` if there are none.
    scores: Scores | None

    @property
    def predictions(self) -> list[Hashable]:
        return [self.classes[number] for number in self.probabilities.argmax(axis=1)]


@dataclass(frozen=True)
class Recipe:
    """Which model to train on a text graph, and how."""

    model: str = "text-gcn"
    hidden_channels: int = 200
    num_layers: int = 2
    dropout: float = 0.5
    schedule: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        check_choice("model", self.model, _PAPER_SCHEDULES)
        check_integer("hidden_channels", self.hidden_channels, 1)
        check_integer("num_layers", self.num_layers, 1)
        check_share("dropout", self.dropout)

    @classmethod
    def paper(cls, model: str = "text-gcn") -> "Recipe":
        """The model as its paper trains it."""
        return replace(cls(model), schedule=_PAPER_SCHEDULES[model])

    def replace(self, **options: Any) -> "Recipe":
        """A copy with some of its own, or its schedule's, fields changed."""
        timing = {f.name: options.pop(f.name) for f in fields(Schedule) if f.name in options}
        return replace(self, **{"schedule": replace(self.schedule, **timing)} | options)

    def run(
        self,
        data: Data,
        classes: Sequence[Hashable],
        *,
        seed: int = 0,
        device: str | torch.device = "auto",
        progress: bool = False,
    ) -> Result:
        """Train a new model, label every document, and score the test rows.

        A document with no usable word gets the training rows' class shares.
        """
        if not len(classes):
            raise InputError("There are no training rows: no document has a label.")
        device = choose_device(device)
        data = Data(**data.to_dict()).to(device)  # `to` works in place; this spares the caller's.
        with seeded(seed, device):
            width = data.x.size(1) if data.x.is_floating_point() else int(data.x.max()) + 1
            model = self._create(width, len(classes)).to(device)
            history = train(model, data, self.schedule, progress)
        with torch.no_grad():
            probabilities = model(data.x, data.edge_index, data.edge_weight).softmax(dim=1)
        counts = data.y[data.train_mask].bincount(minlength=len(classes))
        probabilities[wordless_documents(data)] = counts / counts.sum()

        true, predicted = data.y[data.test_mask], probabilities[data.test_mask].argmax(dim=1)
        scores = None
        if len(true):
            scores = Scores.of(true.cpu().numpy(), predicted.cpu().numpy(), classes)
        documents = probabilities[data.node_type == DOCUMENT].cpu().numpy()
        return Result(model, history, list(classes), documents, scores)

    def _create(self, in_channels: int, out_channels: int) -> torch.nn.Module:
        widths = in_channels, self.hidden_channels, out_channels
        return TextGCN(*widths, num_layers=self.num_layers, dropout=self.dropout)
