"""The papers' models, on a graph with document nodes, as the estimator uses them.

A new document only receives edges. So the graph's degrees and states stay as training left
them, and the words' and topics' states are all that prediction needs.
"""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import without_effect
from tg_textgraph.classify import learner
from tg_textgraph.classify.gcn.architecture import Architecture
from tg_textgraph.classify.gcn.frozen import FrozenGCN, WithHead
from tg_textgraph.classify.gcn.modules import ModuleLearner
from tg_textgraph.classify.gcn.recipes import Recipe
from tg_textgraph.classify.gcn.training import Schedule
from tg_textgraph.classify.learner import Contributions, Outputs
from tg_textgraph.classify.storage import tensors
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Document

_GRADIENT_STEPS = 8


class PaperLearner(ModuleLearner):
    """It predicts on the whole graph, which a user's own relations call for."""

    def check_effects(self) -> None:
        super().check_effects()
        shape = self.architecture
        if shape.num_layers == 1 and shape.hidden_channels != Architecture.hidden_channels:
            raise without_effect("hidden_channels", "with one layer")

    def _recipe(self) -> Recipe:
        name, given = self.options.model, self.options.model_options
        shape = {f.name: given[f.name] for f in fields(Architecture)[1:] if f.name in given}
        self.architecture, schedule = Architecture(name, **shape), Schedule.paper(name)
        schedule = schedule if self.options.preset else replace(schedule, stopping="best")
        return Recipe(
            self._make,
            schedule,
            vectors_as_x=True,
            bound=[f.name for f in fields(Architecture)[1:]],
        )

    def _make(self, num_nodes: int, num_classes: int, num_features: int) -> torch.nn.Module:
        if self.device.type == "cpu":
            self.architecture.check_fits(self.data.num_nodes, num_classes)
        stack = self.architecture.create(num_features or num_nodes, num_classes)
        return WithHead(stack, num_features, num_classes) if num_features else stack


class GCNLearner(PaperLearner):
    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        edge_index, edge_weight = self._connect(texts)
        weights, loops = self.frozen.normalize(edge_index, edge_weight, len(texts))
        x = torch.from_numpy(vectors).to(self.device)
        embeddings, scores = self.frozen(x, edge_index, weights, loops)
        return Outputs(*(t.cpu().numpy() for t in (scores, embeddings.float(), loops < 1)))

    def module(self) -> torch.nn.Module:
        self._check_has_graph()
        return super().module()

    def training_graph(self) -> Data:
        self._check_has_graph()
        return super().training_graph()

    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data:
        self._check_has_graph()
        return super().graph_of(texts, vectors)

    def word_outputs(self) -> tuple[list[str], Outputs]:
        words = self.graph.nodes_.words
        tables = self.frozen.scores, self.frozen.embeddings
        scores, embeddings = (table[: len(words)].float().cpu().numpy() for table in tables)
        scores = scores - scores.mean(axis=1, keepdims=True)
        return words, Outputs(scores, embeddings, np.ones(len(words), bool))

    def topic_embeddings(self) -> np.ndarray:
        return self.frozen.embeddings[len(self.graph.nodes_.words) :].float().cpu().numpy()

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """Integrated gradients, from a document with no edges and no vector to this one."""
        edge_index, edge_weight = self._connect([text])
        weights, loops = self.frozen.normalize(edge_index, edge_weight, 1)
        inputs = torch.from_numpy(vector).to(self.device), weights
        added = [torch.zeros_like(values) for values in inputs]
        for step in range(_GRADIENT_STEPS):
            with torch.enable_grad():
                x, scaled = ((v * (step + 0.5) / _GRADIENT_STEPS).requires_grad_() for v in inputs)
                scores = self.frozen(x, edge_index, scaled, loops)[1]
                score = scores[0] @ torch.from_numpy(direction).to(scores)
                gradients = torch.autograd.grad(score, [x, scaled], materialize_grads=True)
            for total, values, gradient in zip(added, inputs, gradients, strict=True):
                total += values * gradient / _GRADIENT_STEPS
        # The weight of the document's own id falls as words are added, so they share its effect.
        empty = 0 * inputs[0], edge_index, 0 * weights, torch.ones_like(loops)
        gain = self.frozen(inputs[0], edge_index, weights, loops)[1] - self.frozen(*empty)[1]
        rest = gain[0] @ torch.from_numpy(direction).to(gain) - added[0].sum() - added[1].sum()
        added[1] += rest * weights / weights.sum().clamp(min=1e-12)
        words = self.graph.known_tokens([text]).words
        parts = Contributions({}, encoder=float(added[0].sum()))
        for node, value in zip(edge_index[0].tolist(), added[1].tolist(), strict=True):
            if node < len(words):
                parts.words[words[node]] = value
            else:
                parts.topics[node - len(words)] = value
        return parts

    def state_dict(self) -> dict[str, Any]:
        graph = tensors.to_arrays(self.graph.private_state_dict() | {"documents": []})
        return {"graph": graph, "short": self.short, "model": tensors.weight_arrays(self.frozen)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._load_builder(state)
        self.frozen = self._blank(len(state["model"]["scores"]), *state["model"]["head"].shape)
        tensors.load_weights(self.frozen, state["model"], self.options.model)

    def _training_outputs(self) -> Outputs:
        shared = slice(len(self.graph.nodes_.documents), len(self.graph.nodes_))
        widths = self.facts["num_features"], self.facts["num_classes"]
        self.frozen = self._blank(shared.stop - shared.start, *widths)
        embeddings, scores = self.frozen.freeze(self.model, self.data, shared)
        found = scores, embeddings, ~wordless_documents(self.data)
        return Outputs(*(values[self.nodes].cpu().numpy() for values in found))

    def _check_has_graph(self) -> None:
        if not hasattr(self, "data"):
            raise learner.not_stored(self.options.model)

    def _blank(self, nodes: int, encoded: int, classes: int) -> FrozenGCN:
        with seeded(0, self.device):  # The caller's random state stays as it is.
            stack = self.architecture.create(encoded or nodes + 1, classes, normalize=False)
        return FrozenGCN(stack, nodes, encoded).to(self.device)

    def _connect(self, texts: list[Document]) -> tuple[Tensor, Tensor]:
        """Edges to the documents from the words and topics, which are numbered from 0."""
        edges = self.graph.document_edges(texts)
        edge_index = torch.from_numpy(np.stack([edges.col, edges.row])).long()
        return edge_index.to(self.device), torch.from_numpy(edges.data).double().to(self.device)
