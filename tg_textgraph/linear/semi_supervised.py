"""Learning from unlabelled documents and from links.

Three models score a document: the direct path as the labels trained it, the direct path after
self-training, and the convolution over documents. The last two teach each other. All three are
linear, so any mixture of them is one model of the same form.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tg_textgraph.linear import mixture, pseudo_labels, tuning
from tg_textgraph.linear.calibration import HeldOut
from tg_textgraph.linear.convolution import Convolution
from tg_textgraph.linear.documents import with_neighbours
from tg_textgraph.linear.matrix import BIAS, NEIGHBOUR, FeatureMatrix
from tg_textgraph.linear.mixture import Evidence, Mixture
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.trainer import Task, Trainer, Tuned
from tg_textgraph.text.links import Links

_ROWS_TO_VALIDATE = 300
# How close to its minimum a fit comes that only chooses pseudo-labels or shares.
_ROUGH_GAP = 0.1
# The weight of a pseudo-label in the direct path and in the convolution. That of a label is 1.
_DIRECT_WEIGHT = 0.3
_CONVOLUTION_WEIGHT = 0.1


@dataclass(frozen=True)
class Uses:
    """The ways of learning from more than the labelled texts. It is false if there is none."""

    self_training: bool
    propagation: bool
    #: Whether the calibration is for the unlabelled rows, and not for new ones.
    transductive: bool

    def __bool__(self) -> bool:
        return self.self_training or self.propagation

    def possible(self, trainer: Trainer, links: Links) -> "Uses":
        """Return those of the uses that this training set allows."""
        has_pool = bool(trainer.pool.any())
        return replace(
            self,
            self_training=self.self_training and has_pool and not trainer.multi_label,
            propagation=self.propagation and (has_pool or bool(links)),
        )


class _Taught(NamedTuple):
    """The self-trained task, the nodes' messages, and ``[3 models, documents, classes]`` scores."""

    task: Task
    messages: np.ndarray
    scores: np.ndarray


