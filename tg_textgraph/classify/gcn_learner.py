"""The papers' models, on a graph with document nodes, as the estimator uses them.

A new document only receives edges. So the graph's degrees and states stay as training left
them, and the words' and topics' states are all that prediction needs.
"""

import time
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.classify.architecture import Architecture
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.learner import Lesson, Outcome, Parts, Reading, check_options
from tg_textgraph.classify.training import Schedule, train
from tg_textgraph.graph import TextGraphBuilder, TopicModel, graph_counts
from tg_textgraph.graph.builder import no_wordless_warning
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.graph.targets import Targets
from tg_textgraph.nn.frozen import FrozenGCN, WithHead
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.vocabulary import Tokens

_GRADIENT_STEPS = 8


class GCNLearner:
    def __init__(
        self,
        model: str,
        graph_options: Mapping[str, Any],
        model_options: Mapping[str, Any],
        *,
        preset: str | None,
        transductive: bool,
        topics: int | str,
        val_size: float | None,
        seed: int,
        device: torch.device,
        progress: bool,
    ) -> None:
        check_options(model, graph_options, TextGraphBuilder)
        check_options(model, model_options, Architecture, Schedule)
        self.builder = TextGraphBuilder.from_preset(
            preset, **graph_options, topics=topics, seed=seed
        )
        self.builder._check_options()
        shape, schedule = dict(model_options), Schedule.paper(model)
        timing = {f.name: shape.pop(f.name) for f in fields(Schedule) if f.name in shape}
        self.architecture = Architecture(model, **shape)
        self.schedule = replace(
            schedule if preset else replace(schedule, stopping="best"), **timing
        )
        self.val_size = 0.1 if val_size is None else val_size
        self.transductive, self.device, self.progress = transductive, device, progress

    @property
    def topic_model(self) -> TopicModel | None:
        return self.builder.topic_model_

    def fit(self, lesson: Lesson) -> Outcome:
        started = time.perf_counter()
        targets = lesson.targets.with_validation(self.val_size, self.builder.seed)
        outside = (targets.splits == "val") & (not self.transductive)
        data, nodes, counts = self._build(lesson, targets, outside)
        build_seconds = time.perf_counter() - started
        if self.device.type == "cpu":
            self.architecture.check_fits(data.num_nodes, len(targets.classes))

        weights = torch.zeros(data.num_nodes, lesson.weights.shape[1], dtype=torch.float32)
        weights[nodes] = torch.from_numpy(lesson.weights).float()
        with seeded(self.builder.seed, self.device):
            encoded = lesson.vectors.shape[1]
            model = WithHead(
                self.architecture.create(encoded or data.num_nodes, len(targets.classes)), encoded
            )
            history = train(
                model.to(self.device, torch.float32),
                data,
                self.schedule,
                progress=self.progress,
                weight=weights,
            )
        data = data.to(self.device)
        shared = slice(counts["documents"], len(self.builder.nodes_))
        self.model = self._blank(shared.stop - shared.start, encoded, len(targets.classes))
        embeddings, scores = self.model.freeze(model, data, shared)
        usable = ~wordless_documents(data)
        reading = Reading(*(values.cpu().numpy()[nodes] for values in (scores, embeddings, usable)))

        held = targets.splits == "val"
        calibration = Calibration([], [1.0], targets.multi_label)
        calibration = calibration.fit(
            reading.scores[held], targets.members()[held], lesson.weights[held]
        )
        return Outcome(calibration, history, reading, int(held.sum()), build_seconds, counts, {})

    def tokenize(self, texts: list[Document]) -> Tokens:
        return self.builder._tokenize(texts)

    def read(self, texts: list[Document], vectors: np.ndarray) -> Reading:
        edge_index, edge_weight = self._connect(texts)
        weights, loops = self.model.normalize(edge_index, edge_weight, len(texts))
        x = torch.from_numpy(vectors).to(self.device)
        embeddings, scores = self.model(x, edge_index, weights, loops)
        return Reading(*(t.cpu().numpy() for t in (scores, embeddings.float(), loops < 1)))

    def read_words(self) -> tuple[list[str], Reading]:
        words = self.builder.nodes_.words
        scores, embeddings = (
            values[: len(words)].float().cpu().numpy()
            for values in (self.model.scores, self.model.embeddings)
        )
        scores = scores - scores.mean(axis=1, keepdims=True)
        return words, Reading(scores, embeddings, np.ones(len(words), bool))

    def embed_topics(self) -> np.ndarray:
        return self.model.embeddings[len(self.builder.nodes_.words) :].float().cpu().numpy()

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Parts:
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
        words, parts = self.builder.nodes_.words, Parts({}, encoder=float(added[0].sum()))
        for node, value in zip(edge_index[0].tolist(), added[1].tolist(), strict=True):
            if node < len(words):
                parts.words[words[node]] = value
            else:
                parts.topics[node - len(words)] = value
        return parts

    def state_dict(self) -> dict[str, Any]:
        graph: dict[str, Any] = self.builder.state_dict() | {"documents": []}
        weights = {name: w.float().cpu().numpy() for name, w in self.model.state_dict().items()}
        return {
            "graph": {k: v.numpy() if isinstance(v, Tensor) else v for k, v in graph.items()},
            "model": weights,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.builder.load_state_dict(state["graph"])
        weights = {name: torch.tensor(values) for name, values in state["model"].items()}
        self.model = self._blank(len(weights["scores"]), *weights["head"].shape)
        self.model.load_state_dict(weights)

    def _blank(self, nodes: int, encoded: int, classes: int) -> FrozenGCN:
        with seeded(0, self.device):  # The caller's random state stays as it is.
            stack = self.architecture.create(encoded or nodes + 1, classes, normalize=False)
        return FrozenGCN(stack, nodes, encoded).to(self.device)

    def _build(
        self, lesson: Lesson, targets: Targets, outside: np.ndarray
    ) -> tuple[Data, np.ndarray, dict[str, int]]:
        """The graph, with the documents ``outside`` it attached last; and each document's node."""
        inside, outer = np.flatnonzero(~outside), np.flatnonzero(outside)
        with no_wordless_warning():  # The estimator counts them.
            built = self.builder.build([lesson.texts[row] for row in inside])
        size, counts = built.num_nodes + len(outer), graph_counts(built)
        nodes = np.empty(len(outside), np.int64)
        nodes[inside], nodes[outer] = np.arange(len(inside)), np.arange(built.num_nodes, size)

        data = Data(torch.arange(size)[:, None], built.edge_index, edge_weight=built.edge_weight)
        data.node_type = torch.nn.functional.pad(built.node_type, (0, len(outer)))
        if len(outer):
            edge_index, edge_weight = self._connect([lesson.texts[row] for row in outer])
            edge_index = edge_index.cpu() + torch.tensor([[len(inside)], [built.num_nodes]])
            data.edge_index = torch.cat([data.edge_index, edge_index], dim=1)
            data.edge_weight = torch.cat([data.edge_weight, edge_weight.float().cpu()])
        if lesson.vectors.size:  # As in BertGCN, words and topics have zeros.
            data.x = torch.zeros(size, lesson.vectors.shape[1], dtype=torch.float32)
            data.x[nodes] = torch.from_numpy(lesson.vectors).float()
        return targets.attach(data, nodes), nodes, counts

    def _connect(self, texts: list[Document]) -> tuple[Tensor, Tensor]:
        """Edges to the documents from the words and topics, which are numbered from 0."""
        edges = self.builder._edges(texts)
        edge_index = torch.from_numpy(np.stack([edges.col, edges.row])).long()
        return edge_index.to(self.device), torch.from_numpy(edges.data).double().to(self.device)
