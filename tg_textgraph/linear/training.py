"""Training the default model in memory.

Held-out rows first choose the settings and the calibration. The model is then fitted to all
labelled rows, and to its own confident labels for the unlabelled ones.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph._history import History
from tg_textgraph._memory import check_memory
from tg_textgraph._progress import progress_bar
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.size import STREAM
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear import naive_bayes, priors, pseudo_labels, tuning
from tg_textgraph.linear.calibration import Calibration, HeldOut
from tg_textgraph.linear.loss import accuracy, mean_loss
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix, Weights
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.problem import Problem
from tg_textgraph.linear.softmax import softmax_regression
from tg_textgraph.linear.tuning import Settings
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.vocabulary import Tokens

_ROWS_TO_CALIBRATE = 100
_BYTES_PER_TOKEN = 200
# How close to its minimum a fit comes, and a fit that only chooses pseudo-labels.
_GAP = 0.02
_ROUGH_GAP = 0.1
# These bring the softmax regression's logits to about the range of the hinge model's scores.
_HEAD_TEMPERATURE = 6.0
_HEAD_OFFSET = -1.0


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
    vectors: np.ndarray,
    targets: Targets,
    weights: np.ndarray,
    fixed: Settings,
    val_size: float,
    self_training: bool,
    transductive: bool,
    device: torch.device,
) -> LinearFit:
    """Fit a copy of ``graph`` to the texts, and return a model that is trained on it.

    Args:
        vectors: The encoder's vector of each text. Without an encoder, it has no columns.
        weights: The weight of each row, in one column, or in one for each of several labels.
        fixed: The settings that are not to be tuned.
        val_size: The share of the labelled rows that is held out at a time.
        self_training: Whether to learn from the unlabelled rows too.
        transductive: Whether the calibration is for the unlabelled rows, and not for new ones.
    """
    started = time.perf_counter()
    with progress_bar("Training", " fits") as bar:
        tokens = graph.tokenize(texts)
        remedy = f"Use fewer documents, {STREAM}."
        check_memory(len(tokens.ids) * _BYTES_PER_TOKEN, "Training", remedy)
        graph = replace(graph).fit(tokens)
        priors.check_tables(graph.sizes, len(targets.classes), len(tokens))
        trainer = _Trainer(graph, tokens, vectors, targets, weights, device, bar)
        build_seconds = time.perf_counter() - started

        folds = tuning.draw_folds(targets, val_size, graph.seed)
        tuned = trainer.tune(folds, fixed)
        task = trainer.final_task()
        if self_training and trainer.pool.any() and not targets.multi_label:
            task, tuned = trainer.self_train(task, tuned, folds, transductive)
        model = LinearModel.of(graph, trainer.fit_weights(task, tuned.settings))
    return LinearFit(
        model=model,
        matrix=trainer.matrix,
        calibration=tuned.calibration,
        held_out=tuned.held_out,
        history=trainer.history,
        settings=tuned.settings,
        validated=sum(map(len, folds)),
        build_seconds=build_seconds,
    )


@dataclass(kw_only=True)
class _Task:
    """One fit and its latest solution. Each array has a row for each of the problem's documents."""

    problem: Problem
    #: The position of each document in the training set.
    rows: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    is_held_out: np.ndarray
    #: Those of the latest solution, from which the next one starts.
    coefficients: np.ndarray
    #: The naive Bayes evidence and the softmax head, which are kept until the labels change.
    evidence: dict[str, np.ndarray] = field(default_factory=dict)
    head: np.ndarray | None = None


class _Tuned(NamedTuple):
    """Settings, and the calibration of the scores that they gave the held-out rows."""

    settings: Settings
    calibration: Calibration
    held_out: HeldOut | None


class _Pool(NamedTuple):
    """The unlabelled rows' class shares, if they can be told, and the weight of a pseudo-label."""

    shares: np.ndarray | None
    weight: float


