"""Filing documents under a taxonomy, with few labels or none."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from tg_textgraph._errors import InputError, check_choice, listing, warn_of_wordless
from tg_textgraph._files import StrPath
from tg_textgraph._lazy import outside_inference_mode
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.taxonomy.filing.result import Filing
from tg_textgraph.taxonomy.filing.runs import Run
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import ROOT
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, number_copies, training_labels

MAX_TOPICS = 20_000
# Pseudo-labels are noisy, so the model leans on smooth features, and has no phrase nodes.
_GRAPH_OPTIONS: dict[str, Any] = {"phrases": False, "min_count": None}
_SENTENCE_SETTINGS = {"cost": 0.3, "graph_variance": 0.25}


@outside_inference_mode
def assign(
    texts: Corpus | Iterable[Document],
    taxonomy: SeedSource,
    labels: Iterable[Any] | None = None,
    *,
    encoder: StrPath | None = "sentence-transformers/all-MiniLM-L6-v2",
    min_fit: float = 1.0,
    graph_options: Mapping[str, Any] | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: bool = False,
    multi_label: bool = False,
) -> Filing:
    """File each document under a taxonomy, by the names and terms of its topics.

    Args:
        texts: The documents. The labels of a corpus's test rows are never read.
        taxonomy: A :class:`Taxonomy`, a file, a list of class names, or seeds in any other form.
        labels: For the documents that have any, a topic's name or path, or a list of them; and
            ``None`` for the others.
        encoder: A sentence encoder, or ``None`` to go by the corpus alone.
        min_fit: A factor on how close to a topic a document must be to be filed under it. Higher
            leaves more documents unfiled, and 0 files every one.
        multi_label: Give each document every topic that one of its sentences speaks of.

    The other arguments are as for :class:`~tg_textgraph.TextGraphClassifier`.

    Example:
        >>> texts = ["a ripe apple", "apple and plum", "a fast car", "car and bus"] * 5
        >>> filing = assign(texts, ["apple", "car"], encoder=None, min_fit=0)
        >>> [assignment.label for assignment in filing.assignments[:4]]
        ['apple', 'apple', 'car', 'car']
    """
    corpus, tree = as_corpus(texts, labels), read_tree(taxonomy)
    if not 2 <= len(tree) <= MAX_TOPICS:
        raise InputError(f"The taxonomy has {len(tree):,} topics. Give from 2 to {MAX_TOPICS:,}.")
    if not 0 <= min_fit < np.inf:
        raise InputError(f"min_fit must be 0 or more, not {min_fit!r}.")
    check_choice("multi_label", multi_label, [True, False])
    topics = Topics(tree)
    known = topics.members(list(training_labels(corpus, transductive=True).values()))
    parents = dict(
        zip(
            topics.labels,
            (topics.labels[p] if p >= 0 else ROOT for p in topics.parents),
            strict=True,
        )
    )
    settings = _SENTENCE_SETTINGS | ({"encoder_variance": 1.0} if encoder else {})
    classifier = TextGraphClassifier(
        encoder=encoder,
        hierarchy=None if multi_label else parents,
        val_size=0,
        graph_options=_GRAPH_OPTIONS | {"pieces": multi_label} | dict(graph_options or {}),
        model_options=settings if multi_label else None,
        encoder_options=encoder_options,
        seed=seed,
        device=device,
        progress=progress,
    )
    learner: Any = classifier.new_learner()
    if not learner.graph.word_edges:
        raise InputError("Topics reach documents through the word-word edges. Keep word_edges.")
    encode = classifier.new_encoder()
    with showing_progress(progress):
        # A model of sentences fits its graph again, and the topics keep the one of the documents.
        words = replace(learner.graph) if multi_label else learner.graph
        graph = TopicGraph(topics, words.fit(corpus), encode)
        firsts = enumerate(number_copies(corpus.texts))
        words.count_copies([corpus.texts[row] for row, first in firsts if row != first])
        if encode is None:
            _check_mentioned(graph, known)
        run = Run(tree, corpus, known, graph, classifier, learner, min_fit)
        filing = run.several_topics_each() if multi_label else run.one_topic_each()
    warn_of_wordless(int((~run.usable).sum()), len(corpus))
    return filing


def _check_mentioned(graph: TopicGraph, known: sparse.csr_array) -> None:
    unmentioned = graph.unmentioned(known)
    if len(unmentioned) == sum(not node.children for node in graph.topics.nodes):
        raise InputError("The corpus hardly uses any topic's words. Use its own, or an encoder.")
    if unmentioned:
        message = f"The corpus hardly uses the words of these topics: {listing(unmentioned)}."
        warnings.warn(message, stacklevel=4)
