"""Learning from unlabelled documents and from links.

Three models score a document: the direct path as the labels trained it, the direct path after
self-training, and the convolution over documents. The last two teach each other. All three are
linear, so any mixture of them is one model of the same form.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tg_textgraph.linear import pseudo_labels, tuning
from tg_textgraph.linear.calibration import HeldOut
from tg_textgraph.linear.convolution import Convolution
from tg_textgraph.linear.documents import with_neighbours
from tg_textgraph.linear.matrix import BIAS, NEIGHBOUR, FeatureMatrix
from tg_textgraph.linear.mixture import Evidence, Mixture, Prior
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.trainer import Task, Trainer, Tuned
from tg_textgraph.text.links import Links

_ROWS_TO_CALIBRATE = 100
# How close to its minimum a fit comes that only chooses pseudo-labels or a calibration.
_ROUGH_GAP = 0.1
# The weight of a pseudo-label. That of a label is 1.
_PSEUDO_LABEL_WEIGHT = 0.1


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
        usual = self.trainer.usual_calibration
        prior = Prior.shipped()
        evidence = self.evidence(folds)
        share = 0.0
        if self.uses.propagation:
            share = prior.convolution_share(evidence, evidence.losses(usual))
        if self.uses.self_training:
            shares = prior.after_self_training(share, evidence.linked_share)
            held_out = self._held_out_after_teaching(folds, share, shares)
        else:
            shares = Mixture(1 - share, 0.0, share)
            held_out = evidence.mixed(share)
        found = {"self_trained_share": shares.self_trained, "convolution_share": shares.convolution}
        calibration = usual.fit(held_out) if held_out else usual
        tuned = Tuned(self.tuned.settings | found, calibration, held_out)
        return *self._mix(model, self.teach(self.task, self.scores, share), shares), tuned

    def evidence(self, folds: list[np.ndarray]) -> Evidence:
        """Return what the convolution's share is chosen by, on the folds that tuning used."""
        trainer = self.trainer
        held_out = self.tuned.held_out
        if held_out is not None:
            parts = []
            for fold in folds:
                task = trainer.task(self.task.problem, self.task.rows, fold)
                messages = self.convolution.messages(task.members, *self._label_weights(task))
                parts.append(self.convolution.scores(messages)[task.is_held_out])
            held_out = held_out._replace(scores=np.stack([held_out.scores, np.vstack(parts)]))
        unlabelled = self.pool.sum() / (self.pool.sum() + trainer.labelled.sum())
        return Evidence(
            held_out=held_out,
            unlabelled_share=0.0 if trainer.multi_label else float(unlabelled),
            linked_share=self.convolution.linked_share,
        )

    def teach(self, task: Task, supervised: np.ndarray, share: float) -> _Taught:
        """Return the three models that a solved task and its scores lead to.

        Args:
            share: The convolution's share of the scores that choose the pseudo-labels.
        """
        trainer = self.trainer
        label_weights, known = self._label_weights(task)
        messages = self.convolution.messages(task.members, label_weights, known)
        direct = supervised
        if self.uses.self_training:
            rows = self.pool | task.is_held_out if self.uses.transductive else self.pool
            counts = trainer.members.sum(axis=0)
            class_weights = (trainer.members * trainer.weights).sum(axis=0) / np.maximum(counts, 1)
            # The softmax head is kept, since refitting it would take longer than all else.
            task = replace(task, members=task.members.copy(), weights=task.weights.copy())
            for taken in pseudo_labels.ROUNDS:
                teacher = (1 - share) * direct + share * self.convolution.scores(messages)
                chosen = pseudo_labels.confident(teacher[rows], taken)
                task.members[rows] = chosen[:, None] == np.arange(len(counts))
                label_weights[rows] = _PSEUDO_LABEL_WEIGHT * task.members[rows] @ class_weights
                task.weights[rows, 0] = label_weights[rows]
                task.evidence = {}
                direct = trainer.solve(task, self.tuned.settings, _ROUGH_GAP)
                messages = self.convolution.messages(task.members, label_weights, known)
        scores = np.stack([supervised, direct, self.convolution.scores(messages)])
        return _Taught(task, messages, scores)

    def _label_weights(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """Return each document's weight in the convolution, and a mask of the labelled ones."""
        weights = task.weights.mean(axis=1)
        return _balanced(task.members, weights, self.trainer.multi_label), weights > 0

    def _held_out_after_teaching(
        self, folds: list[np.ndarray], share: float, shares: Mixture
    ) -> HeldOut | None:
        """Return rows to calibrate on again, because pseudo-labels widen the margins."""
        trainer = self.trainer
        folds = tuning.enough_folds(folds, _ROWS_TO_CALIBRATE)
        if not folds:
            return None
        parts = []
        for fold in folds:
            task = trainer.task(self.task.problem, self.task.rows, fold)
            supervised = trainer.solve(task, self.tuned.settings, _ROUGH_GAP)
            scores = self.teach(task, supervised, share).scores[:, fold]
            parts.append(np.tensordot(shares, scores, 1))
        rows = np.concatenate(folds)
        return HeldOut(np.vstack(parts), trainer.members[rows], trainer.weights[rows])

    def _mix(
        self, model: LinearModel, taught: _Taught, shares: Mixture
    ) -> tuple[LinearModel, FeatureMatrix]:
        matrix = self.trainer.matrix
        weights = {name: shares.supervised * block for name, block in model.weights.items()}
        if shares.self_trained:
            self.trainer.solve(taught.task, self.tuned.settings)
            self_trained = self.trainer.weights_of(taught.task, self.tuned.settings)
            for name, block in self_trained.items():
                weights[name] += shares.self_trained * block
        if not shares.convolution and self.convolution.graph.links is None:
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
