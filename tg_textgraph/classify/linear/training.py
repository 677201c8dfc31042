"""How the default model is trained: tuning, then all labelled rows, then unlabelled ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.history import History
from tg_textgraph.classify.learner import TrainingSet
from tg_textgraph.classify.linear import priors, pseudo_labels, tuning
from tg_textgraph.classify.linear.loss import hinge_loss, is_right
from tg_textgraph.classify.linear.solver import Problem
from tg_textgraph.classify.linear.tuning import Settings
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.size import STREAM
from tg_textgraph.nn import SkipGCN

_ROWS_TO_CALIBRATE = 100
_BYTES_PER_TOKEN = 150


class _Task(NamedTuple):
    """One fit. Each array has a row per document; ``rows`` places it in the training set."""

    problem: Problem
    rows: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    held_out: np.ndarray


class _Trial(NamedTuple):
    calibration: Calibration
    loss: float
    history: History


@dataclass
class LinearTraining:
    """One run. Call :meth:`build_graph`, :meth:`tune` and :meth:`finish` in turn."""

    graph: WordGraph
    documents: TrainingSet
    device: torch.device
    bar: tqdm

    def build_graph(self) -> None:
        self.tokens = self.graph.tokenize(self.documents.texts)
        check_memory(
            len(self.tokens.ids) * _BYTES_PER_TOKEN, "Training", f"Use fewer documents, {STREAM}."
        )
        sizes = self.graph.fit(self.tokens).sizes
        priors.check_tables(sizes, len(self.documents.targets.classes), len(self.tokens))
        self.blocks = self.graph.blocks(self.tokens).with_features(self.documents.vectors)
        self.members = self.documents.targets.members()
        self.labelled = self.documents.targets.splits != ""
        self.calibration = self.usual = priors.usual_calibration(self.documents.targets)
        used = {"encoder_variance": self.documents.vectors, "graph_variance": self.graph.vectors_}
        self.settings = {k: v for k, v in priors.START.items() if k not in used or used[k].size}
        self.history = History()
        self.folds: list[np.ndarray] = []

    def tune(self, val_size: float, fixed: Settings) -> None:
        """Choose the settings that are not ``fixed``, and the calibration."""
        if unused := [name for name in fixed if name not in self.settings]:
            raise InputError(f"This model has nothing for {unused[0]} to act on.")
        free = [name for name in self.settings if name not in fixed]
        self.settings |= fixed
        self.folds = tuning.draw_folds(self.documents.targets, val_size, self.graph.seed)
        if not self.folds:
            return
        rows, trials = np.flatnonzero(self.labelled), {}
        # Where labelled rows are few, one graph of the unlabelled ones serves every fold.
        shared = self._problem(rows, without=rows) if self.labelled.mean() < 0.2 else None
        tasks = [self._task(shared or self._problem(rows, fold), rows, fold) for fold in self.folds]

        def loss(settings: Settings) -> float:
            trials[str(settings)] = self._try(tasks, settings)
            return trials[str(settings)].loss

        self.settings = tuning.coordinate_search(self.settings, free, loss)
        self.calibration, _, self.history = trials[str(self.settings)]

    def finish(self, self_training: bool, transductive: bool) -> SkipGCN:
        """Train on every labelled row, and on confident pseudo-labels for the others.

        Pseudo-labels widen the margins, most of all their own rows'. So the model is calibrated
        again: for new documents or, if ``transductive``, for the pseudo-labelled ones.
        """
        rows = np.arange(len(self.members))
        classes, has_pool = self.members.shape[1], (self.blocks.usable & ~self.labelled).any()
        problem = Problem(self.blocks.to_data(), self.graph.sizes, classes, self.device)
        task = self._task(problem, rows, rows[:0])
        if self_training and has_pool and not self.calibration.multi_label:
            task = self._with_pseudo_labels(task, transductive)
            folds = tuning.enough_folds(self.folds, _ROWS_TO_CALIBRATE)
            tasks = [self._task(problem, rows, fold) for fold in folds]
            if tasks := [self._with_pseudo_labels(one, transductive) for one in tasks]:
                self.calibration = self._try(tasks, self.settings).calibration
        history = self._solve(task, self.settings)[1]
        self.history = self.history if self.folds else history
        return problem.whole_model()

    def _problem(self, rows: np.ndarray, without: np.ndarray) -> Problem:
        """Some rows, attached to a graph that was made without some."""
        graph = replace(self.graph, topics=len(self.graph.topic_model_ or ()))
        try:
            graph.fit(self.tokens.select(np.setdiff1d(np.arange(len(self.tokens)), without)))
        except NoWordsError:
            graph = self.graph
        blocks = graph.blocks(self.tokens.select(rows)).with_features(self.documents.vectors[rows])
        return Problem(blocks.to_data(), graph.sizes, self.members.shape[1], self.device)

    def _task(self, problem: Problem, rows: np.ndarray, fold: np.ndarray) -> _Task:
        held_out = np.isin(rows, fold)
        weights = self.documents.weights[rows] * ~held_out[:, None]
        return _Task(problem, rows, self.members[rows], weights, held_out)

    def _try(self, tasks: list[_Task], settings: Settings) -> _Trial:
        parts, histories = [], []
        for task in tasks:
            scores, history = self._solve(task, settings)
            rows = task.rows[task.held_out]
            parts.append([scores[task.held_out], self.members[rows], self.documents.weights[rows]])
            histories.append(history)
        held_out = list(map(np.concatenate, zip(*parts, strict=True)))
        calibration = self.usual.fit(*held_out)
        return _Trial(calibration, calibration.loss(*held_out), histories[0])

    def _solve(
        self, task: _Task, settings: Settings, rough: bool = False
    ) -> tuple[np.ndarray, History]:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=self.device)

        members, weights = tensor(task.members), tensor(task.weights)
        scales = task.problem.nb_scales(members * (weights > 0))
        encoded = self.documents.vectors.shape[1]
        widths = len(task.problem.model.weight) - encoded, encoded
        variances = priors.prior_variances(scales, settings, widths, self.device)

        curves = _Curves(members, weights, tensor(task.held_out), self.calibration.multi_label)
        costs = settings["cost"] * weights
        scores = task.problem.solve(2 * members - 1, costs, variances, curves.record, rough)
        self.bar.update()
        return scores.cpu().numpy(), curves.history()

    def _with_pseudo_labels(self, task: _Task, held_out_too: bool) -> _Task:
        """Label more of the unlabelled rows in each round.

        The classes keep their shares in a large pool of which the labelled rows look like a sample.
        """
        pool, x = self.blocks.usable & ~self.labelled, self.blocks.x
        large = pool.sum() >= pseudo_labels.POOL_PER_CLASS * self.members.shape[1]
        alike = (
            large
            and bool(x.size)
            and pseudo_labels.same_distribution(x[self.labelled], x[pool], self.graph.seed)
        )
        pool |= task.held_out & held_out_too
        counts = self.members.sum(axis=0)
        class_weights = (self.members * self.documents.weights).sum(axis=0) / np.maximum(counts, 1)
        task = task._replace(members=task.members.copy(), weights=task.weights.copy())
        for share in pseudo_labels.ROUNDS:
            logits = self.usual.slopes[1] * self._solve(task, self.settings, rough=True)[0][pool]
            chosen = pseudo_labels.confident(
                pseudo_labels.match_shares(logits, counts / counts.sum()) if alike else logits,
                share,
            )
            task.members[pool] = chosen[:, None] == np.arange(len(counts))
            task.weights[pool, 0] = task.members[pool] @ class_weights
        return task


class _Curves:
    """The squared hinge loss and the accuracy after each step, kept on the device till the end."""

    def __init__(self, members: Tensor, weights: Tensor, held_out: Tensor, multi_label: bool):
        self.signs, self.multi_label = 2 * members - 1, multi_label
        self.training, self.held_out = (weights.sum(1) > 0).float(), held_out
        self.steps: list[Tensor] = []

    def record(self, scores: Tensor) -> None:
        losses = hinge_loss(self.signs, scores).sum(1)
        right = is_right(self.signs, scores, self.multi_label)
        pairs = (losses, self.training), (losses, self.held_out), (right, self.held_out)
        self.steps.append(
            torch.stack([(values * rows).sum() / rows.sum() for values, rows in pairs])
        )

    def history(self) -> History:
        curves = torch.stack(self.steps).T.tolist()
        return History(*curves) if self.held_out.any() else History(curves[0])
