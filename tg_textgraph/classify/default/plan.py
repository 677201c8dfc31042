"""The default model's options."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from tg_textgraph._errors import InputError, check_choice, check_options, check_positive, option
from tg_textgraph.classify.default.scorer import LinearScorer
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.plan import Plan
from tg_textgraph.graph import WordGraph
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.priors import START
from tg_textgraph.linear.tuning import Settings

if TYPE_CHECKING:
    from tg_textgraph.encoders.documents import Encoder


@dataclass(frozen=True)
class LinearPlan(Plan):
    """An untrained default model."""

    #: It holds the graph's options, and is never fitted. Training and loading each make a copy.
    graph: WordGraph
    #: The settings that the user gave, which are not tuned.
    fixed: Settings
    self_training: bool
    propagation: bool

    @classmethod
    def of(cls, options: Options) -> Self:
        if options.preset:
            raise InputError(
                "A preset is for the papers' models, such as text-gcn, and not skip-gcn."
            )
        given = options.model_options
        check_options(options.model, options.graph_options, WordGraph)
        check_options(options.model, given, more=["self_training", "propagation", *START])
        graph = WordGraph(**options.graph_options, topics=options.topics, seed=options.seed)
        fixed = {name: given[name] for name in START if name in given}
        for name, value in fixed.items():
            check_positive(name, value)
        self_training = given.get("self_training", True)
        check_choice("self_training", self_training, [True, False])
        propagation = given.get("propagation", True)
        check_choice("propagation", propagation, [True, False])
        if (options.val_size or 0) > 0.5:
            raise InputError(
                f"For {options.model}, val_size must be at most 0.5, not {options.val_size}."
            )
        return cls(options, graph, fixed, self_training, propagation)

    def check_reads_links(self) -> None:
        if not self.propagation:
            raise InputError(
                f"With {option('propagation', False)} there is no graph of documents, so links and "
                "node columns cannot be used. Leave out one or the other."
            )

    def check_effects(self) -> None:
        self.graph.check_effects(self.options.graph_options)

    def load_scorer(self, state: dict[str, Any], encoder: Encoder | None) -> LinearScorer:
        return LinearScorer(LinearModel.from_state(replace(self.graph), state), self.options)
