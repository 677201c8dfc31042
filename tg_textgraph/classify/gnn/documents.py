"""TextING, which is trained on one graph for each document."""

import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from tg_textgraph._errors import InputError, check_choice, check_options, check_stored
from tg_textgraph._progress import SHOWN
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.gnn import inputs, recipes, tensors
from tg_textgraph.classify.gnn.recipes import ModelOptions, Recipe
from tg_textgraph.classify.gnn.training import Schedule, check_decay, train
from tg_textgraph.classify.model import Model
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.plan import Plan
from tg_textgraph.classify.scorer import Outputs, Scorer, not_stored
from tg_textgraph.classify.training import Fit, TrainingSet, build_model, fit_temperature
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
from tg_textgraph.text.links import Links
from tg_textgraph.text.vocabulary import Tokens

_GRAPHS_AT_ONCE = 512
# This is about the length of GloVe's vectors, for which the paper's settings were made.
_VECTOR_LENGTH = 6.0


def _texting(
    num_nodes: int,
    num_classes: int,
    num_features: int,
    hidden_channels: int = 96,
    steps: int = 2,
    dropout: float = 0.5,
) -> TextING:
    return TextING(
        num_features or num_nodes,
        hidden_channels,
        num_classes,
        steps=steps,
        dropout=dropout,
        embed=not num_features,
    )


_RECIPE = Recipe(_texting, Schedule(learning_rate=0.005, patience=5))


@dataclass(frozen=True, kw_only=True)
class GraphMaker:
    """What turns texts into graphs of their words.

    An encoder gives every word a vector, even a new word. Without one, the nodes have the ids of
    the ``words``, whose vectors the module learns.
    """

    graph: GraphOptions
    words: list[str]
    document_frequency: np.ndarray
    encoder: Encoder | None
    #: The mean of the words' vectors, which is empty without an encoder.
    mean: np.ndarray

    def __call__(self, tokens: Tokens, targets: Targets | None = None) -> WindowGraphs:
        """Return one graph for each document."""
        if self.encoder is None:
            words = spell_out(self.words, tokens.words, self.graph.salt_)
            return WindowGraphs(tokens.restrict(words), self.graph.window, targets)
        count = len(tokens.words)
        vectors = self.encoder(list(tokens.words) or [""])  # An encoder takes no empty list.
        known = np.flatnonzero(vectors[:count].any(axis=1))  # A file of vectors lacks some words.
        vectors = _VECTOR_LENGTH * normalize(vectors - self.mean)[known]
        words = [tokens.words[number] for number in known]
        return WindowGraphs(tokens.restrict(words), self.graph.window, targets, vectors)


