"""The default model, a :class:`SkipGCN` on a :class:`WordGraph`, as the estimator uses it."""

import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_choice, check_options, check_positive
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify import learner
from tg_textgraph.classify.fine_tuning import fine_tune_alone
from tg_textgraph.classify.learner import Contributions, FitResult, Outputs, TrainingSet
from tg_textgraph.classify.linear.convolution import as_convolution, as_graph, blank_model
from tg_textgraph.classify.linear.priors import START
from tg_textgraph.classify.linear.stream.checkpoint import Checkpoint
from tg_textgraph.classify.linear.stream.shard import Shard
from tg_textgraph.classify.linear.stream.training import MiniBatchTraining, StreamOptions
from tg_textgraph.classify.linear.training import LinearTraining
from tg_textgraph.classify.weights import row_weights
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.blocks import Blocks
from tg_textgraph.ops import processes
from tg_textgraph.text.corpus import Corpus, Document
from tg_textgraph.text.vocabulary import Tokens

#: The graph's defaults for a stream. They bound its memory, whatever the corpus.
STREAM_GRAPH: dict[str, Any] = {"max_words": 200_000, "max_paired_words": 15_000, "top_k": 1000}


class LinearLearner(learner.Learner):
    """It predicts in double precision, so that a batch's rounding shows in no probability."""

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
        if self.options.fine_tuning:
            documents = fine_tune_alone(self, documents, self.options.fine_tuning)
        started, val_size = time.perf_counter(), self.options.val_size
        with progress_bar("Training", " fits") as bar:
            run = LinearTraining(self.graph, documents, self.device, bar)
            run.build_graph()
            seconds = time.perf_counter() - started
            run.tune(0.2 if val_size is None else val_size, self.fixed)
            self._set_weights(run.finish(self.self_training, self.options.transductive))
        seen, validated = documents.seen(self._outputs(run.blocks)), sum(map(len, run.folds))
        curves = run.history, learner.FIRST_FOLD if run.folds else learner.FINAL_FIT
        counts, self._training = self._counts(run.blocks), (run.blocks, documents.ids)
        return FitResult(seen, run.calibration, *curves, validated, seconds, counts, run.settings)

    def fit_stream(self, corpora: Iterable[Corpus], class_weight: Any, **plan: Any) -> FitResult:
        processes.check_backend()
        check_options(self.options.model, plan, StreamOptions)
        options, val_size = StreamOptions(**plan), self.options.val_size
        val_size = 0.05 if val_size is None else val_size
        limits = {k: v for k, v in STREAM_GRAPH.items() if k not in self.options.graph_options}
        self.graph = replace(self.graph, **limits)
        self.graph.set_version(
            Checkpoint(options.checkpoint).graph_version() or self.graph.version_
        )
        with tempfile.TemporaryFile() as scratch:
            shard, started = Shard.read(corpora, self.graph.tokenize, scratch), time.perf_counter()
            weights = row_weights(shard.labels, class_weight, 1, np.bincount(shard.codes))
            run = MiniBatchTraining(
                self.graph, shard, weights, val_size, self.fixed, options, self.device
            )
            run.prepare()
            seconds = time.perf_counter() - started
            self.model = run.train().double()
            named = self.graph.blocks(shard.tokens.select(np.arange(len(shard.ids))))
        counts = self._counts(named) | {
            "documents": len(shard.codes),
            "doc_word_edges": int(self.graph.document_frequency(self.graph.words_).sum()),
        }
        self._training = named, shard.ids
        rows, validated = shard.codes[shard.rows[: len(shard.ids)]], int(run.held_out.sum())
        seen = learner.Seen(shard.labels, shard.codes, shard.ids, rows, self._outputs(named))
        curves = run.history, learner.FINAL_FIT
        return FitResult(seen, run.calibration, *curves, validated, seconds, counts, run.settings)

    def predict(self, texts: list[Document], vectors: np.ndarray) -> Outputs:
        return self._outputs(self.graph.blocks(texts).with_features(vectors))

    def module(self) -> torch.nn.Module:
        return as_convolution(self.model)

    def training_graph(self) -> Data:
        if not hasattr(self, "_training"):
            raise learner.not_stored(self.options.model)
        return as_graph(self.graph, *self._training).to(self.device)

    def graph_of(self, texts: list[Document], vectors: np.ndarray) -> Data:
        blocks = self.graph.blocks(texts).with_features(vectors)
        return as_graph(self.graph, blocks, list(map(str, range(len(texts))))).to(self.device)

    def words(self) -> list[str]:
        return self.graph.linked_words()

    def word_outputs(self) -> tuple[list[str], Outputs]:
        """Each word is read as a document. Words come commonest first, and those rank higher."""
        words = self.words()
        tokens = Tokens(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1), words)
        encoded = len(self.model.weight) - self.graph.vectors_.shape[1]
        outputs = self._outputs(
            self.graph.blocks(tokens).with_features(np.zeros((len(words), encoded)))
        )
        scores = (
            self._centred(outputs.scores) * np.log1p(self.graph.document_frequency(words))[:, None]
        )
        return words, outputs._replace(scores=scores)

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Contributions:
        """The model is linear, so an edge adds its weight times the score's gradient in it."""
        tokens = self.graph.tokenize([text])
        data = self.graph.blocks(tokens).with_features(vector).to_data().to(self.device)
        inputs = {edge[:2]: data[edge] for edge in data.edge_types if edge[2] == "document"}
        leaves = [data["document"].x, *(edges.edge_weight for edges in inputs.values())]
        with torch.enable_grad():
            for leaf in leaves:
                leaf.requires_grad_()
            score = self.model(data)[0] @ torch.from_numpy(direction).to(self.device)
            gradients = torch.autograd.grad(score, leaves)
        x, *weights = (leaf.detach().cpu().numpy() for leaf in leaves)
        gradient, *edge_gradients = (values.cpu().numpy() for values in gradients)
        added = {
            edge: np.bincount(edges.edge_index[0].cpu(), w * p, len(data[edge[0]].n_id))
            for (edge, edges), w, p in zip(inputs.items(), weights, edge_gradients, strict=True)
        }

        rank = self.graph.vectors_.shape[1]
        words = added["word", "in"] + added.get(("word", "spells"), 0)
        words = words + self.graph.propagated(tokens) @ gradient[0, :rank]
        parts = Contributions(dict(zip(tokens.words, words.tolist(), strict=True)))
        for place, value in enumerate(added.get(("phrase", "in"), np.zeros(0)).tolist()):
            pair = self.graph.phrase(int(data["phrase"].n_id[place]))
            parts.phrases[" ".join(pair)] = value
            for word in (inner := [word for word in pair if word in parts.words]):
                parts.words[word] += value / len(inner)
        parts.topics = dict(enumerate(added.get(("topic", "in"), np.zeros(0)).tolist()))
        parts.encoder = float(x[0, rank:] @ gradient[0, rank:])
        return parts

    def state_dict(self) -> dict[str, Any]:
        weights = {name: w.float().cpu().numpy() for name, w in self.model.state_dict().items()}
        return {"graph": self.graph.state_dict(), "model": weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.graph.load_state_dict(state["graph"])
        self._set_weights(state["model"])

    def _set_weights(self, weights: dict[str, np.ndarray]) -> None:
        channels, classes = weights["weight"].shape
        self.model = blank_model(self.graph.sizes, channels, classes, self.device)
        self.model.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        self.model.double().requires_grad_(False)

    def _scores(self, blocks: Blocks) -> np.ndarray:
        """On a CPU this is the model's formula in SciPy, which for one document is much quicker."""
        if self.device.type != "cpu":
            return self.model(blocks.to_data().to(self.device)).cpu().numpy()
        scores = blocks.x @ self.model.weight.numpy() + self.model.bias.numpy()
        for (kind, relation, target), edges in blocks.edges.items():
            if relation == "in":
                summed = edges @ self.model.convs[kind].weight.numpy()[blocks.nodes[kind]]
                if target == "word":
                    summed = blocks.edges["word", "spells", "document"] @ summed
                scores += summed
        return scores

    def _outputs(self, blocks: Blocks) -> Outputs:
        """An embedding is a document's low-rank features beside its centred class scores."""
        features, scores = blocks.x[:, : self.graph.vectors_.shape[1]], self._scores(blocks)
        centred = self._centred(scores)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
        return Outputs(
            scores, np.hstack([features, centred], dtype=np.float32) / 2**0.5, blocks.usable
        )

    def _centred(self, scores: np.ndarray) -> np.ndarray:
        scores = scores - self.model.bias.cpu().numpy()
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
