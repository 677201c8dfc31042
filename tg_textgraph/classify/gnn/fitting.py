"""Training a module on a graph of documents and words, from texts to a finished model."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tg_textgraph._errors import InputError
from tg_textgraph._history import History
from tg_textgraph._memory import check_memory
from tg_textgraph._progress import SHOWN
from tg_textgraph.classify.gnn import batches, inputs, recipes
from tg_textgraph.classify.gnn.convex import feature_maxima, train_convex
from tg_textgraph.classify.gnn.corpus_graph import CorpusGraph
from tg_textgraph.classify.gnn.fine_tuning import MemoryBank, fine_tune_alone
from tg_textgraph.classify.gnn.plan import GraphPlan
from tg_textgraph.classify.gnn.scorers import FrozenScorer, ModuleScorer
from tg_textgraph.classify.gnn.training import FEW_ROWS, train, validate
from tg_textgraph.classify.model import Model
from tg_textgraph.classify.scorer import Outputs, Scorer
from tg_textgraph.classify.training import (
    FINAL_FIT,
    FIRST_FOLD,
    Fit,
    TrainingSet,
    build_model,
    fit_temperature,
)
from tg_textgraph.graph import graph_counts
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.ops import prepared
from tg_textgraph.ops.device import seeded
from tg_textgraph.text.corpus import Corpus, Document

# Texts are short if their median is at most this many tokens.
_SHORT = 40
_JOINT_SHARE_OF_RATE = 0.2
# A parameter takes this much with its gradient, Adam's two moments, and the best epoch's copy.
_BYTES_PER_PARAMETER = 20


@dataclass(frozen=True, kw_only=True)
class _Pass:
    """The result of building one graph and training one module on it."""

    scorer: Scorer
    outputs: Outputs
    history: History
    tuned: dict[str, float]
    graph_counts: dict[str, int]
    build_seconds: float


class _Built(NamedTuple):
    """A new graph, the documents that its builder was given, and the counts of that first graph."""

    corpus: CorpusGraph
    inner: np.ndarray
    counts: dict[str, int]


def train_on_corpus_graph(plan: GraphPlan, documents: TrainingSet) -> Model:
    """Return a model whose module is trained on one graph of the documents and their words.

    The validation rows choose the number of epochs and the calibration. Except under a preset or
    with fine-tuning, a second module is then trained on them and the training rows together.
    """
    options = plan.options
    short = _are_short(plan, documents.texts)
    documents = documents.with_validation(options)
    if options.fine_tuning:
        documents = fine_tune_alone(options, documents, options.fine_tuning)
    trained = _train_once(plan, documents, short, epochs=None, tuned={})
    history = trained.history
    held_out = documents.held_out(trained.outputs.scores)
    validated = len(held_out.scores)
    trains_again = validated > 0 and not (options.preset or options.fine_tuning)
    if trains_again:
        targets = documents.targets
        targets = replace(
            targets, splits=np.where(targets.splits == "val", "train", targets.splits)
        )
        epochs = _kept_epoch(plan, history, validated)
        tuned = trained.tuned
        del trained  # The first graph is freed before the second is built.
        trained = _train_once(plan, replace(documents, targets=targets), short, epochs, tuned)
    fit = Fit(
        scorer=trained.scorer,
        outputs=trained.outputs,
        calibration=fit_temperature(held_out, documents.targets.multi_label),
        held_out=held_out,
        validated=validated,
        history=history,
        history_of=FIRST_FOLD if trains_again else FINAL_FIT,
        settings=trained.tuned,
        graph_counts=trained.graph_counts,
        build_seconds=trained.build_seconds,
    )
    return build_model(options, documents, fit)


def _train_once(
    plan: GraphPlan,
    documents: TrainingSet,
    short: bool,
    epochs: int | None,
    tuned: dict[str, float],
) -> _Pass:
    started = time.perf_counter()
    corpus, inner, counts = _build(plan, documents, short)
    build_seconds = time.perf_counter() - started
    weights = torch.zeros(corpus.data.num_nodes, documents.weights.shape[1], dtype=torch.float32)
    weights[corpus.nodes.cpu()] = torch.from_numpy(documents.weights).float()
    options = plan.options
    with seeded(options.seed, options.torch_device), prepared(corpus.data):
        network = plan.new_network(corpus, tuned)
        _check_network(plan, network, corpus)
        history = _optimise(plan, network, corpus, weights, epochs)
        network, tuned = _tune(plan, ModuleScorer(corpus, network, tuned), weights)
        if options.fine_tuning:

            def score(vectors: Tensor) -> Tensor:
                data = corpus.with_vectors(vectors, inner).data
                return inputs.logits(network, data)[corpus.nodes]

            bank = MemoryBank(documents, network, score, options.torch_device)
            vectors = bank.fine_tune(1, _JOINT_SHARE_OF_RATE * options.fine_tuning.fine_tune_rate)
            corpus = corpus.with_vectors(torch.from_numpy(vectors), inner)
    scorer, outputs = _finish(plan, ModuleScorer(corpus, network, tuned))
    return _Pass(
        scorer=scorer,
        outputs=outputs,
        history=history,
        tuned=tuned,
        graph_counts=counts,
        build_seconds=build_seconds,
    )


def _are_short(plan: GraphPlan, texts: list[Document]) -> bool:
    sample = texts[:: len(texts) // 1000 + 1]
    tokens = replace(plan.builder(), stop_words=None, stemmer=None).tokenize(sample)
    return bool(np.median(np.diff(tokens.offsets)) <= _SHORT)


def _build(plan: GraphPlan, documents: TrainingSet, short: bool) -> _Built:
    """Build the graph to train on.

    Unless training is transductive, the validation rows are only attached, as new documents are.
    A model that reads node ids could learn a document's label from its id, which no new document
    has. So without a preset, each training document gets a copy that only receives edges, and the
    loss is computed on the copy.
    """
    options = plan.options
    targets = documents.targets
    is_outside = np.zeros(len(documents.texts), bool)
    if not options.transductive:
        is_outside = targets.splits == "val"
    inner = np.flatnonzero(~is_outside)
    corpus = Corpus(
        [documents.texts[row] for row in inner], ids=np.array(documents.ids, object)[inner]
    )
    builder = plan.builder(short)
    data = builder.extend(builder.build_edges(corpus), corpus, documents.links.select(inner))
    counts = graph_counts(data)

    nodes = np.cumsum(~is_outside) - 1
    reads_ids = not (plan.recipe.vectors_as_x and documents.vectors.size)
    attaches_all = reads_ids and not options.preset
    attached = np.arange(len(nodes)) if attaches_all else np.flatnonzero(is_outside)
    if texts := [documents.texts[row] for row in attached]:
        size = data.num_nodes
        data = builder.attach_edges(
            data,
            builder.document_edges(texts),
            texts,
            links=documents.links.select(attached),
            originals=np.where(is_outside, -1, nodes)[attached],
        )
        data.x[size:] = size  # The attached documents share one id.
        nodes[attached] = size + np.arange(len(texts))
    facts = {
        "num_nodes": int(data.x.max()) + 1,
        "num_classes": len(targets.classes),
        "num_features": documents.vectors.shape[1],
        "num_edge_types": int(data.edge_type.max()) + 1,
        "multi_label": targets.multi_label,
    }
    graph = CorpusGraph(
        builder=builder,
        short=short,
        data=targets.attach(data, nodes).to(options.torch_device),
        nodes=torch.from_numpy(nodes).to(options.torch_device),
        ids=documents.ids,
        facts=facts,
        vectors_as_x=plan.recipe.vectors_as_x,
    )
    return _Built(graph.with_vectors(torch.from_numpy(documents.vectors), inner), inner, counts)


@torch.no_grad()
def _check_network(plan: GraphPlan, network: torch.nn.Module, corpus: CorpusGraph) -> None:
    """Try the module on all the nodes and a few edges. That also gives lazy layers their shapes."""
    name = plan.options.model
    device = plan.options.torch_device
    data = corpus.data.edge_subgraph(torch.arange(2, device=device))
    with torch.random.fork_rng([], not inputs.has_lazy_weights(network)):
        found = inputs.logits(network.eval(), data)
    wanted = data.num_nodes, corpus.facts["num_classes"]
    if getattr(found, "shape", None) != wanted:
        raise InputError(
            f"{name} must give class scores for each node, {list(wanted)}, "
            f"not {list(found.shape) if isinstance(found, Tensor) else type(found).__name__}."
        )
    if device.type == "cpu":
        size = sum(weight.numel() for weight in network.parameters())
        task = f"Training {name}'s {size:,} weights"
        check_memory(size * _BYTES_PER_PARAMETER, task, "Use a smaller model, or fewer words.")


def _optimise(
    plan: GraphPlan,
    network: torch.nn.Module,
    corpus: CorpusGraph,
    weights: Tensor,
    epochs: int | None,
) -> History:
    """Train the module in place, by Adam or, if the recipe has no schedule, by L-BFGS."""
    chosen = plan.chosen
    if chosen.schedule is not None:
        schedule = replace(chosen.schedule, max_epochs=epochs or chosen.schedule.max_epochs)
        return train(
            network, corpus.data, schedule, progress=SHOWN.get(), weight=weights, **chosen.batches
        )

    def of_width(width: int) -> torch.nn.Module:
        return recipes.create(plan.recipe.make, corpus.facts | {"num_classes": width}, chosen.model)

    # Unlabelled documents count too, or a word that only they have would get a huge scale.
    maxima = feature_maxima(of_width, corpus.data, corpus.nodes)
    return train_convex(network, corpus.data, weights, maxima, epochs)


def _tune(
    plan: GraphPlan, trained: ModuleScorer, weights: Tensor
) -> tuple[torch.nn.Module, dict[str, float]]:
    """Return the module with the recipe's tuned options at their best values, and those values.

    Each value is tried in a new module that has the trained weights.
    """
    device = plan.options.torch_device
    _, validation = batches.whole_graph(trained.corpus.data, weights, device)

    def with_options(tuned: dict[str, float]) -> torch.nn.Module:
        with seeded(0, device):  # This leaves the random state of the training as it is.
            network = plan.new_network(trained.corpus, tuned)
        network.load_state_dict(trained.network.state_dict())
        return network.eval()

    def merit(tuned: dict[str, float]) -> tuple[float, float]:
        loss, accuracy = validate(with_options(tuned), validation)
        return accuracy, -loss

    best = trained.tuned
    for name, values in plan.recipe.tuned.items():
        if validation.size and name not in plan.options.model_options:
            best = max((best | {name: value} for value in values), key=merit)
    network = trained.network if best == trained.tuned else with_options(best)
    return network, best


@torch.no_grad()
def _finish(plan: GraphPlan, whole: ModuleScorer) -> tuple[Scorer, Outputs]:
    """Return the scorer for new documents, and the outputs of the training documents."""
    corpus = whole.corpus
    usable = (~wordless_documents(corpus.data))[corpus.nodes].cpu().numpy()
    if not plan.freezes(corpus.builder):
        scores = inputs.logits(whole.network, corpus.data)[corpus.nodes]
        return whole, Outputs.of_scores(scores.cpu().numpy(), usable)
    nodes = corpus.builder.nodes_
    shared = slice(len(nodes.documents), len(nodes))
    frozen = plan.new_frozen(
        shared.stop - shared.start, corpus.facts["num_features"], corpus.facts["num_classes"]
    )
    is_sampled = plan.chosen.batches.get("batch_size") is not None
    embeddings, scores = frozen.freeze(whole.network, corpus.data, shared, in_parts=is_sampled)
    scorer = FrozenScorer(
        name=plan.options.model,
        builder=corpus.builder,
        short=corpus.short,
        frozen=frozen,
        whole=whole,
    )
    outputs = Outputs(
        scores=scores[corpus.nodes].cpu().numpy(),
        embeddings=embeddings[corpus.nodes].cpu().numpy(),
        usable=usable,
    )
    return scorer, outputs


def _kept_epoch(plan: GraphPlan, history: History, validation_rows: int) -> int:
    """Return the number of epochs that gave the weights which the first pass kept."""
    if plan.chosen.schedule:
        return plan.chosen.schedule.kept_epoch(history)
    if validation_rows < FEW_ROWS:
        return history.epochs
    return 1 + int(np.argmin(history.val_loss))
