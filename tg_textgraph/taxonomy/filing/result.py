"""The result of filing a corpus under a taxonomy."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.data import Data

from tg_textgraph._columns import kept_names, level_cells, level_names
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
    """The place of each document of a corpus in a taxonomy, as :func:`assign` returns it.

    Attributes:
        assignments: Each document's place, in input order. Of several places, it is the likeliest.
        classifier: The trained model, which files further documents and can be saved.
        places: For each document, an :class:`Assignment` for every topic, the likeliest first.
        evidence: With ``multi_label``, for each document the sentence that shows each label.
        missing: The branches proposed for documents that fit nowhere, the largest first. Each has
            a ``name``, ``terms``, its documents' positions as ``rows``, and ``children`` like it.
    """

    taxonomy: Taxonomy
    corpus: Corpus
    assignments: list[Assignment]
    classifier: TextGraphClassifier
    _graph: TopicGraph = field(repr=False)
    places: list[list[Assignment]] = field(repr=False)
    evidence: list[dict[str, str]] | None = field(repr=False)
    missing: list[Branch] = field(repr=False)

    def __str__(self) -> str:
        """Return the tree, with the number of documents at or below each topic."""
        by_node = zip(self.taxonomy, self.documents().values(), strict=True)
        counts = {id(node): len(rows) for node, rows in by_node}
        lines = [
            self.taxonomy.outline(lambda node: f"{counts[id(node)]:,}"),
            f"Fit nowhere: {self.places.count([]):,} of {len(self.assignments):,} documents",
        ]
        for branch in self.missing:
            lines.append(f"  {len(branch.rows):,} might go under: {', '.join(branch.terms[:4])}")
            lines += [f"    {len(child.rows):,} of them: {child.name}" for child in branch.children]
        return "\n".join(lines)

    @cached_property
    def scores(self) -> PathScores | None:
        """The scores on the corpus's labelled test rows, or ``None`` if it has none."""
        if not (rows := labelled_test_rows(self.corpus)):
            return None
        paths = [[PATH_SEPARATOR.join(place.path) for place in self.places[row]] for row in rows]
        predicted: list[Any] = paths if self.evidence else [next(iter(own), None) for own in paths]
        return PathScores.of(
            [self._graph.topics.as_paths(self.corpus.labels[row]) for row in rows], predicted
        )

    def terms(self, row: int, count: int = 5) -> list[str]:
        """Return the words that contributed most to the place of the document at this position."""
        if (label := self.assignments[row].label) is None:
            return []
        model = self.classifier.model_
        direction = np.zeros(len(model.labels.classes))
        if label in model.labels.positions:
            direction[model.labels.positions[label]] = 1
        text = self.corpus.texts[row]
        if self.evidence:
            text = self.evidence[row].get(label) or text
        else:  # The topic is compared with the other topics. The first class stands for nowhere.
            direction[1:] -= direction[1:].mean()
        no_vector = np.zeros((1, model.scorer.encoder_width))
        words = model.scorer.explain(text, no_vector, direction).words
        return [word for word, value in ranked(words)[:count] if value > 0]

    def documents(self) -> dict[str, list[int]]:
        """Return, by label, the positions of the documents at or below it, the surest first."""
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

        After those come ``level_1``, ``level_2`` and so on, and the corpus's ``kept`` columns.
        Several labels are joined by a bar, and so are their paths and sentences, in the same order.
        A file whose name ends in ``.jsonl`` gets JSON Lines, in which no cell is altered.
        """
        header = ["id", "label", "path", "confidence"]
        if terms:
            header.append("terms")
        if self.evidence:
            header.append("evidence")
        depth = max(map(len, self._graph.topics.paths))
        header += level_names(depth)
        kept = kept_names(self.corpus.kept, header)

        def record(row: int) -> dict[str, Any]:
            first = self.assignments[row]
            paths = {place.label: PATH_SEPARATOR.join(place.path) for place in self.places[row]}
            cells = first._asdict() | {"path": paths.get(first.label, "")}
            if terms:
                cells["terms"] = "; ".join(self.terms(row))
            if self.evidence:
                cells |= {"label": list(paths), "path": paths, "evidence": self.evidence[row]}
            own = [place.path for place in self.places[row]]
            cells |= level_cells(own, depth, several=bool(self.evidence))
            return cells | {new: self.corpus.kept[old][row] for old, new in kept.items()}

        write_table(path, map(record, range(len(self.corpus))), [*header, *kept.values()])

    def save_counts(self, path: StrPath) -> None:
        """Write ``label,path,level,documents,own,share`` for each topic, parents first.

        ``documents`` are those at or below the topic, ``own`` those at the topic itself, and
        ``share`` is the former's part of the corpus. A last row, with no label, counts the
        documents that fit nowhere.
        """
        own = Counter(place.path for places in self.places for place in places)
        own[()] = self.places.count([])
        totals = {label: len(rows) for label, rows in self.documents().items()}
        topics = self._graph.topics
        rows = [*zip(totals, topics.paths, totals.values(), strict=True), (None, (), own[()])]
        records = [
            {
                "label": label,
                "path": PATH_SEPARATOR.join(names),
                "level": len(names),
                "documents": total,
                "own": own[names],
                "share": total / len(self.corpus),
            }
            for label, names, total in rows
        ]
        write_table(path, records, list(records[0]))

    def save_missing(self, path: StrPath) -> None:
        """Write ``id,branch,terms,subtopic`` for each document that has a proposed branch."""
        children = [child for branch in self.missing for child in branch.children]
        subtopics = {row: child.name for child in children for row in child.rows}
        records = (
            {
                "id": self.corpus.ids[row],
                "branch": branch.name,
                "terms": "; ".join(branch.terms),
                "subtopic": subtopics.get(row, ""),
            }
            for branch in self.missing
            for row in branch.rows
        )
        write_table(path, records, ["id", "branch", "terms", "subtopic"])

    def to_data(self) -> tuple[Data, Nodes]:
        """Return the graph of documents, words and topics, and the names of its nodes.

        ``y`` has each document's topic, as a position in ``nodes.topics``, and ``train_mask``
        marks the documents that have one.
        """
        data, nodes = self._graph.to_data(self.corpus)
        number = {name: i for i, name in enumerate(nodes.topics)}
        y = np.array([-1 if a.label is None else number[a.label] for a in self.assignments])
        return Targets([*nodes.topics], y, np.where(y < 0, "", "train")).attach(data), nodes
