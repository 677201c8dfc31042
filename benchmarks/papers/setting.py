"""One model on one graph, trained as its paper trains it."""

import argparse
from dataclasses import dataclass

import torch
from torch_geometric.data import Data

from benchmarks import common
from tg_textgraph.classify import History, Schedule, train
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.nn import GatedGCN, TextGCN


@dataclass(frozen=True)
class Setting:
    """The defaults are the Text GCN paper's."""

    dataset: str
    #: ``"text-gcn"``, ``"gated-gcn"``, or ``"ungated"``: Text GCN on the gated paper's schedule.
    model: str = "text-gcn"
    window: int = 20
    hidden: int = 200
    layers: int = 2
    topics: int | str = 0
    topic_scaling: str = "probability"
    gate: str = "bi-glu"
    #: The share of the training rows that keep their label.
    labels: float = 1.0

    def load(self, seed: int, arguments: argparse.Namespace) -> TextGraphDataset:
        """The seed draws the labelled rows, the validation rows and LDA's start."""
        source = common.DATASETS[self.dataset]
        return TextGraphDataset(
            arguments.root / source.name,
            common.keep_labels(common.corpus(self.dataset, arguments), self.labels, seed),
            preset=source.preset,
            window=self.window,
            topics=self.topics,
            topic_scaling=self.topic_scaling,
            seed=seed,
        )

    def fit(self, data: Data, classes: int, seed: int) -> tuple[TextGCN | GatedGCN, History]:
        torch.manual_seed(seed)
        widths = data.num_nodes, self.hidden, classes
        if self.model == "gated-gcn":
            model = GatedGCN(*widths, num_layers=self.layers, gate=self.gate)
        else:
            model = TextGCN(*widths, num_layers=self.layers)
        schedule = Schedule.paper("text-gcn" if self.model == "text-gcn" else "gated-gcn")
        return model, train(model.to(data.x.device), data, schedule)

    def run(self, arguments: argparse.Namespace, seed: int) -> dict:
        dataset = self.load(seed, arguments)
        data = dataset[0].to(arguments.device)
        model, history = self.fit(data, dataset.num_classes, seed)
        with torch.no_grad():
            right = model(data.x, data.edge_index, data.edge_weight).argmax(dim=1) == data.y
        return {
            "accuracy": right[data.test_mask].float().mean().item(),
            "val_accuracy": right[data.val_mask].float().mean().item(),
            "epochs": history.epochs,
            "topic_nodes": len(dataset.nodes.topics),
            "topic_share": {"document": topic_share(data, 0), "word": topic_share(data, 1)},
            "device": common.device_name(arguments.device),
        }


def topic_share(data: Data, node_type: int) -> float:
    """For the median node of a type, the part of its degree that comes from topics."""
    sources, targets = data.edge_index
    from_topics = data.edge_weight * (data.node_type[sources] == 2)
    part, whole = (targets.bincount(w, data.num_nodes) for w in (from_topics, data.edge_weight))
    return (part / whole)[data.node_type == node_type].nanmedian().item()
