"""The papers' models, on a graph with document nodes, as the estimator uses them.

A new document only receives edges. So the graph's degrees and states stay as training left
them, and the words' and topics' states are all that prediction needs.
"""

import time
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import check_options
from tg_textgraph._progress import SHOWN
from tg_textgraph.classify import learner
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.gcn.architecture import Architecture
from tg_textgraph.classify.gcn.frozen import FrozenGCN, WithHead
from tg_textgraph.classify.gcn.training import Schedule, train
from tg_textgraph.classify.learner import Contributions, FitResult, Outputs, TrainingSet
from tg_textgraph.graph import TextGraphBuilder, graph_counts
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.graph.targets import Targets
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Corpus, Document

_GRADIENT_STEPS = 8


class GCNLearner(learner.Learner):
    graph: TextGraphBuilder

    def __init__(self, options: learner.LearnerOptions) -> None:
        super().__init__(options)
        model, preset = options.model, options.preset
        check_options(model, options.graph_options, TextGraphBuilder)
        check_options(model, options.model_options, Architecture, Schedule)
        self.graph = TextGraphBuilder.from_preset(
            preset, **options.graph_options, topics=options.topics, seed=options.seed
        )
        self.graph.check_options()
        shape, schedule = dict(options.model_options), Schedule.paper(model)
        given = {f.name: shape.pop(f.name) for f in fields(Schedule) if f.name in shape}
        self.architecture = Architecture(model, **shape)
        self.schedule = replace(schedule if preset else replace(schedule, stopping="best"), **given)

    def fit(self, documents: TrainingSet) -> FitResult:
        started = time.perf_counter()
        share = 0.1 if self.options.val_size is None else self.options.val_size
        targets = documents.targets.holding_out(
            "val", share, np.random.default_rng(self.graph.seed)
        )
        outside = (targets.splits == "val") & (not self.options.transductive)
        data, nodes, counts = self._build(documents, targets, outside)
        build_seconds = time.perf_counter() - started
        if self.device.type == "cpu":
            self.architecture.check_fits(data.num_nodes, len(targets.classes))

        weights = torch.zeros(data.num_nodes, documents.weights.shape[1], dtype=torch.float32)
        weights[nodes] = torch.from_numpy(documents.weights).float()
        with seeded(self.graph.seed, self.device):
            encoded = documents.vectors.shape[1]
            stack = self.architecture.create(encoded or data.num_nodes, len(targets.classes))
            model = WithHead(stack, encoded)
            model.to(self.device, torch.float32)
            history = train(model, data, self.schedule, progress=SHOWN.get(), weight=weights)
        data = data.to(self.device)
        shared = slice(counts["documents"], len(self.graph.nodes_))
        self.model = self._blank(shared.stop - shared.start, encoded, len(targets.classes))
        embeddings, scores = self.model.freeze(model, data, shared)
        usable = ~wordless_documents(data)
        outputs = Outputs(*(values.cpu().numpy()[nodes] for values in (scores, embeddings, usable)))

        held = targets.splits == "val"
        validation = outputs.scores[held], targets.members()[held], documents.weights[held]
        calibration = Calibration([], [1.0], targets.multi_label).fit(*validation)
        seen, validated = documents.seen(outputs), int(held.sum())
        return FitResult(
            seen, calibration, history, learner.FINAL_FIT, validated, build_seconds, counts
        )

    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        edge_index, edge_weight = self._connect(texts)
        weights, loops = self.model.normalize(edge_index, edge_weight, len(texts))
        x = torch.from_numpy(vectors).to(self.device)
        embeddings, scores = self.model(x, edge_index, weights, loops)
        return Outputs(*(t.cpu().numpy() for t in (scores, embeddings.float(), loops < 1)))

    def word_outputs(self) -> tuple[list[str], Outputs]:
        words = self.graph.nodes_.words
        tables = self.model.scores, self.model.embeddings
        scores, embeddings = (table[: len(words)].float().cpu().numpy() for table in tables)
        scores = scores - scores.mean(axis=1, keepdims=True)
        return words, Outputs(scores, embeddings, np.ones(len(words), bool))

    def topic_embeddings(self) -> np.ndarray:
        return self.model.embeddings[len(self.graph.nodes_.words) :].float().cpu().numpy()

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """Integrated gradients, from a document with no edges and no vector to this one."""
        edge_index, edge_weight = self._connect([text])
        weights, loops = self.model.normalize(edge_index, edge_weight, 1)
        inputs = torch.from_numpy(vector).to(self.device), weights
        added = [torch.zeros_like(values) for values in inputs]
        for step in range(_GRADIENT_STEPS):
            with torch.enable_grad():
                x, scaled = ((v * (step + 0.5) / _GRADIENT_STEPS).requires_grad_() for v in inputs)
                scores = self.model(x, edge_index, scaled, loops)[1]
                score = scores[0] @ torch.from_numpy(direction).to(scores)
                gradients = torch.autograd.grad(score, [x, scaled], materialize_grads=True)
            for total, values, gradient in zip(added, inputs, gradients, strict=True):
                total += values * gradient / _GRADIENT_STEPS
        words, parts = self.graph.nodes_.words, Contributions({}, encoder=float(added[0].sum()))
        for node, value in zip(edge_index[0].tolist(), added[1].tolist(), strict=True):
            if node < len(words):
                parts.words[words[node]] = value
            else:
                parts.topics[node - len(words)] = value
        return parts

    def state_dict(self) -> dict[str, Any]:
        graph: dict[str, Any] = self.graph.state_dict() | {"documents": []}
        weights = {name: w.float().cpu().numpy() for name, w in self.model.state_dict().items()}
        graph = {k: v.numpy() if isinstance(v, Tensor) else v for k, v in graph.items()}
        return {"graph": graph, "model": weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.graph.load_state_dict(state["graph"])
        weights = {name: torch.tensor(values) for name, values in state["model"].items()}
        self.model = self._blank(len(weights["scores"]), *weights["head"].shape)
        self.model.load_state_dict(weights)

    def _blank(self, nodes: int, encoded: int, classes: int) -> FrozenGCN:
        with seeded(0, self.device):  # The caller's random state stays as it is.
            stack = self.architecture.create(encoded or nodes + 1, classes, normalize=False)
        return FrozenGCN(stack, nodes, encoded).to(self.device)

    def _build(
        self, documents: TrainingSet, targets: Targets, outside: np.ndarray
    ) -> tuple[Data, np.ndarray, dict[str, int]]:
        """The graph, with the documents ``outside`` it attached last; and each document's node."""
        inside, outer = np.flatnonzero(~outside), np.flatnonzero(outside)
        built = self.graph.build_edges(Corpus([documents.texts[row] for row in inside]))
        size, counts = built.num_nodes + len(outer), graph_counts(built)
        nodes = np.empty(len(outside), np.int64)
        nodes[inside], nodes[outer] = np.arange(len(inside)), np.arange(built.num_nodes, size)

        data = Data(torch.arange(size)[:, None], built.edge_index, edge_weight=built.edge_weight)
        data.node_type = torch.nn.functional.pad(built.node_type, (0, len(outer)))
        if len(outer):
            edge_index, edge_weight = self._connect([documents.texts[row] for row in outer])
            edge_index = edge_index.cpu() + torch.tensor([[len(inside)], [built.num_nodes]])
            data.edge_index = torch.cat([data.edge_index, edge_index], dim=1)
            data.edge_weight = torch.cat([data.edge_weight, edge_weight.float().cpu()])
        if documents.vectors.size:  # As in BertGCN, words and topics have zeros.
            data.x = torch.zeros(size, documents.vectors.shape[1], dtype=torch.float32)
            data.x[nodes] = torch.from_numpy(documents.vectors).float()
        return targets.attach(data, nodes), nodes, counts

    def _connect(self, texts: list[Document]) -> tuple[Tensor, Tensor]:
        """Edges to the documents from the words and topics, which are numbered from 0."""
        edges = self.graph.document_edges(texts)
        edge_index = torch.from_numpy(np.stack([edges.col, edges.row])).long()
        return edge_index.to(self.device), torch.from_numpy(edges.data).double().to(self.device)
