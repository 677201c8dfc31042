"""Training the default model in memory.

Held-out rows first choose the settings and the calibration. The model is then fitted to all
labelled rows. If there are unlabelled rows or links, it learns from those too.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from tg_textgraph._history import History
from tg_textgraph._memory import check_memory
from tg_textgraph._progress import progress_bar
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.size import STREAM
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear import priors, tuning
from tg_textgraph.linear.calibration import Calibration, HeldOut
from tg_textgraph.linear.matrix import FeatureMatrix
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.semi_supervised import SemiSupervised, Uses
from tg_textgraph.linear.trainer import Trainer
from tg_textgraph.linear.tuning import Settings
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.links import Links

_BYTES_PER_TOKEN = 200


@dataclass(frozen=True, kw_only=True)
class LinearFit:
    """A trained model, with what its training found.

    Attributes:
        matrix: The features of the training documents. A stream keeps only its first few.
        held_out: The rows that the calibration was fitted to, if there were any.
        validated: The number of rows that were held out to choose settings or to calibrate.
        build_seconds: The time that was spent on the graph.
    """

    model: LinearModel
    matrix: FeatureMatrix
    calibration: Calibration
    held_out: HeldOut | None
    history: History
    settings: Settings
    validated: int
    build_seconds: float


def fit_linear(
    graph: WordGraph,
    *,
    texts: list[Document],
    ids: list[str],
    links: Links,
    vectors: np.ndarray,
    targets: Targets,
    weights: np.ndarray,
    fixed: Settings,
    val_size: float,
    uses: Uses,
    device: torch.device,
) -> LinearFit:
    """Fit a copy of ``graph`` to the texts, and return a model that is trained on it.

    Args:
        vectors: The encoder's vector of each text. Without an encoder, it has no columns.
        weights: The weight of each row, in one column, or in one for each of several labels.
        fixed: The settings that are not to be tuned.
        val_size: The share of the labelled rows that is held out at a time.
        uses: The ways in which unlabelled rows and links may be used.
    """
    started = time.perf_counter()
    with progress_bar("Training", " fits") as bar:
        tokens = graph.tokenize(texts)
        remedy = f"Use fewer documents, {STREAM}."
        check_memory(len(tokens.ids) * _BYTES_PER_TOKEN, "Training", remedy)
        graph = replace(graph).fit(tokens)
        priors.check_tables(graph.sizes, len(targets.classes), len(tokens))
        trainer = Trainer(graph, tokens, vectors, targets, weights, device, bar)
        build_seconds = time.perf_counter() - started

        folds = tuning.draw_folds(targets, val_size, graph.seed)
        tuned = trainer.tune(folds, fixed)
        task = trainer.final_task()
        scores = trainer.solve(task, tuned.settings)
        model = LinearModel.of(graph, trainer.weights_of(task, tuned.settings))
        matrix = trainer.matrix
        if uses := uses.possible(trainer, links):
            learner = SemiSupervised(trainer, tuned, uses, task, scores, ids, links)
            model, matrix, tuned = learner.improve(model, folds)
    return LinearFit(
        model=model,
        matrix=matrix,
        calibration=tuned.calibration,
        held_out=tuned.held_out,
        history=trainer.history,
        settings=tuned.settings,
        validated=sum(map(len, folds)),
        build_seconds=build_seconds,
    )
