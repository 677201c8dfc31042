"""The branches that would hold the documents which fit no topic."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from tg_textgraph.taxonomy.discovery import cluster
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, unit
from tg_textgraph.taxonomy.naming import Namer
from tg_textgraph.text.corpus import Document

_SMALLEST_BRANCH = 5
_MOST_CLUSTERS = 12
# The mean cosines, seen from the centre of the filed documents, above which clusters are one topic,
# and above which topics are parts of one subject.
_SAME_TOPIC = 0.75
_SAME_SUBJECT = 0.3


class Branch(NamedTuple):
    """A topic that the tree lacks.

    Attributes:
        rows: Its documents, with those of its children, the most typical first.
        children: Its subtopics, if its documents fall into several.
    """

    name: str
    terms: list[str]
    rows: list[int]
    children: list["Branch"]


def propose(
    graph: TopicGraph,
    texts: list[Document],
    vectors: np.ndarray,
    unfiled: np.ndarray,
    taken: list[str],
) -> list[Branch]:
    """Return a named branch for each subject of the ``unfiled`` rows, the largest first."""
    if len(unfiled) < _SMALLEST_BRANCH:
        return []
    filed = np.delete(vectors, unfiled, axis=0)
    centred = vectors - (filed if len(filed) else vectors).mean(axis=0)
    namer = Namer(texts, vectors, lambda terms: graph.vectors(terms).best, taken)

    def branch(parts: list[np.ndarray], among: np.ndarray | None = None) -> list[Branch]:
        """Return the branch of these groups of rows, or nothing if it is too small or nameless."""
        rows = np.concatenate(parts)
        naming = namer(rows, among) if len(rows) >= _SMALLEST_BRANCH else None
        if naming is None:
            return []
        typical = rows[np.argsort(-centred[rows] @ centred[rows].mean(axis=0), kind="stable")]
        children = [child for part in parts if len(parts) > 1 for child in branch([part], rows)]
        return [Branch(naming.name, naming.terms, typical.tolist(), children)]

    count = min(_MOST_CLUSTERS, len(unfiled) // (4 * _SMALLEST_BRANCH) + 1)
    clusters = [unfiled[group] for group in cluster(vectors[unfiled], count)]
    topics = [np.concatenate(parts) for parts in _alike(clusters, centred, _SAME_TOPIC)]
    return [found for parts in _alike(topics, centred, _SAME_SUBJECT) for found in branch(parts)]


def _alike(groups: list[np.ndarray], centred: np.ndarray, least: float) -> list[list[np.ndarray]]:
    """Return the groups in sets whose centroids have at least this mean cosine, largest first."""
    if len(groups) == 1:
        return [groups]
    directions = unit(np.array([centred[rows].mean(axis=0) for rows in groups]))
    merging = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - least
    )
    sets: dict[int, list[np.ndarray]] = {}
    for number, rows in zip(
        merging.fit_predict(1 - directions @ directions.T), groups, strict=True
    ):
        sets.setdefault(number, []).append(rows)
    return sorted(sets.values(), key=lambda parts: -sum(map(len, parts)))
