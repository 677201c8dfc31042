"""A corpus, filed."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.data import Data

from tg_textgraph._files import StrPath
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.held_out import labelled_test_rows
from tg_textgraph.classify.evaluation.scores import PathScores
from tg_textgraph.classify.explanation import ranked
from tg_textgraph.graph import Nodes
from tg_textgraph.graph.targets import Targets
from tg_textgraph.storage.files import write_table
from tg_textgraph.taxonomy.filing.missing import Branch
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph
from tg_textgraph.taxonomy.tree import Taxonomy
from tg_textgraph.text.corpus import PATH_SEPARATOR, Corpus


class Assignment(NamedTuple):
    """Where one document goes. If it fits nowhere, ``label`` is ``None`` and ``path`` is empty.

    ``label`` is the topic's name or, if another topic has the same, its path.
    """

    id: str
    label: str | None
    path: tuple[str, ...]
    confidence: float


@dataclass(frozen=True)
class Filing:
    """A corpus, filed.

    Attributes:
        assignments: One per document, in input order. Of several topics, it has the likeliest.
        classifier: It files further documents, and can be saved.
        places: For each document, an :class:`Assignment` for every topic, the likeliest first.
        evidence: With ``multi_label``, for each document the sentence that shows each label.
        missing: The branches proposed for documents that fit nowhere, the largest first. Each has
            a ``name``, ``terms``, and its documents' positions as ``rows``.
    """

    taxonomy: Taxonomy
    corpus: Corpus
    assignments: list[Assignment]
    classifier: TextGraphClassifier
    _graph: TopicGraph = field(repr=False)
    places: list[list[Assignment]] = field(default_factory=list, repr=False)
    evidence: list[dict[str, str]] | None = field(default=None, repr=False)
    missing: list[Branch] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if not self.places:
            self.places.extend([a] if a.path else [] for a in self.assignments)

    def __str__(self) -> str:
        """The tree, with the number of documents at or below each topic."""
        counts = dict(zip(map(id, self.taxonomy), map(len, self.documents().values()), strict=True))
        tree, unfiled = (
            self.taxonomy.outline(lambda node: f"{counts[id(node)]:,}"),
            self.places.count([]),
        )
        lines = [tree, f"Fit nowhere: {unfiled:,} of {len(self.assignments):,} documents"]
        lines += [
            f"  {len(rows):,} might go under: {', '.join(terms[:4])}"
            for _, terms, rows in self.missing
        ]
        return "\n".join(lines)

    @cached_property
    def scores(self) -> PathScores | None:
        """On the corpus's labelled test rows, if it has any."""
        if not (rows := labelled_test_rows(self.corpus)):
            return None
        paths = [[PATH_SEPARATOR.join(place.path) for place in self.places[row]] for row in rows]
        predicted: list[Any] = paths if self.evidence else [next(iter(own), None) for own in paths]
        return PathScores.of(
            [self._graph.topics.as_paths(self.corpus.labels[row]) for row in rows], predicted
        )

    def terms(self, row: int, count: int = 5) -> list[str]:
        """The words that contributed most to the place of the document at this position."""
        if (label := self.assignments[row].label) is None:
            return []
        learner, classes = self.classifier.fitted.learner, self.classifier.classes_
        text = self.evidence[row].get(label) if self.evidence else None
        direction = (classes == label).astype(float)
        if not self.evidence:  # Its rivals are the other topics. The first class is nowhere.
            direction[1:] -= direction[1:].mean()
        no_vector = np.zeros((1, learner.features.mean.size))
        words = learner.explain(text or self.corpus.texts[row], no_vector, direction).words
        return [word for word, value in ranked(words)[:count] if value > 0]

    def documents(self) -> dict[str, list[int]]:
        """By label, the positions of the documents at or below it, the most confident first."""
        topics = self._graph.topics
        found: dict[tuple[str, ...], dict[int, None]] = {path: {} for path in topics.paths}
        by_confidence = sorted(
            (-place.confidence, row, place.path)
            for row, own in enumerate(self.places)
            for place in own
        )
        for _, row, path in by_confidence:
            for depth in range(1, len(path) + 1):
                found[path[:depth]][row] = None
        return dict(zip(topics.labels, map(list, found.values()), strict=True))

    def save_csv(self, path: StrPath, terms: bool = False) -> None:
        """Write ``id,label,path,confidence``, the deciding ``terms`` if asked, and ``evidence``.

        Several labels are joined by a bar, and so are their paths and sentences, in the same order.
        A file whose name ends in ``.jsonl`` gets JSON Lines, in which no cell is altered.
        """
        header = [
            "id",
            "label",
            "path",
            "confidence",
            *["terms"] * terms,
            *["evidence"] * bool(self.evidence),
        ]

        def record(row: int) -> dict[str, Any]:
            first = self.assignments[row]
            paths = {place.label: PATH_SEPARATOR.join(place.path) for place in self.places[row]}
            cells = first._asdict() | {"path": paths.get(first.label, "")}
            if terms:
                cells["terms"] = "; ".join(self.terms(row))
            if self.evidence:
                cells |= {"label": list(paths), "path": paths, "evidence": self.evidence[row]}
            return cells

        write_table(path, map(record, range(len(self.corpus))), header)

    def save_missing(self, path: StrPath) -> None:
        """Write ``id,branch,terms`` for each document that has a proposed branch."""
        ids, header = self.corpus.ids, ["id", "branch", "terms"]
        rows = (
            (ids[row], name, "; ".join(terms)) for name, terms, own in self.missing for row in own
        )
        write_table(path, (dict(zip(header, row, strict=True)) for row in rows), header)

    def to_data(self) -> tuple[Data, Nodes]:
        """The graph of documents, words and topics, and the names of its nodes.

        ``y`` has each document's topic, as a position in ``nodes.topics``, and ``train_mask``
        marks the documents that have one.
        """
        data, nodes = self._graph.to_data(self.corpus)
        number = {name: i for i, name in enumerate(nodes.topics)}
        y = np.array([-1 if a.label is None else number[a.label] for a in self.assignments])
        return Targets([*nodes.topics], y, np.where(y < 0, "", "train")).attach(data), nodes
