"""The options of a module on a graph of documents and words, and what is made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import torch

from tg_textgraph._errors import InputError, check_options, check_stored, without_effect
from tg_textgraph.classify.gnn import inputs, recipes, tensors
from tg_textgraph.classify.gnn.architecture import Architecture
from tg_textgraph.classify.gnn.corpus_graph import CorpusGraph
from tg_textgraph.classify.gnn.frozen import FrozenGCN, WithHead
from tg_textgraph.classify.gnn.recipes import ModelOptions, Recipe
from tg_textgraph.classify.gnn.scorers import FrozenScorer, ModuleScorer
from tg_textgraph.classify.gnn.training import Schedule, check_decay
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.plan import Plan
from tg_textgraph.classify.scorer import Scorer
from tg_textgraph.encoders.documents import Encoder
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import accelerate
from tg_textgraph.ops.device import seeded

_SHAPE_OPTIONS = [field.name for field in fields(Architecture) if field.name != "model"]


@dataclass(frozen=True)
class GraphPlan(Plan):
    """An untrained module: one of the papers' models, a baseline, or a user's own."""

    recipe: Recipe
    chosen: ModelOptions
    #: The shape of Text GCN or the gated GCN. Other models have none.
    architecture: Architecture | None
    reads_links = True

    @classmethod
    def of(cls, options: Options) -> Self:
        given = options.model_options
        architecture = None
        if options.factory:
            recipe = Recipe(options.factory)
        elif options.model in recipes.RECIPES:
            recipe = recipes.RECIPES[options.model]
        else:
            shape = {name: given[name] for name in _SHAPE_OPTIONS if name in given}
            architecture = Architecture(options.model, **shape)
            schedule = Schedule.paper(options.model)
            if not options.preset:
                schedule = replace(schedule, stopping="best")
            recipe = Recipe(architecture.make, schedule, vectors_as_x=True, bound=_SHAPE_OPTIONS)
        check_options(options.model, options.graph_options, TextGraphBuilder)
        if "features" in options.graph_options:
            raise InputError("The classifier takes its features from encoder, not graph_options.")
        plan = cls(options, recipe, ModelOptions.of(options.model, given, recipe), architecture)
        _check_builder(plan.builder(), options.transductive)
        recipes.check_factory(recipe.make, plan.chosen.model)
        return plan

    def check_effects(self) -> None:
        self.builder().check_effects(self.options.graph_options)
        check_decay(self.chosen.schedule)
        shape = self.architecture
        if (
            shape
            and shape.num_layers == 1
            and shape.hidden_channels != Architecture.hidden_channels
        ):
            raise without_effect("hidden_channels", "with one layer")

    def freezes(self, builder: TextGraphBuilder) -> bool:
        """Return whether the model can predict without the whole graph, which links would need."""
        has_more = bool(builder.relations) or builder.link_graph is not None
        return self.architecture is not None and not has_more

    def builder(self, short: bool = False) -> TextGraphBuilder:
        """Return a new builder, whose defaults depend on whether the texts are ``short``.

        Short texts keep their stop words, as in the Text GCN paper. Unless training is
        transductive, they also get a short window. A long one would join all the words of a text,
        and the model would learn paths that no new text has.
        """
        options = self.options
        defaults = {} if options.preset else dict(self.recipe.graph)
        if short and not options.preset:
            defaults["stop_words"] = None
            if not options.transductive:
                defaults["window"] = 5
        chosen = {**defaults, **options.graph_options}
        return TextGraphBuilder.from_preset(
            options.preset, **chosen, topics=options.topics, seed=options.seed
        )

    def new_network(self, corpus: CorpusGraph, tuned: Mapping[str, float]) -> torch.nn.Module:
        """Return an untrained module for the graph, with the options that validation chose."""
        facts = corpus.facts
        device = self.options.torch_device
        if self.architecture and device.type == "cpu":
            self.architecture.check_fits(corpus.data.num_nodes, facts["num_classes"])
        network = recipes.create(self.recipe.make, facts, {**self.chosen.model, **tuned})
        if not isinstance(network, torch.nn.Module):
            raise InputError(f"{self.options.model} must return a module, not {network!r:.60}.")
        inputs.check_reads_ids(network, corpus.data.x)
        inputs.stop_caching(network)
        if "features" in corpus.data and "features" not in inputs.requested(network):
            network = WithHead(network, facts["num_features"], facts["num_classes"])
        return accelerate(network).to(device, torch.float32)

    def new_frozen(self, nodes: int, encoder_width: int, classes: int) -> FrozenGCN:
        """Return a frozen model of the right shape for this many words and topics, to be filled."""
        assert self.architecture is not None
        device = self.options.torch_device
        with seeded(0, device):  # This leaves the caller's random state as it is.
            stack = self.architecture.create(encoder_width or nodes + 1, classes, normalize=False)
        return FrozenGCN(stack, nodes, encoder_width).to(device)

    def load_scorer(self, state: dict[str, Any], encoder: Encoder | None) -> Scorer:
        name = self.options.model
        builder = self.builder(state["short"])
        builder.load_state_dict(state["graph"])
        nodes = builder.nodes_
        if self.freezes(builder):
            shared = len(state["model"]["scores"])
            check_stored(words=shared == len(nodes) - len(nodes.documents))
            encoder_width, classes = state["model"]["head"].shape
            frozen = self.new_frozen(shared, encoder_width, classes)
            tensors.load_weights(frozen, state["model"], name)
            return FrozenScorer(name=name, builder=builder, short=state["short"], frozen=frozen)

        device = self.options.torch_device
        corpus = CorpusGraph(
            builder=builder,
            short=state["short"],
            data=tensors.graph_of_arrays(state["data"]).to(device),
            nodes=torch.tensor(state["nodes"], device=device),
            ids=state["ids"],
            facts=state["facts"],
            vectors_as_x=self.recipe.vectors_as_x,
        )
        sizes = [value for key, value in corpus.facts.items() if key != "multi_label"]
        check_stored(
            sizes=all(type(size) is int and size >= 0 for size in sizes),
            nodes=len(nodes) <= corpus.data.num_nodes and len(corpus.ids) == len(corpus.nodes),
        )
        with seeded(0, device):  # This leaves the caller's random state as it is.
            network = self.new_network(corpus, state["tuned"]).eval()
        tensors.load_weights(network, state["model"], name)
        return ModuleScorer(corpus, network, state["tuned"])


def _check_builder(builder: TextGraphBuilder, transductive: bool) -> None:
    """Check the builder's options, and refuse a relation that cannot reach new documents."""
    builder.check_options()
    for name, relation in (builder.relations or {}).items():
        has_documents = "document" in (relation.source, relation.target)
        if has_documents and not callable(relation.weights) and not transductive:
            raise InputError(
                f"The relation {name!r} is a matrix over the documents, so all must be in the "
                "graph. Pass transductive=True, give its weights as a function, or give the Corpus "
                "its links."
            )