class _Trainer:
    """The documents of one training run, and the steps that fit models to them."""

    def __init__(
        self,
        graph: WordGraph,
        tokens: Tokens,
        vectors: np.ndarray,
        targets: Targets,
        weights: np.ndarray,
        device: torch.device,
        bar: tqdm,
    ) -> None:
        self.graph = graph
        self.tokens = tokens
        self.vectors = vectors
        self.weights = weights
        self.device = device
        self.bar = bar
        self.matrix = FeatureMatrix.of(graph, tokens, vectors)
        self.members = targets.members()
        self.multi_label = targets.multi_label
        self.labelled = targets.splits != ""
        #: The unlabelled rows that may get a pseudo-label.
        self.pool = self.matrix.usable & ~self.labelled
        self.usual_calibration = priors.usual_calibration(targets)
        #: The first fit, which starts from nothing, writes the history.
        self.history = History()
        #: Tuning leaves its solution here, for the later fits to start from.
        self.coefficients = np.zeros(self.members.shape, np.float32)

    def tune(self, folds: list[np.ndarray], fixed: Settings) -> _Tuned:
        """Choose the settings that are not ``fixed``, and the calibration, on the folds."""
        start = self._starting_settings(fixed)
        if not folds:
            return _Tuned(start, self.usual_calibration, None)
        rows = np.flatnonzero(self.labelled)
        # Where labelled rows are few, one graph of the unlabelled ones serves every fold.
        shared = self._problem(rows, without=rows) if self.labelled.mean() < 0.2 else None
        tasks = [self._task(shared or self._problem(rows, fold), rows, fold) for fold in folds]
        trials = {}

        def loss(settings: Settings) -> float:
            held_out = self._score_held_out(tasks, settings)
            calibration = self.usual_calibration.fit(held_out)
            trials[str(settings)] = _Tuned(settings, calibration, held_out)
            return calibration.brier(held_out)

        free = [name for name in start if name not in fixed]
        best = tuning.coordinate_search(start, free, loss)
        self.coefficients[rows] = tasks[0].coefficients
        return trials[str(best)]

    def final_task(self) -> _Task:
        """Return the task of fitting all documents, with none held out."""
        rows = np.arange(len(self.members))
        return self._task(Problem(self.matrix, self.device), rows, fold=rows[:0])

    def self_train(
        self, task: _Task, tuned: _Tuned, folds: list[np.ndarray], transductive: bool
    ) -> tuple[_Task, _Tuned]:
        """Return the task with pseudo-labels for the pool, and a calibration that suits it.

        Pseudo-labels widen the margins, most of all those of their own rows. So the model is
        calibrated again, for new documents or, if ``transductive``, for the pseudo-labelled ones.
        """
        pool = self._describe_pool(task, tuned)
        task = self._with_pseudo_labels(task, tuned.settings, pool, transductive)
        fold_tasks = []
        for fold in tuning.enough_folds(folds, _ROWS_TO_CALIBRATE):
            fold_task = self._task(task.problem, task.rows, fold)
            fold_tasks.append(
                self._with_pseudo_labels(fold_task, tuned.settings, pool, transductive)
            )
        if not fold_tasks:
            return task, tuned
        held_out = self._score_held_out(fold_tasks, tuned.settings)
        if pool.shares is not None:  # New documents will have the pool's class shares.
            own_shares = np.maximum(held_out.members.mean(axis=0), 1e-9)
            ratios = held_out.members @ (pool.shares / own_shares)
            held_out = held_out._replace(weights=held_out.weights * ratios[:, None])
        return task, _Tuned(tuned.settings, self.usual_calibration.fit(held_out), held_out)

    def fit_weights(self, task: _Task, settings: Settings) -> Weights:
        """Solve the task, and return its weights mixed with those of the softmax head."""
        self._solve(task, settings)
        variances = self._variances(task, settings)
        weights = task.problem.weights(task.coefficients, variances, self.graph.sizes)
        if task.head is not None:
            share = _softmax_share(settings)
            weights = {name: (1 - share) * block for name, block in weights.items()}
            weights[DENSE][-self.vectors.shape[1] :] += share * task.head[:-1]
            weights[BIAS] += share * task.head[-1]
        return weights

    def _starting_settings(self, fixed: Settings) -> Settings:
        """Return the settings that act on this model, and refuse a fixed one that would not."""
        has_encoder = bool(self.vectors.size)
        has_effect = {
            "softmax_weight": has_encoder and not self.multi_label,
            "encoder_variance": has_encoder,
            "graph_variance": bool(self.graph.vectors_.size),
        }
        start = {name: value for name, value in priors.START.items() if has_effect.get(name, True)}
        if unused := [name for name in fixed if name not in start]:
            raise InputError(f"This model has nothing for {unused[0]} to act on.")
        return start | fixed

    def _problem(self, rows: np.ndarray, without: np.ndarray) -> Problem:
        """Return the problem of ``rows`` on a graph that is fitted without the rows ``without``."""
        graph = replace(self.graph, topics=len(self.graph.topic_model_ or ()))
        try:
            graph.fit(self.tokens.select(np.setdiff1d(np.arange(len(self.tokens)), without)))
        except NoWordsError:
            graph = self.graph
        matrix = FeatureMatrix.of(graph, self.tokens.select(rows), self.vectors[rows])
        return Problem(matrix, self.device)

    def _task(self, problem: Problem, rows: np.ndarray, fold: np.ndarray) -> _Task:
        is_held_out = np.isin(rows, fold)
        return _Task(
            problem=problem,
            rows=rows,
            members=self.members[rows],
            weights=np.where(is_held_out[:, None], 0, self.weights[rows]),
            is_held_out=is_held_out,
            coefficients=self.coefficients[rows],
        )

    def _score_held_out(self, tasks: list[_Task], settings: Settings) -> HeldOut:
        """Solve each task, and return the rows that it held out, with their scores."""
        # The first fit of all writes the history, and a GPU takes one fit at a time.
        side_by_side = self.history.epochs and self.device.type == "cpu"
        with ThreadPoolExecutor(torch.get_num_threads() if side_by_side else 1) as threads:
            found = threads.map(lambda task: self._solve(task, settings)[task.is_held_out], tasks)
            scores = np.concatenate(list(found))
        rows = np.concatenate([task.rows[task.is_held_out] for task in tasks])
        return HeldOut(scores, self.members[rows], self.weights[rows])

    def _solve(self, task: _Task, settings: Settings, gap: float = _GAP) -> np.ndarray:
        """Update the task's solution for these settings, and return its documents' scores."""
        signs = np.where(task.members, priors.member_costs(task.members, task.weights), -1)
        task.coefficients, scores = task.problem.solve(
            costs=settings["cost"] * task.weights * signs,
            variances=self._variances(task, settings),
            start=task.coefficients,
            gap=gap,
            watch=None if self.history.epochs else partial(self._record, task),
        )
        self.bar.update()
        share = _softmax_share(settings)
        if not share:
            return scores
        x = self.vectors[task.rows]
        if task.head is None:
            task.head = softmax_regression(x, task.members, task.weights[:, 0]) / _HEAD_TEMPERATURE
            task.head[-1] += _HEAD_OFFSET
        return (1 - share) * scores + share * (x @ task.head[:-1] + task.head[-1])

    def _variances(self, task: _Task, settings: Settings) -> Weights:
        matrix = task.problem.matrix
        if not task.evidence:
            counts = naive_bayes.class_counts(matrix, task.members & (task.weights > 0))
            task.evidence = {kind: naive_bayes.evidence(found) for kind, found in counts.items()}
        encoder_width = self.vectors.shape[1]
        rank = matrix.dense.shape[1] - encoder_width
        return priors.prior_variances(task.evidence, settings, rank, encoder_width)

    def _record(self, task: _Task, scores: np.ndarray) -> None:
        """Add one step of the solver to the history."""
        trained = task.weights.any(axis=1)
        self.history.train_loss.append(mean_loss(task.members[trained], scores[trained]))
        if task.is_held_out.any():
            members = task.members[task.is_held_out]
            scores = scores[task.is_held_out]
            self.history.val_loss.append(mean_loss(members, scores))
            self.history.val_accuracy.append(accuracy(members, scores, self.multi_label))

    def _describe_pool(self, task: _Task, tuned: _Tuned) -> _Pool:
        x = self.matrix.dense
        shares = self.members.sum(axis=0) / self.members.sum()
        is_alike = x.size and pseudo_labels.same_distribution(
            x[self.labelled], x[self.pool], self.graph.seed
        )
        weight = 1.0 if is_alike else pseudo_labels.UNSURE_WEIGHT
        if self.pool.sum() < pseudo_labels.POOL_PER_CLASS * len(shares):
            return _Pool(None, weight)
        if not is_alike:
            scores = self._solve(task, tuned.settings)[self.pool]
            shares = pseudo_labels.estimate_shares(tuned.calibration.probabilities(scores), shares)
        return _Pool(shares, weight)

    def _with_pseudo_labels(
        self, task: _Task, settings: Settings, pool: _Pool, held_out_too: bool
    ) -> _Task:
        """Return a copy of the task in which each round has labelled more of the pool."""
        rows = self.pool | task.is_held_out if held_out_too else self.pool
        counts = self.members.sum(axis=0)
        class_weights = (self.members * self.weights).sum(axis=0) / np.maximum(counts, 1)
        task = replace(task, members=task.members.copy(), weights=task.weights.copy())
        slope = self.usual_calibration.slopes[1]
        for share in pseudo_labels.ROUNDS:
            logits = slope * self._solve(task, settings, _ROUGH_GAP)[rows]
            if pool.shares is not None:
                logits = pseudo_labels.match_shares(logits, pool.shares)
            chosen = pseudo_labels.confident(logits, share)
            task.members[rows] = chosen[:, None] == np.arange(len(counts))
            task.weights[rows, 0] = pool.weight * task.members[rows] @ class_weights
            task.evidence = {}
            task.head = None
        return task


def _softmax_share(settings: Settings) -> float:
    """Return the share of the scores that comes from the softmax head."""
    return 1 - 1 / (1 + settings.get("softmax_weight", 0))
