"""Training the default model on a stream, in mini-batches, in one process or several.

Each batch solves the full-batch problem in small: move the weights as little as will fit this
batch. That needs no learning rate, and no parameter per document. The move is then handed to
``DistributedDataParallel`` as a gradient, which averages it over the processes.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.data import HeteroData

from tg_textgraph._errors import InputError, check_integer, warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify.history import History
from tg_textgraph.classify.linear import naive_bayes, priors
from tg_textgraph.classify.linear.convolution import blank_model
from tg_textgraph.classify.linear.loss import hinge_loss, is_right
from tg_textgraph.classify.linear.stream.batch import Batch
from tg_textgraph.classify.linear.stream.checkpoint import Checkpoint
from tg_textgraph.classify.linear.stream.shard import Shard
from tg_textgraph.classify.linear.tuning import Settings
from tg_textgraph.classify.storage.parameters import json_option
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.chunked import ChunkedCounts
from tg_textgraph.graph.splits import hold_out
from tg_textgraph.nn import SkipGCN
from tg_textgraph.ops import processes
from tg_textgraph.text.vocabulary import Tokens

# The graph's options, in the order in which a version 1 checkpoint hashes them.
_IDENTITY = """tokenizer stop_words stemmer min_count max_df max_words max_paired_words window
    word_edges min_pmi top_k rank pieces phrases topics seed"""
_CHUNK_TOKENS = 1_000_000
_MOST_VALIDATION_ROWS = 2000
_STEPS_PER_BATCH = 10
_MOST_EPOCHS, _ROWS_TO_SEE = 5, 500_000


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    """See :meth:`TextGraphClassifier.fit_stream`."""

    batch_size: int = 2048
    epochs: int | None = None
    checkpoint: StrPath | None = None
    checkpoint_seconds: float = 60.0

    def __post_init__(self) -> None:
        check_integer("batch_size", self.batch_size, 1)
        check_integer("epochs", 1 if self.epochs is None else self.epochs, 1)
        Checkpoint(self.checkpoint)  # It tries the folder, before the corpus is read.


@dataclass
class MiniBatchTraining:
    """One run. ``weights`` has a row for each of the shard's distinct labels."""

    graph: WordGraph
    shard: Shard
    weights: np.ndarray
    val_size: float
    fixed: Settings
    options: StreamOptions
    device: torch.device

    def __post_init__(self) -> None:
        self.members, self.settings = self.shard.labels.members(), priors.START | self.fixed
        sizes = np.bincount(self.shard.codes)[:, None]
        factors = priors.member_costs(self.members, self.weights * sizes)
        self.costs = self.weights * np.where(self.members, factors, 1)
        for name in ("encoder_variance", "softmax_weight"):
            if name in self.fixed:
                raise InputError(f"A stream has no encoder for {name} to act on.")
            del self.settings[name]
        self.labelled = (self.shard.labels.splits != "")[self.shard.codes]
        self.held_out = self._choose_validation_rows()
        self.training = self.labelled & ~self.held_out
        rows = int(self.training.sum())
        if not rows:
            raise InputError("There are no training rows: no labelled row is in the train split.")
        self.batches = -(-rows // (self.options.batch_size * processes.size()))
        self.epochs = self.options.epochs or min(_MOST_EPOCHS, math.ceil(_ROWS_TO_SEE / rows))
        self.history, self.done = History(), 0
        self.loss: Any = 0.0  # It stays on the device until the epoch ends.
        self.checkpoint = Checkpoint(self.options.checkpoint)
        self.calibration = priors.usual_calibration(self.shard.labels)

    def prepare(self) -> None:
        """Build the graph and count the naive Bayes evidence, or take both from a checkpoint."""
        state = self.checkpoint.read(self._identity())
        if state:
            self.graph.load_state_dict(state["graph"])
        else:

            def chunks() -> Iterator[Tokens]:
                return (tokens for _, tokens in self._chunks(~self.held_out, "Counting"))

            self.graph.fit(ChunkedCounts(chunks, self.graph))
            # Processors may round differently.
            self.graph.vectors_ = processes.from_rank(self.graph.vectors_)
        sizes, classes = self.graph.sizes, self.members.shape[1]
        priors.check_tables(sizes, classes, rows=self.options.batch_size)
        self.model = blank_model(sizes, self.graph.vectors_.shape[1], classes, self.device)
        self.evidence = state["gates"] if state else self._nb_evidence()
        if state:
            self.model.load_state_dict({k: torch.as_tensor(v) for k, v in state["model"].items()})
            self.history = History(**state["history"])
            self.done, self.loss = state["done"], state["loss"]
        else:
            self._write_checkpoint()

    def train(self) -> SkipGCN:
        """Train, calibrate on the validation rows, and then learn from those too."""
        self.shared = (
            DistributedDataParallel(self.model) if processes.is_distributed() else self.model
        )
        widths = self.graph.vectors_.shape[1], 0
        variances = priors.prior_variances(self.evidence, self.settings, widths)
        self.variances = {name: self._tensor(values) for name, values in variances.items()}
        saved, total = time.monotonic(), self.epochs * self.batches
        with progress_bar("Training", "batch", total=total, initial=self.done) as bar:
            for epoch in range(self.done // self.batches, self.epochs):
                random = np.random.default_rng([self.graph.seed, epoch, processes.rank()])
                batches = np.array_split(random.permutation(self._own(self.training)), self.batches)
                for batch in batches[self.done % self.batches :]:
                    self._step(batch, self.settings["cost"] / self.epochs)
                    self.done += 1
                    if self.done % self.batches == 0:
                        self._end_epoch()
                    if time.monotonic() - saved >= self.options.checkpoint_seconds:
                        self._write_checkpoint()
                        saved = time.monotonic()
                    bar.update()
        if self.held_out.any():
            self.calibration = self.calibration.fit(*self._validate())
            count = -(-int(self.held_out.sum()) // (self.options.batch_size * processes.size()))
            for batch in np.array_split(self._own(self.held_out), count):
                self._step(batch, self.settings["cost"])
        self.model.zero_grad()
        return self.model.requires_grad_(False)

    def _step(self, batch: np.ndarray, cost: float) -> None:
        """A process whose batch is empty still takes part, with a move of zero."""
        data, codes = self.graph.attach(self.shard.tokens.select(batch)), self._codes(batch)
        problem = Batch(data, self.graph.sizes, self.members.shape[1], self.device)
        signs = self._tensor(2.0 * self.members[codes] - 1)
        scores = self.shared(problem.in_whole_graph())
        local = dict(self.variances)
        for kind, nodes in problem.nodes.items():
            local[f"convs.{kind}.weight"] = self.variances[f"convs.{kind}.weight"][nodes]
        # Averaging divides a move by the number of processes, so each makes a larger one.
        costs = cost * processes.size() * self._tensor(self.costs[codes])
        move = problem.coefficients(signs, costs, local, scores.detach(), _STEPS_PER_BATCH)
        self.model.zero_grad()
        scores.backward(move)
        for name, parameter in self.model.named_parameters():
            parameter.detach().addcmul_(parameter.grad, self.variances[name])  # type: ignore[arg-type]
        self.loss = self.loss + hinge_loss(signs, scores.detach()).sum()

    def _end_epoch(self) -> None:
        total, self.loss = sum(processes.gather(float(self.loss))), 0.0
        self.history.train_loss.append(total / int(self.training.sum()))
        if self.held_out.any():
            scores, members, _ = map(torch.from_numpy, self._validate())
            signs = 2.0 * members - 1
            right = is_right(signs, scores, self.calibration.multi_label)
            self.history.val_loss.append(float(hinge_loss(signs, scores).sum(1).mean()))
            self.history.val_accuracy.append(float(right.double().mean()))

    @torch.no_grad()
    def _validate(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores, classes and weights of all processes' validation rows."""
        own = [
            (self.model(self._attach(tokens)).cpu().numpy(), self._codes(rows))
            for rows, tokens in self._chunks(self.held_out)
        ]
        parts = [part for parts in processes.gather(own) for part in parts]
        scores, codes = map(np.concatenate, zip(*parts, strict=True))
        return scores, self.members[codes], self.weights[codes]

    def _nb_evidence(self) -> dict[str, np.ndarray]:
        classes, wordless = self.members.shape[1], 0
        counts = {k: np.zeros((size, classes), np.float32) for k, size in self.graph.sizes.items()}
        for rows, tokens in self._chunks(self.training, "Counting classes"):
            blocks, members = self.graph.blocks(tokens), self.members[self._codes(rows)]
            wordless += int((~blocks.usable).sum())
            for kind, found in naive_bayes.class_counts(blocks, members).items():
                np.add.at(counts[kind], blocks.nodes[kind], found)
        wordless = sum(processes.gather(wordless))
        warn_of_wordless(wordless * (processes.rank() == 0), int(self.training.sum()))
        return {
            kind: naive_bayes.evidence(processes.total(found)) for kind, found in counts.items()
        }

    def _choose_validation_rows(self) -> np.ndarray:
        """The same rows however many processes there are, with all copies of their texts.

        Each class keeps a row to train on.
        """
        if (marked := self.shard.marked & self.labelled).any():
            return marked
        count = min(int(self.val_size * self.labelled.sum()), _MOST_VALIDATION_ROWS)
        codes, random = self.shard.codes, np.random.default_rng(self.graph.seed)
        if self.graph.version_ == 1:  # A checkpoint of release 0.1 drew them by position.
            rows = np.setdiff1d(
                np.flatnonzero(self.labelled), np.unique(codes, return_index=True)[1]
            )
            return np.isin(
                np.arange(len(codes)),
                hold_out(rows, np.full(len(rows), -1, np.int8), count, random),
            )
        keys = self.shard.keys ^ random.integers(2**64, dtype=np.uint64)
        last = np.zeros(codes.max() + 1, np.uint64)
        np.maximum.at(last, codes, keys)
        return (
            self.labelled
            & (keys < np.partition(keys[self.labelled], count)[count])
            & ~np.isin(keys, last)
        )

    def _own(self, mask: np.ndarray) -> np.ndarray:
        return np.flatnonzero(mask[self.shard.rows])

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        return self.shard.codes[self.shard.rows[rows]]

    def _chunks(self, mask: np.ndarray, task: str = "") -> Iterator[tuple[np.ndarray, Tokens]]:
        rows = self._own(mask)
        ends = np.cumsum(np.diff(self.shard.tokens.offsets)[rows] + 50) // _CHUNK_TOKENS
        chunks = np.split(rows, np.flatnonzero(np.diff(ends)) + 1) if len(rows) else []
        for chunk in progress_bar(task, "chunk", chunks):
            yield chunk, self.shard.tokens.select(chunk)

    def _attach(self, tokens: Tokens) -> HeteroData:
        return self.graph.attach(tokens).to(self.device)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _identity(self) -> object:
        graph = [json_option(name, getattr(self.graph, name)) for name in _IDENTITY.split()]
        settings = self.settings | {"punctuation": self.graph.punctuation}
        if self.graph.version_ == 1:
            settings = {"graph_variance": 0.15, "cost": 1.0} | self.fixed
        plan = self.val_size, settings, self.batches, self.epochs, processes.size()
        return self.shard.digest, self.weights.tolist(), graph, plan

    def _write_checkpoint(self) -> None:
        if not self.checkpoint.folder:
            return
        state = {"done": self.done, "loss": float(self.loss), "history": asdict(self.history)}
        model = {key: values.cpu().numpy() for key, values in self.model.state_dict().items()}
        state |= {"gates": self.evidence, "model": model}
        self.checkpoint.write(self._identity(), state | {"graph": self.graph.state_dict()})
