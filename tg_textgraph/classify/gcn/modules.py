"""Any module on a graph of documents and words, as the estimator uses it.

New documents are attached by edges that lead only to them, and the module runs on the whole graph.
"""

import copy
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_options
from tg_textgraph._memory import check_memory
from tg_textgraph._progress import SHOWN
from tg_textgraph.classify import learner
from tg_textgraph.classify.fine_tuning import MemoryBank, fine_tune_alone
from tg_textgraph.classify.gcn import batches, inputs, recipes
from tg_textgraph.classify.gcn.convex import feature_maxima, train_convex
from tg_textgraph.classify.gcn.frozen import WithHead
from tg_textgraph.classify.gcn.recipes import ModelOptions, Recipe
from tg_textgraph.classify.gcn.training import FEW_ROWS, check_decay, train, validate
from tg_textgraph.classify.history import History
from tg_textgraph.classify.learner import FitResult, Outputs, TrainingSet
from tg_textgraph.classify.storage import tensors
from tg_textgraph.graph import TextGraphBuilder, graph_counts
from tg_textgraph.graph.attachment import renumbered
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.ops import prepared
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Corpus, Document

# Texts are short if their median is at most so many tokens.
_SHORT = 40
_JOINT_SHARE_OF_RATE = 0.2
# A parameter with its gradient, Adam's two moments, and the best epoch's copy.
_BYTES_PER_PARAMETER = 20


