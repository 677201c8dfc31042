"""The steps that fit the default model's direct path, from words to classes, to labelled rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph._history import History
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear import naive_bayes, priors, tuning
from tg_textgraph.linear.calibration import Calibration, HeldOut
from tg_textgraph.linear.loss import accuracy, mean_loss
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix, Weights
from tg_textgraph.linear.problem import Problem
from tg_textgraph.linear.softmax import softmax_regression
from tg_textgraph.linear.tuning import Settings
from tg_textgraph.text.vocabulary import Tokens

# How close to its minimum a fit comes.
_GAP = 0.02
# These bring the softmax regression's logits to about the range of the hinge model's scores.
_HEAD_TEMPERATURE = 6.0
_HEAD_OFFSET = -1.0


@dataclass(kw_only=True)
class Task:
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


class Tuned(NamedTuple):
    """Settings, and the calibration of the scores that they gave the held-out rows."""

    settings: Settings
    calibration: Calibration
    held_out: HeldOut | None


class Trainer:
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

    def tune(self, folds: list[np.ndarray], fixed: Settings) -> Tuned:
        """Choose the settings that are not ``fixed``, and the calibration, on the folds."""
        start = self._starting_settings(fixed)
        if not folds:
            return Tuned(start, self.usual_calibration, None)
        rows = np.flatnonzero(self.labelled)
        # Where labelled rows are few, one graph of the unlabelled ones serves every fold.
        shared = self._problem(rows, without=rows) if self.labelled.mean() < 0.2 else None
        tasks = [self.task(shared or self._problem(rows, fold), rows, fold) for fold in folds]
        trials = {}

        def loss(settings: Settings) -> float:
            held_out = self._score_held_out(tasks, settings)
            calibration = self.usual_calibration.fit(held_out)
            trials[str(settings)] = Tuned(settings, calibration, held_out)
            return calibration.brier(held_out)

        free = [name for name in start if name not in fixed]
        best = tuning.coordinate_search(start, free, loss)
        self.coefficients[rows] = tasks[0].coefficients
        return trials[str(best)]

    def final_task(self) -> Task:
        """Return the task of fitting all documents, with none held out."""
        rows = np.arange(len(self.members))
        return self.task(Problem(self.matrix, self.device), rows, fold=rows[:0])

    def weights_of(self, task: Task, settings: Settings) -> Weights:
        """Return the weights of a solved task, mixed with those of the softmax head."""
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

    def task(self, problem: Problem, rows: np.ndarray, fold: np.ndarray) -> Task:
        """Return the task of fitting the problem of ``rows`` without the labels of ``fold``."""
        is_held_out = np.isin(rows, fold)
        return Task(
            problem=problem,
            rows=rows,
            members=self.members[rows],
            weights=np.where(is_held_out[:, None], 0, self.weights[rows]),
            is_held_out=is_held_out,
            coefficients=self.coefficients[rows],
        )

    def _score_held_out(self, tasks: list[Task], settings: Settings) -> HeldOut:
        """Solve each task, and return the rows that it held out, with their scores."""
        # The first fit of all writes the history, and a GPU takes one fit at a time.
        side_by_side = self.history.epochs and self.device.type == "cpu"
        with ThreadPoolExecutor(torch.get_num_threads() if side_by_side else 1) as threads:
            found = threads.map(lambda task: self.solve(task, settings)[task.is_held_out], tasks)
            scores = np.concatenate(list(found))
        rows = np.concatenate([task.rows[task.is_held_out] for task in tasks])
        return HeldOut(scores, self.members[rows], self.weights[rows])

    def solve(self, task: Task, settings: Settings, gap: float = _GAP) -> np.ndarray:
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

    def _variances(self, task: Task, settings: Settings) -> Weights:
        matrix = task.problem.matrix
        if not task.evidence:
            counts = naive_bayes.class_counts(matrix, task.members & (task.weights > 0))
            task.evidence = {kind: naive_bayes.evidence(found) for kind, found in counts.items()}
        encoder_width = self.vectors.shape[1]
        rank = matrix.dense.shape[1] - encoder_width
        return priors.prior_variances(task.evidence, settings, rank, encoder_width)

    def _record(self, task: Task, scores: np.ndarray) -> None:
        """Add one step of the solver to the history."""
        trained = task.weights.any(axis=1)
        self.history.train_loss.append(mean_loss(task.members[trained], scores[trained]))
        if task.is_held_out.any():
            members = task.members[task.is_held_out]
            scores = scores[task.is_held_out]
            self.history.val_loss.append(mean_loss(members, scores))
            self.history.val_accuracy.append(accuracy(members, scores, self.multi_label))


def _softmax_share(settings: Settings) -> float:
    """Return the share of the scores that comes from the softmax head."""
    return 1 - 1 / (1 + settings.get("softmax_weight", 0))
