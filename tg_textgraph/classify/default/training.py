"""Training the default model, in memory or on a stream."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tg_textgraph._errors import InputError, check_options
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.classify.default.plan import LinearPlan
from tg_textgraph.classify.default.scorer import LinearScorer
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import LISTS, SINGLE, Labels
from tg_textgraph.classify.model import Examples, Model
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.plan import Plan
from tg_textgraph.classify.training import FINAL_FIT, FIRST_FOLD, Fit, TrainingSet, build_model
from tg_textgraph.classify.weights import row_weights
from tg_textgraph.graph.options import Conventions
from tg_textgraph.linear.semi_supervised import Uses
from tg_textgraph.linear.stream.checkpoint import Checkpoint
from tg_textgraph.linear.stream.shard import Corpora, Shard
from tg_textgraph.linear.stream.training import GRAPH_LIMITS, MiniBatchTraining, StreamOptions
from tg_textgraph.linear.training import LinearFit, fit_linear
from tg_textgraph.ops import processes

# Below so many characters times classes, a CPU is done in about the time that a GPU takes to start.
_SMALL_WORK = 1_000_000
_NOT_FOR_STREAMS = ("preset", "topics", "encoder", "encoder_options", "transductive", "hierarchy")


def train_linear(plan: LinearPlan, documents: TrainingSet) -> Model:
    """Return the default model, trained on documents that fit in memory."""
    if plan.options.fine_tuning:
        # This imports PyG, which the default model otherwise trains without.
        from tg_textgraph.classify.gnn.fine_tuning import fine_tune_alone

        documents = fine_tune_alone(plan.options, documents, plan.options.fine_tuning)
    work = sum(map(len, documents.texts)) * len(documents.labels.classes)
    if plan.options.device == "auto" and work < _SMALL_WORK:
        plan = replace(plan, options=replace(plan.options, device="cpu"))
    return build_model(plan.options, documents, fit_scorer(plan, documents))


def fit_scorer(plan: LinearPlan, documents: TrainingSet) -> Fit:
    """Return the default model's scorer and calibration, fitted to the documents' labels."""
    options = plan.options
    found = fit_linear(
        plan.graph,
        texts=documents.texts,
        ids=documents.ids,
        links=documents.links,
        vectors=documents.vectors,
        targets=documents.targets,
        weights=documents.weights,
        fixed=plan.fixed,
        val_size=0.2 if options.val_size is None else options.val_size,
        uses=Uses(plan.self_training, plan.propagation, options.transductive),
        device=options.torch_device,
    )
    return _as_fit(found, options, documents.ids, FIRST_FOLD if found.validated else FINAL_FIT)


def train_streamed(plan: Plan, corpora: Corpora, given: Mapping[str, Any]) -> Model:
    """Return the default model, trained in mini-batches. ``given`` are the stream's options."""
    started = time.perf_counter()
    options = plan.options
    if any(options.given[name] for name in _NOT_FOR_STREAMS):
        raise InputError(f"A stream trains skip-gcn alone, with no {', '.join(_NOT_FOR_STREAMS)}.")
    if not isinstance(plan, LinearPlan):
        raise InputError(f"A stream trains skip-gcn alone, not {options.model}.")
    stream = _stream_options(plan, given)
    checkpoint = Checkpoint(stream.checkpoint)
    limits: Any = {k: v for k, v in GRAPH_LIMITS.items() if k not in options.graph_options}
    graph = replace(plan.graph, **limits)
    if checkpoint.state:  # The corpus must be tokenised as it was when the run began.
        graph.follow(Conventions(**checkpoint.state["graph"]["conventions"]))

    shows_progress = options.given["progress"] and processes.rank() == 0
    with showing_progress(shows_progress), tempfile.TemporaryFile() as scratch:
        shard = Shard.read(corpora, graph.tokenize, scratch, checkpoint.reads_in_parts)
        sizes = np.bincount(shard.codes)
        found = MiniBatchTraining(
            graph,
            shard,
            row_weights=row_weights(shard.labels, options.given["class_weight"], repeats=sizes),
            val_size=0.05 if options.val_size is None else options.val_size,
            fixed=plan.fixed,
            options=stream,
            checkpoint=checkpoint,
            device=options.torch_device,
        ).train()

    # The fit has the features of the first few documents alone, so the others are counted here.
    fit = _as_fit(found, options, shard.ids, FINAL_FIT)
    word_edges = int(graph.document_frequency(graph.words_).sum())
    counts = fit.graph_counts | {"documents": len(shard.codes), "doc_word_edges": word_edges}
    fit = replace(fit, graph_counts=counts)
    labels = Labels(shard.labels.classes, LISTS if shard.labels.multi_label else SINGLE)
    members = shard.labels.members()
    named = shard.rows[: len(shard.ids)]
    examples = Examples(shard.ids, members[shard.codes[named]], fit.outputs.embeddings)
    return Model(
        features=Features(),
        scorer=fit.scorer,
        calibration=fit.calibration,
        priors=labels.priors(members, np.where(shard.labels.splits != "", sizes, 0)),
        labels=labels,
        abstention=Abstention.fit(fit.held_out, fit.calibration, labels),
        examples=examples.sampled(shard.labelled[named]),
        provenance=fit.provenance(options, shard.labelled, shard.text_columns, started),
    )


def _stream_options(plan: LinearPlan, given: Mapping[str, Any]) -> StreamOptions:
    """Return the stream's options, after checking all that can be checked before it is read."""
    processes.check_backend()
    check_options(plan.options.model, given, StreamOptions)
    plan.check_effects()
    for name in ("self_training", "propagation"):
        if plan.options.model_options.get(name):
            raise InputError(f"A stream has no {name.replace('_', '-')}. Leave {name} out.")
    if "checkpoint_seconds" in given and given.get("checkpoint") is None:
        raise InputError("checkpoint_seconds has no effect without a checkpoint folder.")
    return StreamOptions(**given)


def _as_fit(found: LinearFit, options: Options, ids: list[str], history_of: str) -> Fit:
    scorer = LinearScorer(found.model, options, found.matrix, ids)
    return Fit(
        scorer=scorer,
        outputs=scorer.outputs(found.matrix),
        calibration=found.calibration,
        held_out=found.held_out,
        validated=found.validated,
        history=found.history,
        history_of=history_of,
        settings=found.settings,
        graph_counts=found.model.graph_counts(found.matrix),
        build_seconds=found.build_seconds,
    )
