"""The default model, a :class:`SkipGCN` on a :class:`WordGraph`, as the estimator uses it."""

from __future__ import annotations

import tempfile
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from tg_textgraph._errors import (
    InputError,
    check_choice,
    check_options,
    check_positive,
    check_stored,
)
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify import learner
from tg_textgraph.classify.calibration import Calibration
from tg_textgraph.classify.history import History
from tg_textgraph.classify.learner import Contributions, FitResult, Outputs, TrainingSet
from tg_textgraph.classify.linear.priors import START
from tg_textgraph.classify.weights import row_weights
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.blocks import Blocks
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.hashed_words import spell_out
from tg_textgraph.text.vocabulary import Tokens

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import Data

#: The graph's defaults for a stream. They bound its memory, whatever the corpus.
STREAM_GRAPH: dict[str, Any] = {"max_words": 200_000, "max_paired_words": 15_000, "top_k": 1000}


class LinearLearner(learner.Learner):
    """It predicts in SciPy on the CPU, where most of the time goes to reading the texts.

    ``weights`` are a :class:`SkipGCN`'s, or its dense ones alone. Sums are in double precision,
    so that a batch's rounding shows in no probability.
    """

    graph: WordGraph

    def __init__(self, options: learner.LearnerOptions) -> None:
        super().__init__(options)
        name, given = options.model, options.model_options
        if options.preset:
            raise InputError(
                "A preset is for the papers' models, such as text-gcn, and not skip-gcn."
            )
        check_options(name, options.graph_options, WordGraph)
        check_options(name, given, more=["self_training", *START])
        self.graph = WordGraph(**options.graph_options, topics=options.topics, seed=options.seed)
        self.self_training = given.get("self_training", True)
        self.fixed = {setting: given[setting] for setting in START if setting in given}
        for setting, value in self.fixed.items():
            check_positive(setting, value)
        check_choice("self_training", self.self_training, [True, False])
        if (options.val_size or 0) > 0.5:
            raise InputError(f"For {name}, val_size must be at most 0.5, not {options.val_size}.")

    def fit(self, documents: TrainingSet) -> FitResult:
        from tg_textgraph.classify.linear.training import LinearTraining

        if self.options.fine_tuning:
            from tg_textgraph.classify.fine_tuning import fine_tune_alone

            documents = fine_tune_alone(self, documents, self.options.fine_tuning)
        started, val_size = time.perf_counter(), self.options.val_size
        with progress_bar("Training", " fits") as bar:
            run = LinearTraining(self.graph, documents, self.device, bar)
            run.build_graph()
            seconds = time.perf_counter() - started
            run.tune(0.2 if val_size is None else val_size, self.fixed)
            self.set_weights(run.finish(self.self_training, self.options.transductive))
        seen, validated = documents.seen(self._outputs(run.blocks)), sum(map(len, run.folds))
        curves = run.history, learner.FIRST_FOLD if run.folds else learner.FINAL_FIT
        counts, self._training = self._counts(run.blocks), (run.blocks, documents.ids)
        return FitResult(seen, run.calibration, *curves, validated, seconds, counts, run.settings)

    def adopt(
        self, weights: dict[str, np.ndarray], documents: TrainingSet, seconds: float
    ) -> FitResult:
        """In place of ``fit``, take logits' weights that were fitted elsewhere on this graph."""
        self.set_weights(weights)
        blocks = self.graph.blocks(documents.texts).with_features(documents.vectors)
        seen, self._training = documents.seen(self._outputs(blocks)), (blocks, documents.ids)
        curves = History(), learner.FINAL_FIT
        return FitResult(
            seen, Calibration([], [1.0], False), *curves, 0, seconds, self._counts(blocks)
        )

    def fit_stream(self, corpora: Any, class_weight: Any, **plan: Any) -> FitResult:
        from tg_textgraph.classify.linear.stream.checkpoint import Checkpoint
        from tg_textgraph.classify.linear.stream.shard import Shard
        from tg_textgraph.classify.linear.stream.training import MiniBatchTraining, StreamOptions
        from tg_textgraph.ops import processes

        processes.check_backend()
        check_options(self.options.model, plan, StreamOptions)
        self.check_effects()
        if self.options.model_options.get("self_training"):
            raise InputError("A stream has no self-training. Leave self_training out.")
        if "checkpoint_seconds" in plan and plan.get("checkpoint") is None:
            raise InputError("checkpoint_seconds has no effect without a checkpoint folder.")
        options, val_size = StreamOptions(**plan), self.options.val_size
        val_size = 0.05 if val_size is None else val_size
        limits = {k: v for k, v in STREAM_GRAPH.items() if k not in self.options.graph_options}
        self.graph = replace(self.graph, **limits)
        self.graph.set_version(
            Checkpoint(options.checkpoint).graph_version() or self.graph.version_
        )
        with tempfile.TemporaryFile() as scratch:
            # A checkpoint of release 0.1 is of processes that each read every row.
            shard = Shard.read(corpora, self.graph.tokenize, scratch, self.graph.version_ > 1)
            started = time.perf_counter()
            weights = row_weights(shard.labels, class_weight, 1, np.bincount(shard.codes))
            run = MiniBatchTraining(
                self.graph, shard, weights, val_size, self.fixed, options, self.device
            )
            run.prepare()
            seconds = time.perf_counter() - started
            self.set_weights({k: w.cpu().numpy() for k, w in run.train().state_dict().items()})
            named = self.graph.blocks(shard.tokens.select(np.arange(len(shard.ids))))
        counts = self._counts(named) | {
            "documents": len(shard.codes),
            "doc_word_edges": int(self.graph.document_frequency(self.graph.words_).sum()),
        }
        self._training = named, shard.ids
        rows, validated = shard.codes[shard.rows[: len(shard.ids)]], int(run.held_out.sum())
        seen = learner.Seen(shard.labels, shard.codes, shard.ids, rows, self._outputs(named))
        curves, settings = (run.history, learner.FINAL_FIT), run.settings
        return FitResult(
            seen, run.calibration, *curves, validated, seconds, counts, settings, shard.text_columns
        )

    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        return self._outputs(self.graph.blocks(texts).with_features(vectors))

    def module(self) -> torch.nn.Module:
        from tg_textgraph.classify.linear.convolution import as_convolution

        return as_convolution(self.weights, self.graph.sizes).to(self.device)

    def training_graph(self) -> Data:
        if not hasattr(self, "_training"):
            raise learner.not_stored(self.options.model)
        return self._as_graph(*self._training)

    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data:
        blocks = self.graph.blocks(texts).with_features(vectors)
        return self._as_graph(blocks, list(map(str, range(len(texts)))))

    def _as_graph(self, blocks: Blocks, ids: list[str]) -> Data:
        from tg_textgraph.classify.linear.convolution import as_graph

        return as_graph(self.graph, blocks, ids).to(self.device)

    def words(self) -> list[str]:
        return self.graph.linked_words()

    def word_outputs(self) -> tuple[list[str], Outputs]:
        """Each word is read as a document. Words come commonest first, and those rank higher."""
        words = self.words()
        tokens = Tokens(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1), words)
        encoded = len(self.weights["weight"]) - self.graph.vectors_.shape[1]
        outputs = self._outputs(
            self.graph.blocks(tokens).with_features(np.zeros((len(words), encoded)))
        )
        scores = (
            self._centred(outputs.scores) * np.log1p(self.graph.document_frequency(words))[:, None]
        )
        return words, outputs._replace(scores=scores)

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """The model is linear, so a node adds its edge's weight times its row of weights."""
        tokens, rank = self.graph.tokenize([text]), self.graph.vectors_.shape[1]
        blocks, dense = self.graph.blocks(tokens), self.weights["weight"] @ direction
        added = {
            kind: edges.toarray()[0] * (rows @ direction)
            for kind, (edges, rows) in self._messages(blocks).items()
        }
        words = self.graph.propagated(tokens) @ dense[:rank]
        words += added.get("word", 0) + added.get("piece", 0)
        parts = Contributions(dict(zip(tokens.words, words.tolist(), strict=True)))
        names = [
            name for node in blocks.nodes.get("phrase", ()) for name in self.graph.phrase(node)
        ]
        names = spell_out(names, tokens.words, self.graph.salt_)
        for place, value in enumerate(added.get("phrase", np.zeros(0)).tolist()):
            pair = names[2 * place : 2 * place + 2]
            parts.phrases[" ".join(pair)] = value
            for word in (inner := [word for word in pair if word in parts.words]):
                parts.words[word] += value / len(inner)
        parts.topics = dict(enumerate(added.get("topic", np.zeros(0)).tolist()))
        parts.encoder = float(vector[0] @ dense[rank:])
        return parts

    def state_dict(self) -> dict[str, Any]:
        return {"graph": self.graph.state_dict(), "model": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.graph.load_state_dict(state["graph"])
        weights, classes = state["model"], len(state["model"]["bias"])
        shapes = {f"convs.{kind}.weight": (n, classes) for kind, n in self.graph.sizes.items()}
        tables = {name: w.shape for name, w in weights.items() if name.startswith("convs.")}
        check_stored(weights=tables in ({}, shapes) and weights["weight"].shape[1] == classes)
        self.set_weights(weights)

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        """They are rounded as a bundle stores them, so that a saved model answers the same."""
        self.weights = {name: w.astype(np.float32, copy=False) for name, w in weights.items()}

    def _messages(self, blocks: Blocks) -> dict[str, tuple[sparse.csr_array, np.ndarray]]:
        """By node type, the edges into the documents, and the scores that they carry."""
        found = {}
        for (kind, relation, target), edges in blocks.edges.items():
            if relation == "in" and (table := self.weights.get(f"convs.{kind}.weight")) is not None:
                rows = table[blocks.nodes[kind]].astype(np.float64)
                onward = blocks.edges.get(("word", "spells", "document"))
                found[kind] = (onward, edges @ rows) if target == "word" else (edges, rows)
        return found

    def _scores(self, blocks: Blocks) -> np.ndarray:
        scores = blocks.x @ self.weights["weight"].astype(np.float64) + self.weights["bias"]
        return sum((edges @ rows for edges, rows in self._messages(blocks).values()), scores)

    def _outputs(self, blocks: Blocks) -> Outputs:
        """An embedding is a document's low-rank features beside its centred class scores."""
        features, scores = blocks.x[:, : self.graph.vectors_.shape[1]], self._scores(blocks)
        centred = self._centred(scores)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
        return Outputs(
            scores, np.hstack([features, centred], dtype=np.float32) / 2**0.5, blocks.usable
        )

    def _centred(self, scores: np.ndarray) -> np.ndarray:
        scores = scores - self.weights["bias"]
        return scores - scores.mean(axis=1, keepdims=True)

    def _counts(self, blocks: Blocks) -> dict[str, int]:
        def edges(kind: str) -> int:
            there = kind in self.graph.sizes
            return int(np.count_nonzero(blocks.edges[kind, "in", "document"].data)) if there else 0

        kinds = "word", "topic", "phrase", "piece"
        return {
            "documents": len(blocks.x),
            **{f"{kind}s": self.graph.sizes.get(kind, 0) for kind in kinds},
            "doc_word_edges": edges("word"),
            "word_word_edges": self.graph.num_word_edges_,
            "doc_topic_edges": edges("topic"),
        }
