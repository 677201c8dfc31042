"""Training the default model on a stream, in mini-batches, in one process or several.

Each batch solves a small copy of the in-memory problem: it moves the weights as little as will fit
its documents. That needs no learning rate, and no parameter per document. The processes then
average their moves.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch

from tg_textgraph._errors import InputError, check_integer, warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph._history import History
from tg_textgraph._progress import progress_bar
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.chunked import ChunkedCounts
from tg_textgraph.graph.options import json_option
from tg_textgraph.linear import naive_bayes, priors
from tg_textgraph.linear.calibration import HeldOut
from tg_textgraph.linear.conjugate import descend
from tg_textgraph.linear.device_matrix import DeviceMatrix, as_tensors
from tg_textgraph.linear.loss import accuracy, hinge_loss, mean_loss
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix, Weights
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.linear.stream.checkpoint import Checkpoint
from tg_textgraph.linear.stream.shard import Shard
from tg_textgraph.linear.training import LinearFit
from tg_textgraph.linear.tuning import Settings
from tg_textgraph.ops import processes
from tg_textgraph.text.vocabulary import Tokens

#: The graph's defaults for a stream. They bound its memory, whatever the corpus.
GRAPH_LIMITS = {"max_words": 200_000, "max_paired_words": 15_000, "top_k": 1000}
# The graph's options that identify a run, in the order in which a checkpoint hashes them.
_IDENTITY = """tokenizer stop_words stemmer min_count max_df max_words max_paired_words window
    word_edges min_pmi top_k rank pieces phrases topics seed"""
_ENCODER_SETTINGS = ("encoder_variance", "softmax_weight")
_CHUNK_TOKENS = 1_000_000
_MOST_VALIDATION_ROWS = 2000
_STEPS_PER_BATCH = 10
_MOST_EPOCHS = 5
_ROWS_TO_SEE = 500_000


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    """The options of :meth:`TextGraphClassifier.fit_stream`, which describes them."""

    batch_size: int = 2048
    epochs: int | None = None
    checkpoint: StrPath | None = None
    checkpoint_seconds: float = 60.0

    def __post_init__(self) -> None:
        check_integer("batch_size", self.batch_size, 1)
        if self.epochs is not None:
            check_integer("epochs", self.epochs, 1)


def validation_rows(shard: Shard, share: float, seed: int) -> np.ndarray:
    """Return a mask of the rows to hold out: those that the corpus marks, or a random draw.

    The draw does not depend on the number of processes. It takes all copies of a text together,
    and leaves each class a row to train on.
    """
    if (marked := shard.marked & shard.labelled).any():
        return marked
    count = min(int(share * shard.labelled.sum()), _MOST_VALIDATION_ROWS)
    keys = shard.keys ^ np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    highest_by_label = np.zeros(shard.codes.max() + 1, np.uint64)
    np.maximum.at(highest_by_label, shard.codes, keys)
    is_drawn = keys < np.partition(keys[shard.labelled], count)[count]
    return shard.labelled & is_drawn & ~np.isin(keys, highest_by_label)


class MiniBatchTraining:
    """One run on a stream. Making it fits the graph, or restores the run from its checkpoint.

    Args:
        graph: The unfitted graph that tokenised the shard.
        row_weights: The weight of each of the shard's distinct labels.
        fixed: The settings that replace the usual ones. A stream tunes none.
    """

    def __init__(
        self,
        graph: WordGraph,
        shard: Shard,
        *,
        row_weights: np.ndarray,
        val_size: float,
        fixed: Settings,
        options: StreamOptions,
        checkpoint: Checkpoint,
        device: torch.device,
    ) -> None:
        started = time.perf_counter()
        if unused := [name for name in _ENCODER_SETTINGS if name in fixed]:
            raise InputError(f"A stream has no encoder for {unused[0]} to act on.")
        usual = {name: v for name, v in priors.START.items() if name not in _ENCODER_SETTINGS}
        self.settings = usual | fixed
        self.graph = graph
        self.shard = shard
        self.options = options
        self.checkpoint = checkpoint
        self.device = device

        self.row_weights = row_weights
        self.members = shard.labels.members()
        label_weights = row_weights * np.bincount(shard.codes)[:, None]
        factors = priors.member_costs(self.members, label_weights)
        #: What an error costs for each distinct label and class. It is negative for other classes.
        self.costs = row_weights * np.where(self.members, factors, -1)

        self.held_out = validation_rows(shard, val_size, graph.seed)
        self.training = shard.labelled & ~self.held_out
        rows = int(self.training.sum())
        if not rows:
            raise InputError("There are no training rows: no labelled row is in the train split.")
        self.batches = self._count_batches(self.training)
        self.epochs = options.epochs or min(_MOST_EPOCHS, math.ceil(_ROWS_TO_SEE / rows))

        #: A run is recognised by the defaults that it began under, which its checkpoint records.
        self.defaults = checkpoint.state.get("defaults", usual | {"punctuation": graph.punctuation})
        graph_options = [json_option(name, getattr(graph, name)) for name in _IDENTITY.split()]
        plan = val_size, self.defaults | fixed, self.batches, self.epochs, processes.size()
        self.identity = shard.digest, row_weights.tolist(), graph_options, plan
        checkpoint.check_run(self.identity)

        state = self._resume() if checkpoint.state else self._begin()
        self.evidence = state["evidence"]
        self.weights = as_tensors(state["model"], device)
        variances = priors.prior_variances(self.evidence, self.settings, graph.vectors_.shape[1], 0)
        self.variances = as_tensors(variances, device)
        self.history = History(**state["history"])
        #: The number of batches that have been learned.
        self.done: int = state["done"]
        #: This epoch's summed loss, which stays on the device until the epoch ends. It is the
        #: mean of all processes, so that one checkpoint restores each of them.
        self.loss: Any = state["loss"]
        if not checkpoint.state:
            self._write_checkpoint()
        self.build_seconds = time.perf_counter() - started

    def train(self) -> LinearFit:
        """Train, calibrate on the validation rows, learn from those too, and return the model."""
        self._run_epochs()
        calibration = priors.usual_calibration(self.shard.labels)
        held_out = None
        if self.held_out.any():
            held_out = self._validate()
            calibration = calibration.fit(held_out)
            batches = self._count_batches(self.held_out)
            for batch in np.array_split(self._own_rows(self.held_out), batches):
                self._step(batch, self.settings["cost"])
        named = self.shard.tokens.select(np.arange(len(self.shard.ids)))
        return LinearFit(
            model=LinearModel.of(self.graph, self._weight_arrays()),
            matrix=FeatureMatrix.of(self.graph, named),
            calibration=calibration,
            held_out=held_out,
            history=self.history,
            settings=self.settings,
            validated=int(self.held_out.sum()),
            build_seconds=self.build_seconds,
        )

    def _begin(self) -> dict[str, Any]:
        """Fit the graph, and return the state of a run that has learned nothing yet."""

        def chunks() -> Iterator[Tokens]:
            return (tokens for _, tokens in self._chunks(~self.held_out, "Counting"))

        self.graph.fit(ChunkedCounts(chunks, self.graph))
        # Processors may round differently, so all take the vectors of the first process.
        self.graph.vectors_ = processes.from_rank(self.graph.vectors_)
        self._check_memory()
        classes = self.members.shape[1]
        sizes = self.graph.sizes | {DENSE: self.graph.vectors_.shape[1]}
        weights = {name: np.zeros((size, classes), np.float32) for name, size in sizes.items()}
        weights[BIAS] = np.zeros(classes, np.float32)
        evidence = self._count_evidence()
        return {"model": weights, "evidence": evidence, "history": {}, "done": 0, "loss": 0.0}

    def _resume(self) -> dict[str, Any]:
        """Restore the graph, and return the state of the stored run."""
        self.graph.load_state_dict(self.checkpoint.state["graph"])
        self._check_memory()
        return self.checkpoint.state

    def _check_memory(self) -> None:
        priors.check_tables(self.graph.sizes, self.members.shape[1], self.options.batch_size)

    def _run_epochs(self) -> None:
        saved = time.monotonic()
        total = self.epochs * self.batches
        with progress_bar("Training", "batch", total=total, initial=self.done) as bar:
            for epoch in range(self.done // self.batches, self.epochs):
                random = np.random.default_rng([self.graph.seed, epoch, processes.rank()])
                order = random.permutation(self._own_rows(self.training))
                for batch in np.array_split(order, self.batches)[self.done % self.batches :]:
                    self._step(batch, self.settings["cost"] / self.epochs)
                    self.done += 1
                    if self.done % self.batches == 0:
                        self._end_epoch()
                    if time.monotonic() - saved >= self.options.checkpoint_seconds:
                        self._write_checkpoint()
                        saved = time.monotonic()
                    bar.update()

    def _step(self, batch: np.ndarray, cost: float) -> None:
        """Learn from one batch. A process whose batch is empty takes part with a move of zero."""
        matrix = self._matrix(self.shard.tokens.select(batch))
        scores = matrix.scores(matrix.select(self.weights))
        costs = torch.tensor(self.costs[self._codes(batch)], dtype=torch.float32)
        # Averaging divides a move by the number of processes, so each makes a larger one.
        costs = cost * processes.size() * costs.to(self.device)
        variances = matrix.select(self.variances)
        steps = descend(matrix, variances, costs, torch.zeros_like(costs), base_scores=scores)
        last = next(islice(steps, _STEPS_PER_BATCH - 1, None))

        move = {name: torch.zeros_like(self.weights[name]) for name in sorted(self.weights)}
        matrix.add_to(move, matrix.weights(last.coefficients, variances))
        for name, change in move.items():
            self.weights[name].add_(processes.total(change), alpha=1 / processes.size())
        loss = processes.total(hinge_loss(costs.sign(), scores).sum())
        self.loss = self.loss + loss / processes.size()

    def _end_epoch(self) -> None:
        total = float(self.loss) * processes.size()
        self.loss = 0.0
        self.history.train_loss.append(total / int(self.training.sum()))
        if self.held_out.any():
            scores, members, _ = self._validate()
            multi_label = self.shard.labels.multi_label
            self.history.val_loss.append(mean_loss(members, scores))
            self.history.val_accuracy.append(accuracy(members, scores, multi_label))

    def _validate(self) -> HeldOut:
        """Return the validation rows of all processes, with their present scores."""
        own = []
        for rows, tokens in self._chunks(self.held_out):
            matrix = self._matrix(tokens)
            scores = matrix.scores(matrix.select(self.weights))
            own.append((scores.cpu().numpy(), self._codes(rows)))
        parts = [part for gathered in processes.gather(own) for part in gathered]
        codes = np.concatenate([codes for _, codes in parts])
        all_scores = np.concatenate([scores for scores, _ in parts])
        return HeldOut(all_scores, self.members[codes], self.row_weights[codes])

    def _count_evidence(self) -> dict[str, np.ndarray]:
        """Return the naive Bayes evidence of every node, from all processes' training rows."""
        classes = self.members.shape[1]
        sizes = self.graph.sizes
        counts = {kind: np.zeros((size, classes), np.float32) for kind, size in sizes.items()}
        wordless = 0
        for rows, tokens in self._chunks(self.training, "Counting classes"):
            matrix = FeatureMatrix.of(self.graph, tokens)
            members = self.members[self._codes(rows)]
            wordless += int((~matrix.usable).sum())
            for kind, found in naive_bayes.class_counts(matrix, members).items():
                np.add.at(counts[kind], matrix.nodes[kind], found)
        wordless = sum(processes.gather(wordless))
        if processes.rank() == 0:
            warn_of_wordless(wordless, int(self.training.sum()))
        return {kind: naive_bayes.evidence(processes.total(own)) for kind, own in counts.items()}

    def _count_batches(self, mask: np.ndarray) -> int:
        return math.ceil(mask.sum() / (self.options.batch_size * processes.size()))

    def _own_rows(self, mask: np.ndarray) -> np.ndarray:
        """Return this process's rows among those that a mask over all documents marks."""
        return np.flatnonzero(mask[self.shard.rows])

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        """Return the number of the distinct label of each of this process's ``rows``."""
        return self.shard.codes[self.shard.rows[rows]]

    def _chunks(self, mask: np.ndarray, task: str = "") -> Iterator[tuple[np.ndarray, Tokens]]:
        """Yield this process's marked rows and their tokens, about a million tokens at a time."""
        rows = self._own_rows(mask)
        numbers = np.cumsum(np.diff(self.shard.tokens.offsets)[rows] + 50) // _CHUNK_TOKENS
        chunks = np.split(rows, np.flatnonzero(np.diff(numbers)) + 1) if len(rows) else []
        for chunk in progress_bar(task, "chunk", chunks):
            yield chunk, self.shard.tokens.select(chunk)

    def _matrix(self, tokens: Tokens) -> DeviceMatrix:
        return DeviceMatrix(FeatureMatrix.of(self.graph, tokens), self.device)

    def _weight_arrays(self) -> Weights:
        return {name: block.cpu().numpy() for name, block in self.weights.items()}

    def _write_checkpoint(self) -> None:
        if self.checkpoint.folder is None:
            return
        state = {
            "defaults": self.defaults,
            "done": self.done,
            "loss": float(self.loss),
            "history": asdict(self.history),
            "evidence": self.evidence,
            "model": self._weight_arrays(),
            "graph": self.graph.state_dict(),
        }
        self.checkpoint.write(self.identity, state)