class SemiSupervised:
    """The steps that add self-training and a convolution to a model of the labelled rows.

    Args:
        task: The solved task of all labelled rows, and ``scores`` what it gives every document.
    """

    def __init__(
        self,
        trainer: Trainer,
        tuned: Tuned,
        uses: Uses,
        task: Task,
        scores: np.ndarray,
        ids: list[str],
        links: Links,
    ) -> None:
        self.trainer = trainer
        self.tuned = tuned
        self.uses = uses
        self.task = task
        self.scores = scores
        # With many pseudo-labels, a softmax head costs more time than all else, and adds nothing.
        self.settings_without_head = tuned.settings | {"softmax_weight": 0.0}
        labelled = trainer.labelled
        beliefs = trainer.usual_calibration.probabilities(scores)
        beliefs[labelled] = trainer.members[labelled]
        seed = trainer.graph.seed
        self.convolution = Convolution(
            trainer.matrix,
            rank=trainer.graph.vectors_.shape[1],
            ids=ids,
            links=links,
            labelled=labelled,
            beliefs=beliefs,
            seed=seed,
        )
        self.pool = trainer.pool.copy()
        if self.pool.any():
            x = self.convolution.smoothed
            self.pool[trainer.pool] = pseudo_labels.of_known_classes(
                x[labelled], x[self.pool], seed
            )

    def improve(
        self, model: LinearModel, folds: list[np.ndarray]
    ) -> tuple[LinearModel, FeatureMatrix, Tuned]:
        """Return the mixed model, the training documents' features in it, and its calibration."""
        evidence = self.evidence(folds)
        shares = mixture.choose(evidence, self.trainer.usual_calibration)
        tuned = self.tuned
        if shares.supervised < 1 and evidence.held_out is not None:
            held_out = evidence.mixed(shares)
            tuned = Tuned(tuned.settings, self.trainer.usual_calibration.fit(held_out), held_out)
        found = {"self_trained_share": shares.self_trained, "convolution_share": shares.convolution}
        tuned = tuned._replace(settings=tuned.settings | found)
        return *self._mix(model, shares), tuned

    def evidence(self, folds: list[np.ndarray]) -> Evidence:
        """Return what the mixture is chosen by, which includes each model's held-out scores."""
        trainer = self.trainer
        folds = tuning.enough_folds(folds, _ROWS_TO_VALIDATE)
        held_out = None
        if folds:
            parts = []
            for fold in folds:
                task = trainer.task(self.task.problem, self.task.rows, fold)
                scores = trainer.solve(task, self.tuned.settings)
                parts.append(self.teach(task, scores).scores[:, fold])
            rows = np.concatenate(folds)
            held_out = HeldOut(np.hstack(parts), trainer.members[rows], trainer.weights[rows])
        unlabelled = self.pool.sum() / (self.pool.sum() + trainer.labelled.sum())
        return Evidence(
            held_out=held_out,
            unlabelled_share=0.0 if trainer.multi_label else float(unlabelled),
            linked_share=self.convolution.linked_share,
            self_training=self.uses.self_training,
            propagation=self.uses.propagation,
        )

    def teach(self, task: Task, supervised: np.ndarray) -> _Taught:
        """Return the three models that a solved task and its scores lead to."""
        trainer = self.trainer
        known = np.asarray(task.weights.any(axis=1))
        label_weights = _balanced(task.members, task.weights.mean(axis=1), trainer.multi_label)
        messages = self.convolution.messages(task.members, label_weights, known)
        direct = supervised
        if self.uses.self_training:
            rows = self.pool | task.is_held_out if self.uses.transductive else self.pool
            counts = trainer.members.sum(axis=0)
            class_weights = (trainer.members * trainer.weights).sum(axis=0) / np.maximum(counts, 1)
            task = replace(task, members=task.members.copy(), weights=task.weights.copy())
            for share in pseudo_labels.ROUNDS:
                teacher = direct
                if self.uses.propagation:
                    teacher = direct + self.convolution.scores(messages)
                chosen = pseudo_labels.confident(teacher[rows], share)
                task.members[rows] = chosen[:, None] == np.arange(len(counts))
                weights = task.members[rows] @ class_weights
                task.weights[rows, 0] = _DIRECT_WEIGHT * weights
                label_weights[rows] = _CONVOLUTION_WEIGHT * weights
                task.evidence = {}
                task.head = None
                direct = trainer.solve(task, self.settings_without_head, _ROUGH_GAP)
                messages = self.convolution.messages(task.members, label_weights, known)
        scores = np.stack([supervised, direct, self.convolution.scores(messages)])
        return _Taught(task, messages, scores)

    def _mix(self, model: LinearModel, shares: Mixture) -> tuple[LinearModel, FeatureMatrix]:
        matrix = self.trainer.matrix
        keeps_graph = shares.convolution or self.convolution.graph.links is not None
        if shares.supervised == 1 and not keeps_graph:
            return model, matrix
        taught = self.teach(self.task, self.scores)
        weights = {name: shares.supervised * block for name, block in model.weights.items()}
        if shares.self_trained:
            self.trainer.solve(taught.task, self.settings_without_head)
            self_trained = self.trainer.weights_of(taught.task, self.settings_without_head)
            for name, block in self_trained.items():
                weights[name] += shares.self_trained * block
        if not keeps_graph:
            return LinearModel.of(model.graph, weights), matrix
        mean = taught.messages.mean(axis=0)
        weights[BIAS] += shares.convolution * mean
        messages = shares.convolution * (taught.messages - mean)
        documents, weights[NEIGHBOUR] = self.convolution.graph.without_idle_nodes(messages)
        adjacency = self.convolution.adjacency
        if documents.links is None:
            adjacency = adjacency[:, self.convolution.graph.anchors]
        return LinearModel.of(model.graph, weights, documents), with_neighbours(matrix, adjacency)


def _balanced(members: np.ndarray, weights: np.ndarray, multi_label: bool) -> np.ndarray:
    """Return the rows' weights, raised for a class with few rows by the root of its shortfall."""
    if multi_label:
        return weights
    sizes = np.maximum(members[weights > 0].sum(axis=0), 1)
    return weights * (members @ np.sqrt(sizes.mean() / sizes))
