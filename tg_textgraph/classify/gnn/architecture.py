"""The shape of one of the papers' models, checked before its graph is built."""

from dataclasses import dataclass
from typing import Any

import torch

from tg_textgraph._errors import InputError, check_choice, check_integer, check_share, option
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.gnn.frozen import WithHead
from tg_textgraph.nn import GatedGCN, TextGCN
from tg_textgraph.nn.gated_conv import GATES

MAX_CHANNELS = 10_000
MAX_LAYERS = 100
# A parameter or an activation takes this much, with its gradient and Adam's or dropout's state.
_BYTES_PER_VALUE = 20


@dataclass(frozen=True)
class Architecture:
    """The arguments of :class:`TextGCN` or :class:`GatedGCN` that do not depend on the graph."""

    model: str = "text-gcn"
    hidden_channels: int = 200
    num_layers: int = 2
    dropout: float = 0.5
    gate: str = "bi-glu"
    gate_first: bool = False

    def __post_init__(self) -> None:
        check_integer("hidden_channels", self.hidden_channels, 1, MAX_CHANNELS)
        check_integer("num_layers", self.num_layers, 2 if self.gated else 1, MAX_LAYERS)
        check_share("dropout", self.dropout)
        check_choice("gate", self.gate, GATES)
        if not self.gated and (self.gate != Architecture.gate or self.gate_first):
            raise InputError(f"{self.model} has no gate. Choose the model gated-gcn.")

    @property
    def gated(self) -> bool:
        return self.model == "gated-gcn"

    def check_fits(self, nodes: int, classes: int) -> None:
        """Refuse to train a model that would not fit in main memory."""
        width = 2 * self.hidden_channels if self.gated else self.hidden_channels
        hidden = self.num_layers - 1
        values = nodes * (width * hidden + classes) + width * self.hidden_channels * hidden
        check_memory(
            values * _BYTES_PER_VALUE,
            f"Training {self.model} on {nodes:,} nodes",
            f"Lower {option('hidden_channels')}, {option('num_layers')} or {option('max_words')}, "
            "or use the default model.",
        )

    def create(self, in_channels: int, out_channels: int, **options: Any) -> torch.nn.Module:
        """Return an untrained stack of convolutions, each of which is given the ``options``."""
        options |= {"num_layers": self.num_layers, "dropout": self.dropout}
        if not self.gated:
            return TextGCN(in_channels, self.hidden_channels, out_channels, **options)
        options |= {"gate": self.gate, "gate_first": self.gate_first}
        return GatedGCN(in_channels, self.hidden_channels, out_channels, **options)

    def make(self, num_nodes: int, num_classes: int, num_features: int) -> torch.nn.Module:
        """Return the whole model, as a factory does. With an encoder, it has a linear head too."""
        stack = self.create(num_features or num_nodes, num_classes)
        return WithHead(stack, num_features, num_classes) if num_features else stack
