"""How the default model is trained: tuning, then all labelled rows, then unlabelled ones."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.learner import Lesson
from tg_textgraph.classify.pseudo_labels import (
    POOL_PER_CLASS,
    ROUNDS,
    confident,
    look_alike,
    match_shares,
)
from tg_textgraph.classify.solver import Problem
from tg_textgraph.classify.training import History
from tg_textgraph.classify.tuning import Settings, climb, draw_folds, enough_folds
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.size import STREAM
from tg_textgraph.graph.targets import Targets
from tg_textgraph.nn import SkipGCN

# Prior variances of the weights, chosen by cross-validation on the benchmarks' training rows.
_VARIANCES = {"word": 0.5, "piece": 0.5, "phrase": 0.3, "topic": 0.05}
_BIAS_VARIANCE = 0.25
START = {"encoder_variance": 0.5, "graph_variance": 0.15, "cost": 1.0}
_KNOTS = (-0.7, 0.0)
# What calibration starts from: for one of several classes, and for a yes or a no.
_SLOPES, _EVEN_SLOPES = (8.0, 4.0, 1.2), (2.0, 2.0, 2.0)
_ROWS_TO_CALIBRATE = 100
_BYTES_PER_TOKEN, _BYTES_PER_WEIGHT = 150, 32


def usual_calibration(targets: Targets) -> Calibration:
    yes_or_no = targets.multi_label or len(targets.classes) == 2
    return Calibration(_KNOTS, _EVEN_SLOPES if yes_or_no else _SLOPES, targets.multi_label)


def prior_variances(
    gates: dict[str, Tensor], settings: Settings, widths: tuple[int, int], device: torch.device
) -> dict[str, Tensor]:
    """By parameter. ``widths`` are those of the neighbours' and the encoder's features."""
    features = np.repeat(
        [settings.get(name, 0) for name in ("graph_variance", "encoder_variance")], widths
    )
    variances = {f"convs.{kind}.weight": v * gates.get(kind, 1) for kind, v in _VARIANCES.items()}
    variances |= {"weight": features[:, None], "bias": _BIAS_VARIANCE}  # type: ignore[dict-item]
    return {k: torch.as_tensor(v, dtype=torch.float32, device=device) for k, v in variances.items()}


def check_tables(sizes: dict[str, int], classes: int, rows: int) -> None:
    check_memory(
        (sum(sizes.values()) + 2 * rows) * classes * _BYTES_PER_WEIGHT,
        f"Training {classes:,} classes on {sum(sizes.values()):,} nodes",
        "Check the label column, raise --min-count, lower --max-words, or add --no-phrases.",
    )


class _Task(NamedTuple):
    """One fit. Each array has a row per document, and ``rows`` gives its place in the lesson."""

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
class SkipTraining:
    """One run. ``graph`` ends up fitted to all of the lesson's texts."""

    graph: WordGraph
    lesson: Lesson
    device: torch.device
    progress: tqdm

    def __post_init__(self) -> None:
        started = time.perf_counter()
        self.tokens = self.graph.tokenize(self.lesson.texts)
        check_memory(
            len(self.tokens.ids) * _BYTES_PER_TOKEN, "Training", f"Use fewer documents, {STREAM}."
        )
        check_tables(
            self.graph.fit(self.tokens).sizes, len(self.lesson.targets.classes), len(self.tokens)
        )
        self.blocks = self.graph.blocks(self.tokens).with_features(self.lesson.vectors)
        self.build_seconds = time.perf_counter() - started
        self.members = self.lesson.targets.members()
        self.labelled = self.lesson.targets.splits != ""
        self.calibration = self.usual = usual_calibration(self.lesson.targets)
        used = {
            "encoder_variance": self.lesson.vectors.size,
            "graph_variance": self.graph.vectors_.size,
        }
        self.settings = {name: value for name, value in START.items() if used.get(name, True)}
        self.history = History()
        self.folds: list[np.ndarray] = []

    def tune(self, val_size: float, fixed: Settings) -> None:
        """Choose the settings that are not ``fixed``, and the calibration."""
        if unused := [name for name in fixed if name not in self.settings]:
            raise InputError(f"This model has nothing for {unused[0]} to act on.")
        free = [name for name in self.settings if name not in fixed]
        self.settings |= fixed
        self.folds = draw_folds(self.lesson.targets, val_size, self.graph.seed)
        if not self.folds:
            return
        rows, trials = np.flatnonzero(self.labelled), {}
        # Where labelled rows are few, one graph of the unlabelled ones serves every fold.
        shared = self._problem(rows, without=rows) if self.labelled.mean() < 0.2 else None
        tasks = [
            self._task(shared or self._problem(rows, without=fold), rows, fold)
            for fold in self.folds
        ]

        def loss(settings: Settings) -> float:
            trials[str(settings)] = self._try(tasks, settings)
            return trials[str(settings)].loss

        self.settings = climb(self.settings, free, loss)
        self.calibration, _, self.history = trials[str(self.settings)]

    def finish(self, self_training: bool, transductive: bool) -> SkipGCN:
        """Train on every labelled row, and on confident guesses for the others.

        Guesses widen the margins, most of all their own. So they call for a new calibration: for
        new documents or, if ``transductive``, for those that were guessed at.
        """
        rows = np.arange(len(self.members))
        problem = Problem(
            self.blocks.to_data(), self.graph.sizes, self.members.shape[1], self.device
        )
        task = self._task(problem, rows, rows[:0])
        if (
            self_training
            and (self.blocks.usable & ~self.labelled).any()
            and not self.calibration.multi_label
        ):
            task = self._with_guesses(task, transductive)
            folds = enough_folds(self.folds, _ROWS_TO_CALIBRATE)
            if tasks := [
                self._with_guesses(self._task(problem, rows, fold), transductive) for fold in folds
            ]:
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
        data = (
            graph.blocks(self.tokens.select(rows))
            .with_features(self.lesson.vectors[rows])
            .to_data()
        )
        return Problem(data, graph.sizes, self.members.shape[1], self.device)

    def _task(self, problem: Problem, rows: np.ndarray, fold: np.ndarray) -> _Task:
        held_out = np.isin(rows, fold)
        weights = self.lesson.weights[rows] * ~held_out[:, None]
        return _Task(problem, rows, self.members[rows], weights, held_out)

    def _try(self, tasks: list[_Task], settings: Settings) -> _Trial:
        parts, histories = [], []
        for task in tasks:
            scores, history = self._solve(task, settings)
            rows = task.rows[task.held_out]
            parts.append([scores[task.held_out], self.members[rows], self.lesson.weights[rows]])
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
        gates = task.problem.gates(members * (weights > 0))
        encoded = self.lesson.vectors.shape[1]
        widths = len(task.problem.model.weight) - encoded, encoded
        variances = prior_variances(gates, settings, widths, self.device)

        curves = _Curves(members, weights, tensor(task.held_out), self.calibration.multi_label)
        costs = settings["cost"] * weights
        scores = task.problem.solve(2 * members - 1, costs, variances, curves.record, rough)
        self.progress.update()
        return scores.cpu().numpy(), curves.history()

    def _with_guesses(self, task: _Task, held_out_too: bool) -> _Task:
        """Label more of the unlabelled rows in each round.

        The classes keep their shares in a large pool of which the labelled rows look like a sample.
        """
        pool, x = self.blocks.usable & ~self.labelled, self.blocks.x
        large = pool.sum() >= POOL_PER_CLASS * self.members.shape[1]
        alike = large and bool(x.size) and look_alike(x[self.labelled], x[pool], self.graph.seed)
        pool |= task.held_out & held_out_too
        counts = self.members.sum(axis=0)
        class_weights = (self.members * self.lesson.weights).sum(axis=0) / np.maximum(counts, 1)
        task = task._replace(members=task.members.copy(), weights=task.weights.copy())
        for share in ROUNDS:
            logits = self.usual.slopes[1] * self._solve(task, self.settings, rough=True)[0][pool]
            guesses = confident(
                match_shares(logits, counts / counts.sum()) if alike else logits, share
            )
            task.members[pool] = guesses[:, None] == np.arange(len(counts))
            task.weights[pool, 0] = task.members[pool] @ class_weights
        return task


class _Curves:
    """The squared hinge loss and the accuracy after each step, kept on the device till the end."""

    def __init__(self, members: Tensor, weights: Tensor, held_out: Tensor, multi_label: bool):
        self.signs, self.multi_label = 2 * members - 1, multi_label
        self.training, self.held_out = (weights.sum(1) > 0).float(), held_out
        self.steps: list[Tensor] = []

    def record(self, scores: Tensor) -> None:
        margins = self.signs * scores
        losses = (1 - margins).relu().square().sum(1)
        if self.multi_label:
            right = (margins > 0).all(1)
        else:
            right = self.signs.gather(1, scores.argmax(1, keepdim=True))[:, 0] > 0
        pairs = (losses, self.training), (losses, self.held_out), (right, self.held_out)
        self.steps.append(
            torch.stack([(values * rows).sum() / rows.sum() for values, rows in pairs])
        )

    def history(self) -> History:
        curves = torch.stack(self.steps).T.tolist()
        return History(*curves) if self.held_out.any() else History(curves[0])
