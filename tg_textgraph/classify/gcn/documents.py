"""TextING, on one graph for each document, as the estimator uses it."""

import time
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from tg_textgraph._errors import InputError, check_choice, check_options
from tg_textgraph._progress import SHOWN
from tg_textgraph.classify import learner
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.gcn import inputs, recipes
from tg_textgraph.classify.gcn.recipes import ModelOptions, Recipe
from tg_textgraph.classify.gcn.training import Schedule, check_decay, train
from tg_textgraph.classify.learner import FitResult, Outputs, TrainingSet
from tg_textgraph.classify.storage import tensors
from tg_textgraph.datasets.document_graphs import DEFAULTS, OPTIONS, WindowGraphs
from tg_textgraph.encoders.documents import Encoder
from tg_textgraph.graph.builder import PRESETS
from tg_textgraph.graph.counts import Vocabulary
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.graph.targets import Targets
from tg_textgraph.nn import TextING
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.hashed_words import spell_out
from tg_textgraph.text.vocabulary import Tokens

_GRAPHS_AT_ONCE = 512
# Gives vectors of length 1 about the length of GloVe's, for which the paper's settings were made.
_VECTOR_LENGTH = 6.0


def _texting(
    num_nodes: int,
    num_classes: int,
    num_features: int,
    hidden_channels: int = 96,
    steps: int = 2,
    dropout: float = 0.5,
) -> TextING:
    widths = num_features or num_nodes, hidden_channels, num_classes
    return TextING(*widths, steps=steps, dropout=dropout, embed=not num_features)


_RECIPE = Recipe(_texting, Schedule(learning_rate=0.005, patience=5))


class DocumentGraphLearner(learner.Learner):
    """An encoder gives each word a vector, a new word too. Without one, those are learned."""

    def __init__(self, options: learner.LearnerOptions) -> None:
        super().__init__(options)
        if options.topics or options.fine_tuning or "num_neighbors" in options.model_options:
            raise InputError(f"{options.model} takes no topics, fine_tune or num_neighbors.")
        check_options(options.model, options.graph_options, more=OPTIONS)
        check_choice("preset", options.preset, [*PRESETS, None])
        preset = {"stop_words": "english"} | PRESETS[options.preset] if options.preset else {}
        chosen: dict[str, Any] = (
            DEFAULTS
            | {k: v for k, v in preset.items() if k in OPTIONS}
            | dict(options.graph_options)
        )
        self.graph = GraphOptions(**chosen, seed=options.seed)
        self.graph.check_options()
        self.chosen = ModelOptions.of(options.model, options.model_options, _RECIPE)

    def check_effects(self) -> None:
        super().check_effects()
        check_decay(self.chosen.schedule)

    def encode(self, encoder: Encoder | None, texts: list[Document]) -> np.ndarray:
        self.check_effects()
        self.features = Features(encoder)
        return np.zeros((len(texts), 0))

    def fit(self, documents: TrainingSet) -> FitResult:
        started, documents = time.perf_counter(), documents.with_validation(self.options)
        tokens, targets = self.graph.tokenize(documents.texts), documents.targets
        # A learned vector is of use only for a word that a training row has.
        taught = tokens.select(np.flatnonzero(targets.splits == "train"))
        chosen = Vocabulary.of(taught).choose(self.graph)
        self.vocabulary = chosen.words
        self.document_frequency = chosen.document_frequency
        self.mean = np.zeros(0)
        if encoder := self.features.encoder:
            self.mean = encoder(list(self.vocabulary)).mean(axis=0, dtype=np.float64)
        self.classes, self.graphs = len(targets.classes), self._graphs(tokens, targets)
        build_seconds, weights = time.perf_counter() - started, torch.from_numpy(documents.weights)
        with seeded(self.graph.seed, self.device):
            self.model = self._create()
            options = {"progress": SHOWN.get(), "weight": weights.float(), **self.chosen.batches}
            history = train(self.model, self.graphs, self.chosen.schedule, **options)
        outputs, validated = self._outputs(self.graphs), int((targets.splits == "val").sum())
        counts = {
            "documents": len(tokens),
            "words": len(self.graphs.words),
            "topics": 0,
            "word_word_edges": int(self.graphs.slices["edge_index"][-1]),
        }
        results = documents.seen(outputs), documents.calibration(outputs.scores), history
        return FitResult(*results, learner.FINAL_FIT, validated, build_seconds, counts)

    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        return self._outputs(self._graphs(self.graph.tokenize(texts)))

    def module(self) -> torch.nn.Module:
        return self.model

    def training_graph(self) -> Data:
        if not hasattr(self, "graphs"):
            raise learner.not_stored(self.options.model)
        return self._shown(self.graphs)

    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data:
        return self._shown(self._graphs(self.graph.tokenize(texts)))

    def words(self) -> list[str]:
        return self.vocabulary

    def state_dict(self) -> dict[str, Any]:
        state = self.graph.stored_words(self.vocabulary, self.document_frequency)
        state |= {"mean": self.mean, "classes": self.classes}
        return state | {"model": tensors.weight_arrays(self.model)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.vocabulary, self.mean, self.classes = state["words"], state["mean"], state["classes"]
        self.graph.salt_ = state.get("salt")
        # The counts are not stored. If a model of format 2 is saved again, every word is hashed.
        self.document_frequency = np.ones(len(self.vocabulary), int)
        with seeded(0, self.device):  # The caller's random state stays as it is.
            self.model = self._create().eval()
        tensors.load_weights(self.model, state["model"], self.options.model)

    def _create(self) -> torch.nn.Module:
        facts = {"num_nodes": len(self.vocabulary) + 1, "num_classes": self.classes}
        model = recipes.create(
            _texting, facts | {"num_features": len(self.mean)}, self.chosen.model
        )
        return model.to(self.device, torch.float32)

    def _graphs(self, tokens: Tokens, targets: Targets | None = None) -> WindowGraphs:
        if self.features.encoder is None:
            words = spell_out(self.vocabulary, tokens.words, self.graph.salt_)
            return WindowGraphs(tokens.restrict(words), self.graph.window, targets)
        vectors = self.features.encoder(list(tokens.words) or [""])
        known = np.any(vectors != 0, axis=1).ravel()[
            : len(tokens.words)
        ]  # A file of vectors lacks some words.
        vectors = _VECTOR_LENGTH * normalize(vectors - self.mean)[: len(known)][known]
        tokens = tokens.restrict(
            [word for word, kept in zip(tokens.words, known, strict=True) if kept]
        )
        return WindowGraphs(tokens, self.graph.window, targets, vectors)

    @torch.no_grad()
    def _outputs(self, graphs: WindowGraphs) -> Outputs:
        # With a generator of its own, the loader leaves the caller's random state as it is.
        batches = DataLoader(graphs, _GRAPHS_AT_ONCE, generator=torch.Generator())
        scores = torch.cat([inputs.logits(self.model.eval(), b.to(self.device)) for b in batches])
        return Outputs.of_scores(scores.double().cpu().numpy(), graphs.has_words)

    def _shown(self, graphs: WindowGraphs) -> Data:
        batch = Batch.from_data_list(list(graphs)).to(self.device)
        batch.name = np.array([*graphs.words, ""], object)[graphs.word_ids].tolist()
        return batch