@dataclass(frozen=True, kw_only=True)
class TextINGScorer(Scorer):
    """A trained TextING, with the graphs of its training documents unless it was loaded."""

    maker: GraphMaker
    network: torch.nn.Module
    classes: int
    device: torch.device
    training_graphs: WindowGraphs | None = None

    @property
    def graph(self) -> GraphOptions:
        return self.maker.graph

    def score(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Outputs:
        return self.outputs(self.maker(self.graph.tokenize(texts)))

    @torch.no_grad()
    def outputs(self, graphs: WindowGraphs) -> Outputs:
        """Return the outputs of documents whose graphs are made already."""
        # With a generator of its own, the loader leaves the caller's random state as it is.
        loader = DataLoader(graphs, _GRAPHS_AT_ONCE, generator=torch.Generator())
        network = self.network.eval()
        scores = torch.cat([inputs.logits(network, batch.to(self.device)) for batch in loader])
        return Outputs.of_scores(scores.double().cpu().numpy(), graphs.has_words)

    def words(self) -> list[str]:
        return self.maker.words

    def module(self) -> torch.nn.Module:
        return self.network

    def training_graph(self) -> Data:
        if self.training_graphs is None:
            raise not_stored("texting")
        return self._named_batch(self.training_graphs)

    def graph_of(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None = None
    ) -> Data:
        return self._named_batch(self.maker(self.graph.tokenize(texts)))

    def state_dict(self) -> dict[str, Any]:
        return {
            **self.graph.stored_words(self.maker.words, self.maker.document_frequency),
            "mean": self.maker.mean,
            "classes": self.classes,
            "model": tensors.weight_arrays(self.network),
        }

    def _named_batch(self, graphs: WindowGraphs) -> Data:
        batch = Batch.from_data_list(list(graphs)).to(self.device)
        batch.name = np.array([*graphs.words, ""], object)[graphs.word_ids].tolist()
        return batch


@dataclass(frozen=True)
class TextINGPlan(Plan):
    """An untrained TextING."""

    #: It holds the graphs' options. Training and loading each make a copy.
    graph: GraphOptions
    chosen: ModelOptions

    @classmethod
    def of(cls, options: Options) -> Self:
        if options.topics or options.fine_tuning or "num_neighbors" in options.model_options:
            raise InputError(f"{options.model} takes no topics, fine_tune or num_neighbors.")
        check_options(options.model, options.graph_options, more=OPTIONS)
        check_choice("preset", options.preset, [*PRESETS, None])
        chosen: dict[str, Any] = dict(DEFAULTS)
        if options.preset:
            preset = {"stop_words": "english"} | PRESETS[options.preset]
            chosen.update({name: value for name, value in preset.items() if name in OPTIONS})
        chosen.update(options.graph_options)
        graph = GraphOptions(**chosen, seed=options.seed)
        graph.check_options()
        return cls(options, graph, ModelOptions.of(options.model, options.model_options, _RECIPE))

    def check_effects(self) -> None:
        self.graph.check_effects(self.options.graph_options)
        check_decay(self.chosen.schedule)

    def encode(self, encoder: Encoder | None, texts: list[Document]) -> tuple[Features, np.ndarray]:
        """Return features that give documents no vectors, since the encoder reads their words."""
        return Features(encoder), np.zeros((len(texts), 0))

    def new_network(self, maker: GraphMaker, classes: int) -> torch.nn.Module:
        """Return an untrained module for the graphs that ``maker`` gives."""
        facts = {
            "num_nodes": len(maker.words) + 1,
            "num_classes": classes,
            "num_features": len(maker.mean),
        }
        network = recipes.create(_texting, facts, self.chosen.model)
        return network.to(self.options.torch_device, torch.float32)

    def load_scorer(self, state: dict[str, Any], encoder: Encoder | None) -> TextINGScorer:
        classes = state["classes"]
        check_stored(classes=type(classes) is int and classes > 0)
        graph = replace(self.graph)
        graph.salt_ = state.get("salt")
        maker = GraphMaker(
            graph=graph,
            words=state["words"],
            # The counts are not stored. So if the words have no salt yet, saving hashes them all.
            document_frequency=np.ones(len(state["words"]), int),
            encoder=encoder,
            mean=state["mean"],
        )
        device = self.options.torch_device
        with seeded(0, device):  # This leaves the caller's random state as it is.
            network = self.new_network(maker, classes).eval()
        tensors.load_weights(network, state["model"], self.options.model)
        return TextINGScorer(maker=maker, network=network, classes=classes, device=device)


def train_on_document_graphs(plan: TextINGPlan, documents: TrainingSet) -> Model:
    """Return a model whose module is trained on one graph for each document."""
    started = time.perf_counter()
    options = plan.options
    documents = documents.with_validation(options)
    targets = documents.targets
    graph = replace(plan.graph)
    tokens = graph.tokenize(documents.texts)
    # A learned vector is of use only for a word that a training row has.
    taught = tokens.select(np.flatnonzero(targets.splits == "train"))
    vocabulary = Vocabulary.of(taught).choose(graph)
    encoder = documents.features.encoder
    mean = np.zeros(0)
    if encoder:
        mean = encoder(list(vocabulary.words)).mean(axis=0, dtype=np.float64)
    maker = GraphMaker(
        graph=graph,
        words=vocabulary.words,
        document_frequency=vocabulary.document_frequency,
        encoder=encoder,
        mean=mean,
    )
    graphs = maker(tokens, targets)
    build_seconds = time.perf_counter() - started

    with seeded(options.seed, options.torch_device):
        network = plan.new_network(maker, len(targets.classes))
        history = train(
            network,
            graphs,
            plan.chosen.schedule,
            progress=SHOWN.get(),
            weight=torch.from_numpy(documents.weights).float(),
            **plan.chosen.batches,
        )
    scorer = TextINGScorer(
        maker=maker,
        network=network,
        classes=len(targets.classes),
        device=options.torch_device,
        training_graphs=graphs,
    )
    outputs = scorer.outputs(graphs)
    held_out = documents.held_out(outputs.scores)
    fit = Fit(
        scorer=scorer,
        outputs=outputs,
        calibration=fit_temperature(held_out, targets.multi_label),
        held_out=held_out,
        validated=len(held_out.scores),
        history=history,
        graph_counts={
            "documents": len(tokens),
            "words": len(graphs.words),
            "topics": 0,
            "word_word_edges": int(graphs.slices["edge_index"][-1]),
        },
        build_seconds=build_seconds,
    )
    return build_model(options, documents, fit)
