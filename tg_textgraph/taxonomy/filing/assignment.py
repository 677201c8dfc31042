"""Filing documents under a taxonomy, with few labels or none."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_options, listing, warn_of_wordless
from tg_textgraph._files import StrPath, write_csv
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.features import optional_encoder
from tg_textgraph.classify.linear.pseudo_labels import confident
from tg_textgraph.graph import Nodes, WordGraph
from tg_textgraph.graph.targets import Targets
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import ROOT, Taxonomy, name_key
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, training_labels

MAX_TOPICS = 2000
PATH_SEPARATOR = " > "
# Pseudo-labels are noisy, so the model leans on smooth features, and has no phrase nodes.
_GRAPH_OPTIONS: dict[str, Any] = {"phrases": False, "min_count": None}
_GRAPH_VARIANCE, _ENCODER_VARIANCE = 2.4, 2.0
_TOTAL_COST, _LEAST_COST = 100, 0.02
_FIRST_SHARE = 0.8
_LABEL_WEIGHT = 20.0


class Assignment(NamedTuple):
    """Where one document goes. If it fits nowhere, ``label`` is ``None`` and ``path`` is empty."""

    id: str
    label: str | None
    path: tuple[str, ...]
    confidence: float


@dataclass(frozen=True)
class Filing:
    """A corpus, filed.

    Attributes:
        assignments: One per document, in input order.
        classifier: It files further documents, and can be saved.
    """

    taxonomy: Taxonomy
    corpus: Corpus
    assignments: list[Assignment]
    classifier: TextGraphClassifier
    _graph: TopicGraph = field(repr=False)

    def __str__(self) -> str:
        """The tree, with the number of documents at or below each topic."""
        rows, unfiled = self.documents(), sum(a.label is None for a in self.assignments)
        tree = self.taxonomy.outline(lambda node: f"{len(rows[node.name]):,}")
        return f"{tree}\nFit nowhere: {unfiled:,} of {len(self.assignments):,} documents"

    def terms(self, row: int, count: int = 5) -> list[str]:
        """The words that contributed most to the place of the document at this position."""
        if (label := self.assignments[row].label) is None:
            return []
        text = self.corpus.texts[row]
        below = [label, *(node.name for node in self.taxonomy[label].descendants())]
        shares = dict(
            zip(self.classifier.classes_, self.classifier.predict_proba([text])[0], strict=True)
        )
        why = self.classifier.explain(text, max(below, key=shares.__getitem__), neighbours=0)
        return [word for word, value in why.words[:count] if value > 0]

    def documents(self) -> dict[str, list[int]]:
        """By topic, the positions of the documents at or below it, the most confident first."""
        found: dict[str, list[int]] = {node.name: [] for node in self.taxonomy}
        for row in np.argsort([-a.confidence for a in self.assignments], kind="stable").tolist():
            for name in self.assignments[row].path:
                found[name].append(row)
        return found

    def save_csv(self, path: StrPath, terms: bool = False) -> None:
        """Write ``id,label,path,confidence``, and if asked, the deciding ``terms``."""
        rows = (
            [a.id, a.label or "", PATH_SEPARATOR.join(a.path), f"{a.confidence:.4f}"]
            + (["; ".join(self.terms(row))] if terms else [])
            for row, a in enumerate(self.assignments)
        )
        write_csv(path, [["id", "label", "path", "confidence", "terms"][: 4 + terms], *rows])

    def to_data(self) -> tuple[Data, Nodes]:
        """The graph of documents, words and topics, and the names of its nodes.

        ``y`` has each document's topic, as a position in ``nodes.topics``, and ``train_mask``
        marks the documents that have one.
        """
        data, nodes = self._graph.to_data()
        number = {name: i for i, name in enumerate(nodes.topics)}
        y = np.array([-1 if a.label is None else number[a.label] for a in self.assignments])
        return Targets([*nodes.topics], y, np.where(y < 0, "", "train")).attach(data), nodes


def assign(
    texts: Corpus | Iterable[Document],
    taxonomy: SeedSource,
    labels: Iterable[str | None] | None = None,
    *,
    encoder: StrPath | None = "sentence-transformers/all-MiniLM-L6-v2",
    min_fit: float = 1.0,
    graph_options: Mapping[str, Any] | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Filing:
    """File each document under a taxonomy, by the names and terms of its topics.

    Args:
        texts: The documents. The labels of a corpus's test rows are never read.
        taxonomy: A :class:`Taxonomy`, a file, a list of class names, or seeds in any other form.
        labels: A topic's name for the documents that have one, and ``None`` for the others.
        encoder: A sentence encoder, or ``None`` to go by the corpus alone.
        min_fit: How many standard deviations closer than a random word its nearest topic must be,
            or a document teaches the model what fits nowhere. 0 files every document.

    The other arguments are as for :class:`~tg_textgraph.TextGraphClassifier`.

    Example:
        >>> texts = ["a ripe apple", "apple and plum", "a fast car", "car and bus"] * 5
        >>> filing = assign(texts, ["apple", "car"], encoder=None, min_fit=0)
        >>> [assignment.label for assignment in filing.assignments[:4]]
        ['apple', 'apple', 'car', 'car']
    """
    corpus, tree = as_corpus(texts, labels), _read(taxonomy)
    if not 0 <= min_fit < np.inf:
        raise InputError(f"min_fit must be 0 or more, not {min_fit!r}.")
    names, known = [node.name for node in tree], _known_topics(corpus, tree)
    cost = float(np.clip(_TOTAL_COST / len(corpus), _LEAST_COST, 1))
    settings = {"cost": cost, "graph_variance": _GRAPH_VARIANCE}
    settings |= {"encoder_variance": _ENCODER_VARIANCE} if encoder else {}
    graph_options = _GRAPH_OPTIONS | dict(graph_options or {})
    classifier = TextGraphClassifier(
        encoder=encoder,
        hierarchy={c.name: ROOT if p is tree.root else p.name for p, c in tree.edges()},
        val_size=0,
        graph_options=graph_options,
        model_options=settings,
        encoder_options=encoder_options,
        transductive=True,
        seed=seed,
        device=device,
        progress=progress,
    )
    check_options("skip-gcn", graph_options, WordGraph)
    words = WordGraph(**graph_options, seed=seed)
    if not words.word_edges:
        raise InputError("Topics reach documents through the word-word edges. Keep word_edges.")
    encode = optional_encoder(encoder, encoder_options, device)
    with showing_progress(progress):
        tokens = words.tokenize(corpus)
        graph = TopicGraph(corpus, tokens, tree, words.fit(tokens), encode)
    if encoder is None and (unmentioned := graph.unmentioned(known)):
        if len(unmentioned) == sum(not node.children for node in tree):
            raise InputError(
                "The corpus hardly uses any topic's words. Use its own, or an encoder."
            )
        warnings.warn(
            f"The corpus hardly uses the words of these topics: {listing(unmentioned)}.",
            stacklevel=2,
        )

    pseudo_labels = np.full(len(corpus), -1)
    pseudo_labels[graph.usable] = confident(graph.affinity(known)[graph.usable], _FIRST_SHARE)
    if min_fit:
        pseudo_labels[graph.usable & (graph.closeness(known) < min_fit)] = len(names)
    choices = [*names, ROOT]
    first = [
        None if topic < 0 else choices[topic] for topic in np.where(known < 0, pseudo_labels, known)
    ]
    # Each topic node trains too, as a document that holds its terms.
    rows = Corpus([*corpus.texts, *graph.texts], [*first, *names], ids=[*corpus.ids, *names])
    weights = np.append(np.where(known < 0, 1, _LABEL_WEIGHT), np.ones(len(names)))
    classifier.learn(rows, None, None, weights)
    warn_of_wordless(int((~graph.usable).sum()), len(corpus))

    found = classifier.decide(classifier.label_distributions_[: len(corpus)])
    paths: dict[str | None, tuple[str, ...]] = {None: ()}
    for parent, child in tree.edges():
        paths[child.name] = (*(() if parent is tree.root else paths[parent.name]), child.name)
    assignments = []
    for name, topic, label, confidence in zip(corpus.ids, known, *found, strict=True):
        if topic >= 0 and names[topic] not in paths[label]:  # The user's own label stands.
            label, confidence = names[topic], 1.0
        assignments.append(Assignment(name, label, paths[label], float(confidence)))
    return Filing(tree, corpus, assignments, classifier, graph)


def _read(source: SeedSource) -> Taxonomy:
    tree = read_tree(source)
    if not 2 <= len(tree) <= MAX_TOPICS:
        raise InputError(f"The taxonomy has {len(tree)} topics. Give from 2 to {MAX_TOPICS}.")
    return tree


def _known_topics(corpus: Corpus, tree: Taxonomy) -> np.ndarray:
    """The position of each labelled document's topic, or -1."""
    if corpus.multi_label:
        raise InputError("A document is filed in one place, but some have several labels.")
    number = {name_key(node.name): i for i, node in enumerate(tree)}
    labels = training_labels(corpus, transductive=True).values()
    topics = {label: number.get(name_key(str(label)), -1) for label in labels if label is not None}
    if strange := [label for label, topic in topics.items() if topic < 0]:
        warnings.warn(
            f"These labels name no topic, and are ignored: {listing(strange)}.", stacklevel=3
        )
    return np.array([topics.get(label, -1) for label in labels])
