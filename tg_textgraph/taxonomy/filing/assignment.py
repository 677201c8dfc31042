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
from tg_textgraph.classify.default.plan import LinearPlan
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.plan import make_plan
from tg_textgraph.encoders.choice import encoder_for
from tg_textgraph.graph import WordGraph
from tg_textgraph.taxonomy.filing.documents import EncodedCorpus
from tg_textgraph.taxonomy.filing.missing import Branch, propose
from tg_textgraph.taxonomy.filing.one_topic import place_one_topic, train_one_topic
from tg_textgraph.taxonomy.filing.result import Assignment, Filing
from tg_textgraph.taxonomy.filing.several_topics import place_several_topics, train_several_topics
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, unit
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import ROOT, Taxonomy
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, number_copies, training_labels

MAX_TOPICS = 20_000
# Pseudo-labels are noisy, so the model leans on smooth features, and has no phrase nodes.
GRAPH_OPTIONS: dict[str, Any] = {"phrases": False, "min_count": None}
_SENTENCE_SETTINGS = {"cost": 0.3, "graph_variance": 0.25}


@outside_inference_mode
def assign(
    texts: Corpus | Iterable[Document],
    taxonomy: SeedSource,
    labels: Iterable[Any] | None = None,
    *,
    encoder: StrPath | None = "auto",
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
        encoder: A sentence encoder, or ``None`` to go by the corpus alone. ``"auto"`` is
            all-MiniLM-L6-v2 for English, and else paraphrase-multilingual-MiniLM-L12-v2.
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
    corpus = as_corpus(texts, labels)
    tree = read_tree(taxonomy)
    if not 2 <= len(tree) <= MAX_TOPICS:
        raise InputError(f"The taxonomy has {len(tree):,} topics. Give from 2 to {MAX_TOPICS:,}.")
    if not 0 <= min_fit < np.inf:
        raise InputError(f"min_fit must be 0 or more, not {min_fit!r}.")
    check_choice("multi_label", multi_label, [True, False])
    topics = Topics(tree)
    known = topics.members(list(training_labels(corpus, transductive=True).values()))
    parents = [ROOT if parent < 0 else topics.labels[parent] for parent in topics.parents]
    if encoder == "auto":
        encoder = encoder_for(corpus.texts)
    settings = _SENTENCE_SETTINGS | ({"encoder_variance": 1.0} if encoder else {})
    classifier = TextGraphClassifier(
        encoder=encoder,
        hierarchy=None if multi_label else dict(zip(topics.labels, parents, strict=True)),
        val_size=0,
        graph_options=GRAPH_OPTIONS | {"pieces": multi_label} | dict(graph_options or {}),
        model_options=settings if multi_label else None,
        encoder_options=encoder_options,
        seed=seed,
        device=device,
        progress=progress,
    )
    plan = make_plan(classifier.get_params(deep=False))
    assert isinstance(plan, LinearPlan)
    if not plan.graph.word_edges:
        raise InputError("Topics reach documents through the word-word edges. Keep word_edges.")
    loaded_encoder = plan.options.load_encoder()
    is_original = number_copies(corpus.texts) == np.arange(len(corpus))
    with showing_progress(progress):
        graph = TopicGraph(topics, _fit_word_graph(plan, corpus, is_original), loaded_encoder)
        if loaded_encoder is None:
            _check_mentioned(graph, known)
        documents = EncodedCorpus.of(corpus, known, is_original, graph, by_sentence=multi_label)
        if multi_label:
            model = train_several_topics(plan, documents, min_fit)
            placed = place_several_topics(model, documents)
            assignments = [own.first for own in placed]
            places = [own.places for own in placed]
            evidence = [own.evidence for own in placed]
        else:
            model = train_one_topic(plan.options, documents, min_fit)
            assignments = place_one_topic(model, documents)
            places = [[assignment] if assignment.path else [] for assignment in assignments]
            evidence = None
        branches = _missing_branches(tree, documents, assignments)
    warn_of_wordless(int((~documents.usable).sum()), len(corpus))
    classifier.model_ = model
    return Filing(
        taxonomy=tree,
        corpus=corpus,
        assignments=assignments,
        classifier=classifier,
        _graph=graph,
        places=places,
        evidence=evidence,
        missing=branches,
    )


def _fit_word_graph(plan: LinearPlan, corpus: Corpus, is_original: np.ndarray) -> WordGraph:
    """Return the word graph of the whole documents, in which copies of a text count as one."""
    graph = replace(plan.graph).fit(corpus)
    graph.count_copies([corpus.texts[row] for row in np.flatnonzero(~is_original)])
    return graph


def _missing_branches(
    tree: Taxonomy, documents: EncodedCorpus, assignments: list[Assignment]
) -> list[Branch]:
    """Return the branches that would hold the readable documents which were filed nowhere."""
    vectors = documents.vectors.best
    if documents.features.by_sentence:
        starts = np.flatnonzero(np.diff(documents.owners, prepend=-1))
        vectors = unit(np.add.reduceat(vectors, starts))
    unfiled = np.flatnonzero(documents.usable & [not place.path for place in assignments])
    taken = [*(node.name for node in tree), *tree.rejected]
    return propose(documents.graph, documents.corpus.texts, vectors, unfiled, taken)


def _check_mentioned(graph: TopicGraph, known: sparse.csr_array) -> None:
    """Warn of the topics whose words the corpus hardly uses, or raise an error if all are such."""
    unmentioned = graph.unmentioned(known)
    if len(unmentioned) == sum(not node.children for node in graph.topics.nodes):
        raise InputError("The corpus hardly uses any topic's words. Use its own, or an encoder.")
    if unmentioned:
        message = f"The corpus hardly uses the words of these topics: {listing(unmentioned)}."
        warnings.warn(message, stacklevel=4)
