"""How the default model is trained: tuning, then all labelled rows, then unlabelled ones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph._memory import check_memory
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.history import History
from tg_textgraph.classify.learner import TrainingSet
from tg_textgraph.classify.linear import naive_bayes, priors, pseudo_labels, tuning
from tg_textgraph.classify.linear.loss import hinge_loss, is_right
from tg_textgraph.classify.linear.problem import Problem
from tg_textgraph.classify.linear.softmax import Head, fit_head
from tg_textgraph.classify.linear.tuning import Settings
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.size import STREAM

_ROWS_TO_CALIBRATE = 100
_BYTES_PER_TOKEN = 200
_GAP, _ROUGH_GAP = 0.02, 0.1


@dataclass
class _Task:
    """One fit. Each array has a row per document; ``rows`` places it in the training set."""

    problem: Problem
    rows: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    held_out: np.ndarray
    #: The latest solution's, from which the next one starts.
    coefficients: np.ndarray
    evidence: dict[str, np.ndarray] = field(default_factory=dict)
    head: Head | None = None


class _Pool(NamedTuple):
    """The unlabelled rows' class shares, if they can be told, and a pseudo-label's weight."""

    shares: np.ndarray | None
    weight: float


class _Trial(NamedTuple):
    calibration: Calibration
    loss: float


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
        encoded = bool(self.documents.vectors.size)
        used = {
            "softmax_weight": encoded and not self.documents.targets.multi_label,
            "encoder_variance": encoded,
            "graph_variance": bool(self.graph.vectors_.size),
        }
        self.settings = {name: v for name, v in priors.START.items() if used.get(name, True)}
        self.history, self.coefficients = History(), np.zeros(self.members.shape, np.float32)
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
        self.calibration = trials[str(self.settings)].calibration
        self.coefficients[rows] = tasks[0].coefficients

    def finish(self, self_training: bool, transductive: bool) -> dict[str, np.ndarray]:
        """Train on every labelled row, and on confident pseudo-labels for the others.

        Pseudo-labels widen the margins, most of all their own rows'. So the model is calibrated
        again: for new documents or, if ``transductive``, for the pseudo-labelled ones.
        """
        rows = np.arange(len(self.members))
        has_pool = (self.blocks.usable & ~self.labelled).any()
        problem = Problem(self.blocks, self.device)
        task = self._task(problem, rows, rows[:0])
        if self_training and has_pool and not self.calibration.multi_label:
            shares, _ = unlabelled = self._pool(task)
            task = self._with_pseudo_labels(task, unlabelled, transductive)
            folds = tuning.enough_folds(self.folds, _ROWS_TO_CALIBRATE)
            tasks = [self._task(problem, rows, fold) for fold in folds]
            if tasks := [self._with_pseudo_labels(one, unlabelled, transductive) for one in tasks]:
                scores, members, weights = self._held_out(tasks, self.settings)
                if shares is not None:  # New documents will be like the pool's.
                    ratios = members @ (shares / np.maximum(members.mean(axis=0), 1e-9))
                    weights = weights * ratios[:, None]
                self.calibration = self.usual.fit(scores, members, weights)
        self._solve(task, self.settings)
        variances = self._variances(task, self.settings)
        state = problem.weights(task.coefficients, variances, self.graph.sizes)
        if task.head:
            share = _softmax_share(self.settings)
            state = {name: (1 - share) * weight for name, weight in state.items()}
            state["weight"][-len(task.head.weight) :] += share * task.head.weight
            state["bias"] += share * task.head.bias
        return state

    def _problem(self, rows: np.ndarray, without: np.ndarray) -> Problem:
        """Some rows, attached to a graph that was made without some."""
        graph = replace(self.graph, topics=len(self.graph.topic_model_ or ()))
        try:
            graph.fit(self.tokens.select(np.setdiff1d(np.arange(len(self.tokens)), without)))
        except NoWordsError:
            graph = self.graph
        blocks = graph.blocks(self.tokens.select(rows)).with_features(self.documents.vectors[rows])
        return Problem(blocks, self.device)

    def _task(self, problem: Problem, rows: np.ndarray, fold: np.ndarray) -> _Task:
        held_out = np.isin(rows, fold)
        weights = self.documents.weights[rows] * ~held_out[:, None]
        return _Task(problem, rows, self.members[rows], weights, held_out, self.coefficients[rows])

    def _held_out(self, tasks: list[_Task], settings: Settings) -> tuple[np.ndarray, ...]:
        """Those rows' scores, classes and weights."""
        # The first fit of all writes the history, and a GPU takes one fit at a time.
        side_by_side = self.history.epochs and self.device.type == "cpu"
        with ThreadPoolExecutor(torch.get_num_threads() if side_by_side else 1) as pool:
            found = pool.map(lambda task: self._solve(task, settings)[task.held_out], tasks)
            scores = np.concatenate(list(found))
        rows = np.concatenate([task.rows[task.held_out] for task in tasks])
        return scores, self.members[rows], self.documents.weights[rows]

    def _try(self, tasks: list[_Task], settings: Settings) -> _Trial:
        calibration = self.usual.fit(*(held_out := self._held_out(tasks, settings)))
        return _Trial(calibration, calibration.brier(*held_out))

    def _solve(self, task: _Task, settings: Settings, gap: float = _GAP) -> np.ndarray:
        """The scores. The run's first fit, which starts from nothing, gives the history."""
        signs = np.where(task.members, priors.member_costs(task.members, task.weights), -1)
        costs, variances = settings["cost"] * task.weights * signs, self._variances(task, settings)
        watch = None if self.history.epochs else partial(self._record, task)
        task.coefficients, scores = task.problem.solve(
            costs, variances, task.coefficients, gap, watch
        )
        self.bar.update()
        if share := _softmax_share(settings):
            x = self.documents.vectors[task.rows]
            task.head = task.head or fit_head(x, task.members, task.weights)
            scores = (1 - share) * scores + share * task.head.scores(x)
        return scores

    def _variances(self, task: _Task, settings: Settings) -> dict[str, np.ndarray]:
        if not task.evidence:
            counts = naive_bayes.class_counts(
                task.problem.blocks, task.members & (task.weights > 0)
            )
            task.evidence = {kind: naive_bayes.evidence(found) for kind, found in counts.items()}
        encoded = self.documents.vectors.shape[1]
        widths = task.problem.blocks.x.shape[1] - encoded, encoded
        return priors.prior_variances(task.evidence, settings, widths)

    def _record(self, task: _Task, found: np.ndarray) -> None:
        signs, scores = (
            torch.from_numpy(np.where(task.members, 1, -1).astype(np.int8)),
            torch.from_numpy(found),
        )
        losses = hinge_loss(signs, scores).sum(1).numpy()
        self.history.train_loss.append(float(losses[task.weights.any(axis=1)].mean()))
        if (held := task.held_out).any():
            right = is_right(signs[held], scores[held], self.calibration.multi_label)
            self.history.val_loss.append(float(losses[held].mean()))
            self.history.val_accuracy.append(float(right.double().mean()))

    def _pool(self, task: _Task) -> _Pool:
        pool, x = self.blocks.usable & ~self.labelled, self.blocks.x
        shares = self.members.sum(axis=0) / self.members.sum()
        alike = x.size and pseudo_labels.same_distribution(
            x[self.labelled], x[pool], self.graph.seed
        )
        weight = 1.0 if alike else pseudo_labels.UNSURE_WEIGHT
        if pool.sum() < pseudo_labels.POOL_PER_CLASS * len(shares):
            return _Pool(None, weight)
        if not alike:
            scores = self._solve(task, self.settings)[pool]
            shares = pseudo_labels.estimate_shares(self.calibration.probabilities(scores), shares)
        return _Pool(shares, weight)

    def _with_pseudo_labels(self, task: _Task, unlabelled: _Pool, held_out_too: bool) -> _Task:
        """Label more of the unlabelled rows in each round."""
        shares, weight = unlabelled
        pool = self.blocks.usable & ~self.labelled | task.held_out & held_out_too
        counts = self.members.sum(axis=0)
        class_weights = (self.members * self.documents.weights).sum(axis=0) / np.maximum(counts, 1)
        task = replace(task, members=task.members.copy(), weights=task.weights.copy())
        for share in pseudo_labels.ROUNDS:
            logits = self.usual.slopes[1] * self._solve(task, self.settings, _ROUGH_GAP)[pool]
            chosen = pseudo_labels.confident(
                logits if shares is None else pseudo_labels.match_shares(logits, shares),
                share,
            )
            task.members[pool] = chosen[:, None] == np.arange(len(counts))
            task.weights[pool, 0] = weight * task.members[pool] @ class_weights
            task.evidence, task.head = {}, None
        return task


def _softmax_share(settings: Settings) -> float:
    return 1 - 1 / (1 + settings.get("softmax_weight", 0))