class ModuleLearner(learner.Learner):
    graph: TextGraphBuilder

    def __init__(self, options: learner.LearnerOptions) -> None:
        super().__init__(options)
        self.recipe, given = self._recipe(), options.graph_options
        check_options(options.model, given, TextGraphBuilder)
        if "features" in given:
            raise InputError("The classifier takes its features from encoder, not graph_options.")
        self.graph = self._builder()
        self.graph.check_options()
        for name, relation in (self.graph.relations or {}).items():
            fixed = "document" in (relation.source, relation.target) and not callable(
                relation.weights
            )
            if fixed and not options.transductive:
                raise InputError(
                    f"The relation {name!r} is a matrix over the documents, so all must be in the "
                    "graph. Pass transductive=True, or give its weights as a function."
                )
        self.chosen = ModelOptions.of(options.model, options.model_options, self.recipe)
        recipes.check_factory(self.recipe.make, self.chosen.model)
        self.tuned: dict[str, float] = {}

    def check_effects(self) -> None:
        super().check_effects()
        check_decay(self.chosen.schedule)

    def fit(self, documents: TrainingSet) -> FitResult:
        """Validation rows choose the epochs and the calibration, and then join the others."""
        self.short = self._are_short(documents.texts)
        self.graph, documents = self._builder(self.short), documents.with_validation(self.options)
        if self.options.fine_tuning:
            documents = fine_tune_alone(self, documents, self.options.fine_tuning)
        held, history = documents.targets.splits == "val", self._fit_once(documents)
        outputs, history_of = self._training_outputs(), learner.FINAL_FIT
        calibration = documents.calibration(outputs.scores)
        if held.any() and not (self.options.preset or self.options.fine_tuning):
            targets = replace(
                documents.targets, splits=np.where(held, "train", documents.targets.splits)
            )
            self._fit_once(
                documents._replace(targets=targets), self._kept_epoch(history, held.sum())
            )
            outputs, history_of = self._training_outputs(), learner.FIRST_FOLD
        results = documents.seen(outputs), calibration, history, history_of
        return FitResult(*results, int(held.sum()), self._build_seconds, self._counts, self.tuned)

    @torch.no_grad()
    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        data, usable = self._attach(texts, vectors)
        scores = inputs.logits(self.model.eval(), data)[-len(texts) :]
        return Outputs.of_scores(scores.double().cpu().numpy(), usable)

    def module(self) -> torch.nn.Module:
        return self.model

    def training_graph(self) -> Data:
        return self._shown(self.data, self.nodes, self.ids)

    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data:
        names = [str(row) for row in range(len(texts))]
        first = self.data.num_nodes + torch.arange(len(texts), device=self.device)
        return self._shown(self._attach(texts, vectors)[0], first, names)

    def words(self) -> list[str]:
        return self.graph.nodes_.words

    def state_dict(self) -> dict[str, Any]:
        return {
            "graph": tensors.to_arrays(self.graph.private_state_dict()),
            "data": tensors.graph_arrays(self.data),
            "nodes": self.nodes.cpu().numpy(),
            "short": self.short,
            "ids": self.ids,
            "facts": self.facts,
            "tuned": self.tuned,
            "model": tensors.weight_arrays(self.model),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._load_builder(state)
        self.data = tensors.graph_of_arrays(state["data"]).to(self.device)
        self.nodes = torch.tensor(state["nodes"], device=self.device)
        self.ids, self.facts, self.tuned = state["ids"], state["facts"], state["tuned"]
        with seeded(0, self.device):  # The caller's random state stays as it is.
            self.model = self._create().eval()
        tensors.load_weights(self.model, state["model"], self.options.model)

    def _load_builder(self, state: dict[str, Any]) -> None:
        self.short = state.get("short", False)
        self.graph = self._builder(self.short)
        self.graph.load_state_dict(state["graph"])

    def _recipe(self) -> Recipe:
        factory = self.options.factory
        return Recipe(factory) if factory else recipes.RECIPES[self.options.model]

    def _builder(self, short: bool = False) -> TextGraphBuilder:
        """Short texts keep their stop words, as in the Text GCN paper.

        Unless training is transductive, they also get a short window. A long one would join all
        the words of a text, and the model would learn paths that no new text has.
        """
        options, defaults = self.options, dict(self.recipe.graph)
        if short:
            defaults |= {"stop_words": None} | ({} if options.transductive else {"window": 5})
        chosen = {**({} if options.preset else defaults), **options.graph_options}
        return TextGraphBuilder.from_preset(
            options.preset, **chosen, topics=options.topics, seed=options.seed
        )

    def _are_short(self, texts: list[Document]) -> bool:
        sample = texts[:: len(texts) // 1000 + 1]
        tokens = replace(self.graph, stop_words=None, stemmer=None).tokenize(sample)
        return bool(np.median(np.diff(tokens.offsets)) <= _SHORT)

    def _build(self, documents: TrainingSet) -> dict[str, int]:
        """The graph, in which ``nodes`` are the documents' scored nodes.

        Unless training is transductive, validation rows are only attached, as new documents are.
        With node ids and no preset, so is a second node for every other document. Scoring the
        first would let a model read the label off the document's id, which no new document has.
        """
        outside = (documents.targets.splits == "val") & (not self.options.transductive)
        self.inner = np.flatnonzero(~outside)
        corpus = Corpus(
            [documents.texts[row] for row in self.inner],
            ids=np.array(documents.ids, object)[self.inner],
        )
        data = self.graph.extend(self.graph.build_edges(corpus), corpus)
        counts, size, nodes = graph_counts(data), data.num_nodes, np.cumsum(~outside) - 1
        has_ids = not (self.recipe.vectors_as_x and documents.vectors.size)
        attached = np.flatnonzero(outside | (has_ids and not self.options.preset))
        if texts := [documents.texts[row] for row in attached]:
            data = self.graph.attach_edges(data, self.graph.document_edges(texts), texts)
            data.x[size:], nodes[attached] = size, size + np.arange(len(texts))
        self.facts = {
            "num_nodes": int(data.x.max()) + 1,
            "num_classes": len(documents.targets.classes),
            "num_features": documents.vectors.shape[1],
            "num_edge_types": int(data.edge_type.max()) + 1,
            "multi_label": documents.targets.multi_label,
        }
        self.data, self.ids = documents.targets.attach(data, nodes).to(self.device), documents.ids
        self.nodes = torch.from_numpy(nodes).to(self.device)
        self.data = self._with_document_vectors(torch.from_numpy(documents.vectors))
        return counts

    def _with_vectors(self, data: Data, nodes: Tensor, vectors: Tensor) -> Data:
        """A copy with these nodes' vectors. As in BertGCN, words and topics have zeros."""
        data, name = copy.copy(data), "x" if self.recipe.vectors_as_x else "features"
        if vectors.size(1):
            if name not in data or not data[name].is_floating_point():
                data[name] = data.edge_weight.new_zeros(data.num_nodes, vectors.size(1))
            data[name] = data[name].index_copy(0, nodes, vectors.to(data[name]))
        return data

    def _with_document_vectors(self, vectors: Tensor) -> Data:
        data = self._with_vectors(self.data, self.nodes, vectors)
        inner = torch.arange(len(self.inner), device=self.device)
        return self._with_vectors(data, inner, vectors[self.inner]) if self.nodes.min() else data

    def _create(self) -> torch.nn.Module:
        facts = self.facts
        model = recipes.create(self.recipe.make, facts, self.chosen.model | self.tuned)
        if not isinstance(model, torch.nn.Module):
            raise InputError(f"{self.options.model} must return a module, not {model!r:.60}.")
        inputs.check_reads_ids(model, self.data.x)
        inputs.stop_caching(model)
        if "features" in self.data and "features" not in inputs.requested(model):
            model = WithHead(model, facts["num_features"], facts["num_classes"])
        return model.to(self.device, torch.float32)

    @torch.no_grad()
    def _check_model(self) -> None:
        """Try it on all the nodes and a few edges. That also gives lazy layers their shapes."""
        data = self.data.edge_subgraph(torch.arange(2, device=self.device))
        with torch.random.fork_rng([], not inputs.has_lazy_weights(self.model)):
            found = inputs.logits(self.model.eval(), data)
        if getattr(found, "shape", None) != (wanted := (data.num_nodes, self.facts["num_classes"])):
            raise InputError(
                f"{self.options.model} must give class scores for each node, {list(wanted)}, "
                f"not {list(found.shape) if isinstance(found, Tensor) else type(found).__name__}."
            )
        if self.device.type == "cpu":
            size = sum(weight.numel() for weight in self.model.parameters())
            task = f"Training {self.options.model}'s {size:,} weights"
            check_memory(size * _BYTES_PER_PARAMETER, task, "Use a smaller model, or fewer words.")

    def _fit_once(self, documents: TrainingSet, epochs: int | None = None) -> History:
        started = time.perf_counter()
        self._counts = self._build(documents)
        self._build_seconds = time.perf_counter() - started
        weights = torch.zeros(self.data.num_nodes, documents.weights.shape[1], dtype=torch.float32)
        weights[self.nodes.cpu()] = torch.from_numpy(documents.weights).float()
        with seeded(self.graph.seed, self.device), prepared(self.data):
            self.model, schedule = self._create(), self.chosen.schedule
            self._check_model()
            if schedule is None:
                # Over unlabelled documents too: a word that only they have would get a huge scale.
                maxima = feature_maxima(self._of_width, self.data, self.nodes)
                history = train_convex(self.model, self.data, weights, maxima, epochs)
            else:
                epochs = epochs or schedule.max_epochs
                options = {"progress": SHOWN.get(), "weight": weights, **self.chosen.batches}
                history = train(
                    self.model, self.data, replace(schedule, max_epochs=epochs), **options
                )
            self._tune(weights)
            if plan := self.options.fine_tuning:
                bank = MemoryBank(self, documents, self.model, self._scores_from)
                vectors = bank.fine_tune(1, _JOINT_SHARE_OF_RATE * plan.fine_tune_rate)
                self.data = self._with_document_vectors(torch.from_numpy(vectors))
        return history

    def _tune(self, weights: Tensor) -> None:
        """Choose the recipe's ``tuned`` options that the user did not give."""
        validation = batches.whole_graph(self.data, weights, self.device)[1]
        for name, values in self.recipe.tuned.items():
            if validation.size and name not in self.options.model_options:
                merits = {}
                for value in values:
                    setattr(self.model, name, value)
                    loss, accuracy = validate(self.model, validation)
                    merits[value] = accuracy, -loss
                self.tuned[name] = max(values, key=merits.__getitem__)
                setattr(self.model, name, self.tuned[name])

    def _kept_epoch(self, history: History, validation_rows: int) -> int:
        if self.chosen.schedule:
            return self.chosen.schedule.kept_epoch(history)
        return (
            history.epochs if validation_rows < FEW_ROWS else 1 + int(np.argmin(history.val_loss))
        )

    def _of_width(self, width: int) -> torch.nn.Module:
        facts = self.facts | {"num_classes": width}
        return recipes.create(self.recipe.make, facts, self.chosen.model)

    def _scores_from(self, vectors: Tensor) -> Tensor:
        return inputs.logits(self.model, self._with_document_vectors(vectors))[self.nodes]

    @torch.no_grad()
    def _training_outputs(self) -> Outputs:
        found = inputs.logits(self.model, self.data), ~wordless_documents(self.data)
        return Outputs.of_scores(*(values[self.nodes].cpu().numpy() for values in found))

    def _attach(self, texts: list[Document], vectors: np.ndarray) -> tuple[Data, np.ndarray]:
        """The graph with these documents last, and which of them have a known word."""
        edges = self.graph.document_edges(texts)
        data = self.graph.attach_edges(self.data, edges, texts)
        nodes = torch.arange(self.data.num_nodes, data.num_nodes, device=self.device)
        if self.data.num_nodes > len(self.graph.nodes_):  # Attached documents share one input.
            data.x[nodes] = self.data.x[-1]
        return self._with_vectors(data, nodes, torch.from_numpy(vectors)), edges.sum(axis=1) > 0

    def _shown(self, data: Data, first: Tensor, names: list[str]) -> Data:
        """A copy in which the nodes ``first`` come first, and every node has a name."""
        every = np.full(data.num_nodes, "", object)
        every[: len(self.graph.nodes_)] = [node.name for node in self.graph.nodes_]
        every[self.nodes.cpu()], every[first.cpu()] = self.ids, names
        order = torch.cat(
            [first.cpu(), torch.from_numpy(np.delete(np.arange(len(every)), first.cpu()))]
        )
        shown = renumbered(data, order)
        shown.name = every[order].tolist()
        return shown
