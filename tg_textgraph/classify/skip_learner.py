"""The default model, a :class:`SkipGCN` on a :class:`WordGraph`, as the estimator uses it."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from tqdm.auto import tqdm

from tg_textgraph._errors import InputError, check_choice, check_positive
from tg_textgraph.classify.learner import Lesson, Outcome, Parts, Reading, check_options
from tg_textgraph.classify.mini_batch import MiniBatchTraining, StreamOptions
from tg_textgraph.classify.shard import Shard
from tg_textgraph.classify.skip_training import START, SkipTraining
from tg_textgraph.classify.solver import blank_model
from tg_textgraph.graph import TopicModel, WordGraph
from tg_textgraph.graph.blocks import Blocks
from tg_textgraph.ops import team
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.vocabulary import Tokens

NAME = "skip-gcn"


class SkipLearner:
    """It predicts in double precision, so that a batch's rounding shows in no probability."""

    def __init__(
        self,
        graph_options: Mapping[str, Any],
        model_options: Mapping[str, Any],
        *,
        transductive: bool,
        topics: int | str,
        val_size: float | None,
        seed: int,
        device: torch.device,
        progress: bool,
    ) -> None:
        check_options(NAME, graph_options, WordGraph)
        check_options(NAME, model_options, more=["self_training", *START])
        self.graph = WordGraph(**graph_options, topics=topics, seed=seed)
        self.self_training = model_options.get("self_training", True)
        self.fixed = {name: model_options[name] for name in START if name in model_options}
        for name, value in self.fixed.items():
            check_positive(name, value)
        check_choice("self_training", self.self_training, [True, False])
        if (val_size or 0) > 0.5:
            raise InputError(f"For {NAME}, val_size must be at most 0.5, not {val_size}.")
        self.val_size = val_size
        self.transductive, self.device, self.progress = transductive, device, progress

    @property
    def topic_model(self) -> TopicModel | None:
        return self.graph.topic_model_

    def fit(self, lesson: Lesson) -> Outcome:
        with tqdm(desc="Training", unit=" fits", disable=not self.progress) as bar:
            training = SkipTraining(self.graph, lesson, self.device, bar)
            training.tune(0.2 if self.val_size is None else self.val_size, self.fixed)
            self.model = training.finish(self.self_training, self.transductive).double()
        return Outcome(
            training.calibration,
            training.history,
            self._read(training.blocks),
            sum(map(len, training.folds)),
            training.build_seconds,
            self._counts(training.blocks),
            training.settings,
        )

    def fit_shard(self, shard: Shard, weights: np.ndarray, options: StreamOptions) -> Outcome:
        """The outcome's reading is of the shard's named documents."""
        started, progress = time.perf_counter(), self.progress and team.rank() == 0
        val_size = 0.05 if self.val_size is None else self.val_size
        training = MiniBatchTraining(
            self.graph, shard, weights, val_size, self.fixed, options, self.device, progress
        )
        training.prepare()
        build_seconds = time.perf_counter() - started
        training.run()
        self.model = training.model.double()
        named = self.graph.blocks(shard.tokens.select(np.arange(len(shard.ids))))
        counts = self._counts(named) | {
            "documents": len(shard.codes),
            "doc_word_edges": int(self.graph.holders(self.graph.words_).sum()),
        }
        return Outcome(
            training.calibration,
            training.history,
            self._read(named),
            int(training.held_out.sum()),
            build_seconds,
            counts,
            training.settings,
        )

    def tokenize(self, texts: list[Document]) -> Tokens:
        return self.graph.tokenize(texts)

    def read(self, texts: list[Document], vectors: np.ndarray) -> Reading:
        return self._read(self.graph.blocks(texts).with_features(vectors))

    def read_words(self) -> tuple[list[str], Reading]:
        """Each word is read as a document. Words come commonest first, and those rank higher."""
        words = self.graph.linked_words()
        tokens = Tokens(np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1), words)
        encoded = len(self.model.weight) - self.graph.vectors_.shape[1]
        reading = self._read(
            self.graph.blocks(tokens).with_features(np.zeros((len(words), encoded)))
        )
        scores = self._evidence(reading.scores) * np.log1p(self.graph.holders(words))[:, None]
        return words, reading._replace(scores=scores)

    def embed_topics(self) -> np.ndarray:
        words = self.read_words()[1].embeddings
        if self.topic_model is None:
            return words[:0]
        return normalize(self.topic_model.word_given_topic() @ words).astype(np.float32)

    def explain(self, text: Document, vector: np.ndarray, direction: np.ndarray) -> Parts:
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
        pull, *pulls = (gradient.cpu().numpy() for gradient in gradients)
        added = {
            edge: np.bincount(edges.edge_index[0].cpu(), w * p, len(data[edge[0]].n_id))
            for (edge, edges), w, p in zip(inputs.items(), weights, pulls, strict=True)
        }

        rank = self.graph.vectors_.shape[1]
        words = added["word", "in"] + added.get(("word", "spells"), 0)
        words = words + self._through_neighbours(tokens.words, weights[0], pull[0, :rank])
        parts = Parts(dict(zip(tokens.words, words.tolist(), strict=True)))
        for place, value in enumerate(added.get(("phrase", "in"), np.zeros(0)).tolist()):
            pair = self.graph.phrase(int(data["phrase"].n_id[place]))
            parts.phrases[" ".join(pair)] = value
            for word in pair:
                parts.words[word] += value / 2
        parts.topics = dict(enumerate(added.get(("topic", "in"), np.zeros(0)).tolist()))
        parts.encoder = float(x[0, rank:] @ pull[0, rank:])
        return parts

    def state_dict(self) -> dict[str, Any]:
        weights = {name: w.float().cpu().numpy() for name, w in self.model.state_dict().items()}
        return {"graph": self.graph.state_dict(), "model": weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.graph.load_state_dict(state["graph"])
        channels, classes = state["model"]["weight"].shape
        self.model = blank_model(self.graph.sizes, channels, classes, self.device)
        self.model.load_state_dict({name: torch.tensor(w) for name, w in state["model"].items()})
        self.model.double().requires_grad_(False)

    def _scores(self, blocks: Blocks) -> np.ndarray:
        """On a CPU this is the model's formula in SciPy, which for one document is much quicker."""
        if self.device.type != "cpu":
            return self.model(blocks.to_data().to(self.device)).cpu().numpy()
        scores = blocks.x @ self.model.weight.numpy() + self.model.bias.numpy()
        for (kind, relation, target), edges in blocks.edges.items():
            if relation == "in":
                heard = edges @ self.model.convs[kind].weight.numpy()[blocks.nodes[kind]]
                scores += (
                    blocks.edges["word", "spells", "document"] @ heard
                    if target == "word"
                    else heard
                )
        return scores

    def _read(self, blocks: Blocks) -> Reading:
        """An embedding joins what a document is about with what the model makes of it."""
        about, scores = blocks.x[:, : self.graph.vectors_.shape[1]], self._scores(blocks)
        evidence = self._evidence(scores)
        evidence /= np.maximum(np.linalg.norm(evidence, axis=1, keepdims=True), 1e-12)
        return Reading(
            scores, np.hstack([about, evidence], dtype=np.float32) / 2**0.5, blocks.usable
        )

    def _evidence(self, scores: np.ndarray) -> np.ndarray:
        scores = scores - self.model.bias.cpu().numpy()
        return scores - scores.mean(axis=1, keepdims=True)

    def _through_neighbours(
        self, words: list[str], weights: np.ndarray, pull: np.ndarray
    ) -> np.ndarray:
        rows = self.graph.vector_rows(words)
        sent = (weights * (rows >= 0))[:, None] * self.graph.vectors_[rows]
        return sent @ pull / max(float(np.linalg.norm(sent.sum(axis=0))), 1e-12)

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
