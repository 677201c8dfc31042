"""How each model on a graph of documents and words is made and trained.

Our own models come from the same kind of factory as a user's.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch

from tg_textgraph._errors import InputError, check_integer, check_options
from tg_textgraph.classify.gnn.architecture import MAX_CHANNELS
from tg_textgraph.classify.gnn.training import Schedule, check_batches
from tg_textgraph.classify.options import Factory
from tg_textgraph.nn import SGC, SSGC, BertGCN, WideMLP

#: A factory gets each of these that it names, after ``num_nodes`` and ``num_classes``.
FACTS = ("num_features", "num_edge_types", "multi_label")
_BATCH_OPTIONS = ("batch_size", "num_neighbors")


@dataclass(frozen=True)
class Recipe:
    """A model's factory, with the defaults that it is built and trained under."""

    make: Factory
    #: ``None`` for a linear model, which L-BFGS trains.
    schedule: Schedule | None = field(default_factory=Schedule)
    #: The builder's options, outside a preset.
    graph: Mapping[str, Any] = field(default_factory=dict)
    #: Whether an encoder's vectors take the place of the ids in ``x``.
    vectors_as_x: bool = False
    #: The ``model_options`` that ``make`` has been given already.
    bound: Sequence[str] = ()
    #: The factory's options that change no weight, each with values for validation to try.
    tuned: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelOptions:
    """The estimator's ``model_options``, sorted by what takes them."""

    schedule: Schedule | None
    batches: dict[str, Any]
    model: dict[str, Any]

    @classmethod
    def of(cls, name: str, given: Mapping[str, Any], recipe: Recipe) -> "ModelOptions":
        """Sort the options that were given, and refuse any that nothing takes."""
        own = [key for key in keywords(recipe.make) if key not in FACTS]
        if recipe.schedule is None:
            check_options(name, given, more=own)
            return cls(None, {}, dict(given))
        check_options(name, given, Schedule, more=[*own, *recipe.bound, *_BATCH_OPTIONS])

        def among(names: Any) -> dict[str, Any]:
            return {key: value for key, value in given.items() if key in names}

        check_batches(given.get("batch_size"), given.get("num_neighbors"))
        if "hidden_channels" in given:
            check_integer("hidden_channels", given["hidden_channels"], 1, MAX_CHANNELS)
        schedule = replace(recipe.schedule, **among([f.name for f in fields(Schedule)]))
        return cls(schedule, among(_BATCH_OPTIONS), among(own))


def keywords(make: Factory) -> list[str]:
    """Return the names of a factory's arguments after the first two."""
    parameters = list(inspect.signature(make).parameters.values())[2:]
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def create(make: Factory, facts: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Call a factory with the facts that it names and the options, and return what it makes."""
    asked = {name: facts[name] for name in keywords(make) if name in FACTS}
    return make(facts["num_nodes"], facts["num_classes"], **asked, **options)


def check_factory(make: Any, options: Mapping[str, Any]) -> None:
    """Raise an error unless :func:`create` could call this factory with these options."""
    try:
        if isinstance(make, torch.nn.Module):
            raise TypeError("it is a module itself")
        facts = dict.fromkeys(set(FACTS) & set(keywords(make)))
        inspect.signature(make).bind(0, 0, **facts, **options)
    except TypeError as error:
        raise InputError(
            "model must be a name, or a function make(num_nodes, num_classes) that returns a new "
            f"module, but {error}."
        ) from error


def _wide_mlp(
    num_nodes: int, num_classes: int, hidden_channels: int = 1024, dropout: float = 0.5
) -> WideMLP:
    return WideMLP(num_nodes, hidden_channels, num_classes, dropout=dropout)


def _bert_gcn(
    _: int,
    num_classes: int,
    num_features: int,
    multi_label: bool,
    hidden_channels: int = 200,
    graph_share: float = 0.7,
) -> BertGCN:
    return BertGCN(
        num_features, hidden_channels, num_classes, graph_share=graph_share, multi_label=multi_label
    )


RECIPES = {
    "sgc": Recipe(SGC, None, {"counting": "pairs"}),
    "ssgc": Recipe(SSGC, None, {"counting": "pairs"}),
    "wide-mlp": Recipe(_wide_mlp, Schedule(learning_rate=0.002), {"word_edges": False}),
    "bert-gcn": Recipe(_bert_gcn, vectors_as_x=True, tuned={"graph_share": (0.7, 0.5, 0.3, 0.1)}),
}
