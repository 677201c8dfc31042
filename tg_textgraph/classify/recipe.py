"""A model with its schedule, and a run of it on a graph that holds every document."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_choice, check_integer, check_share
from tg_textgraph.classify.scores import Scores
from tg_textgraph.classify.training import History, Schedule, train
from tg_textgraph.graph.data import DOCUMENT, wordless_documents
from tg_textgraph.nn import GatedGCN, TextGCN
from tg_textgraph.nn.gated_conv import GATES
from tg_textgraph.ops.device import choose_device, seeded

_SCHEDULES = {
    "text-gcn": Schedule(),
    "gated-gcn": Schedule(learning_rate=0.04, decay_epochs=(5, 10, 15, 20, 25)),
}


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
    """Which model to train on a text graph, and how.

    Args:
        model: ``"text-gcn"`` or ``"gated-gcn"``.
        hidden_channels: The width of each hidden layer.
        num_layers: The number of convolutions.
        dropout: The dropout on each layer's input.
        gate: For the gated model; see :class:`~tg_textgraph.nn.GatedGCNConv`.
        gate_first: Likewise.
        schedule: By default, the learning rates of the model's paper, and the best epoch.
    """

    model: str = "text-gcn"
    hidden_channels: int = 200
    num_layers: int = 2
    dropout: float = 0.5
    gate: str = "bi-glu"
    gate_first: bool = False
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        check_choice("model", self.model, _SCHEDULES)
        check_integer("hidden_channels", self.hidden_channels, 1)
        check_integer("num_layers", self.num_layers, 2 if self.model == "gated-gcn" else 1)
        check_share("dropout", self.dropout)
        check_choice("gate", self.gate, GATES)
        if self.model != "gated-gcn" and (self.gate != Recipe.gate or self.gate_first):
            raise InputError(f"{self.model} has no gate. Choose the model gated-gcn.")

    @classmethod
    def paper(cls, model: str = "text-gcn") -> "Recipe":
        """The model as its paper trains it."""
        return cls(model).replace(stopping="mean") if model == "text-gcn" else cls(model)

    def replace(self, **options: Any) -> "Recipe":
        """A copy with some of its own, or its schedule's, fields changed."""
        if "model" in options:
            raise InputError("A schedule belongs to its model: start from Recipe(model) instead.")
        timing = {f.name: options.pop(f.name) for f in fields(Schedule) if f.name in options}
        recipe = replace(self, **options)
        return replace(recipe, schedule=replace(recipe.plan, **timing)) if timing else recipe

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
        if data.edge_index is None or data.edge_weight is None:
            raise InputError("Recipe.run needs edge_index and edge_weight. Use train() instead.")
        if data.y.dim() > 1:
            raise InputError("For several labels per document, use train() or TextGraphClassifier.")
        data = copy.copy(data).to(device)
        for split in ("train_mask", "test_mask"):  # PyG's random splits also draw word nodes.
            data[split] = data[split] & (data.y >= 0)
        with seeded(seed, device):
            width = data.x.size(1) if data.x.is_floating_point() else int(data.x.max()) + 1
            model = self.create(width, len(classes)).to(device)
            history = train(model, data, self.plan, progress)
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

    @property
    def plan(self) -> Schedule:
        """The schedule in force."""
        return self.schedule or _SCHEDULES[self.model]

    def create(self, in_channels: int, out_channels: int, **options: Any) -> torch.nn.Module:
        """An untrained model. ``options`` go to its convolutions."""
        widths = in_channels, self.hidden_channels, out_channels
        shape: Any = options | {"num_layers": self.num_layers, "dropout": self.dropout}
        if self.model == "text-gcn":
            return TextGCN(*widths, **shape)
        return GatedGCN(*widths, **shape, gate=self.gate, gate_first=self.gate_first)
