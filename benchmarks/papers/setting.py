"""One model on one graph, trained as its paper trains it."""

import argparse
from dataclasses import asdict, dataclass

from torch_geometric.data import Data

from benchmarks import common, records
from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import Evaluation, Schedule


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

    def classifier(self, device: str) -> TextGraphClassifier:
        options = {"hidden_channels": self.hidden, "num_layers": self.layers, "gate": self.gate}
        if self.model == "ungated":
            options |= asdict(Schedule.paper("gated-gcn"))
        return TextGraphClassifier(
            self.model.replace("ungated", "text-gcn"),
            preset=common.DATASETS[self.dataset].preset,
            topics=self.topics,
            graph_options={"window": self.window, "topic_scaling": self.topic_scaling},
            model_options=options,
            device=device,
        )

    def run(self, arguments: argparse.Namespace, seed: int) -> dict:
        """The seed draws the labelled rows, the validation rows, the weights and LDA's start."""
        task = common.corpus(self.dataset, arguments), self.classifier(arguments.device), seed
        found = records.run_once(*task, label_share=self.labels, measure=measure)
        return found | {"device": common.device_name(arguments.device)}


def measure(evaluation: Evaluation) -> dict:
    classifier, data = evaluation.classifier, evaluation.classifier.graph_
    guesses = classifier.label_distributions_.argmax(axis=1)
    y, held = (data[key][: len(guesses)].cpu().numpy() for key in ("y", "val_mask"))
    return {
        "val_accuracy": float((guesses == y)[held].mean()),
        "topic_nodes": int((data.node_type == 2).sum()),
        "topic_share": {"document": topic_share(data, 0), "word": topic_share(data, 1)},
    }


def topic_share(data: Data, node_type: int) -> float:
    """For the median node of a type, the part of its degree that comes from topics."""
    sources, targets = data.edge_index
    from_topics = data.edge_weight * (data.node_type[sources] == 2)
    part, whole = (targets.bincount(w, data.num_nodes) for w in (from_topics, data.edge_weight))
    return (part / whole)[data.node_type == node_type].nanmedian().item()
