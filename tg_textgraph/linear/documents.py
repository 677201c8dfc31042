"""The default model's graph of documents, which new documents join.

Its nodes are the training documents, followed by the names of each node column. A document receives
edges from its nearest documents, from those that it is linked with, and from its names.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph._errors import check_stored, is_list_of
from tg_textgraph.graph.links import Joins, LinkGraph
from tg_textgraph.linear.matrix import NEIGHBOUR, FeatureMatrix
from tg_textgraph.linear.space import DocumentSpace
from tg_textgraph.text.links import Links

#: The name of the relation between a document and its nearest documents.
NEAREST = "nearest"
_COSINES_AT_ONCE = 2**22
# A copy of a document tells nothing new, so it is no neighbour. Nor is the document itself.
_COSINE_OF_A_COPY = 0.9999

#: By relation, the edges as ``[documents, nodes]``.
Relations = dict[str, sparse.csr_array]


@dataclass(frozen=True, kw_only=True)
class DocumentGraph:
    """What a new document needs to find its neighbours among the training documents.

    Attributes:
        ids: The id of each document node.
        anchors: The document nodes among which the nearest are sought. Their number is bounded, so
            an exact search takes linear time.
        vectors: The anchors' vectors in the ``space``, at half precision.
        neighbours: How many of the nearest documents send an edge.
        links: The documents' links and names, if they have any.
        strengths: The factor on each relation's edges.
    """

    space: DocumentSpace
    ids: list[str]
    anchors: np.ndarray
    vectors: np.ndarray
    neighbours: int
    links: LinkGraph | None
    strengths: dict[str, float]

    def __len__(self) -> int:
        return len(self.ids) + sum(len(names) for names in self._names.values())

    def join(self, matrix: FeatureMatrix, links: Links | None) -> FeatureMatrix:
        """Return the matrix of new documents with a block of their edges from this graph."""
        relations = {NEAREST: self.nearest(self.space(matrix), matrix.usable)}
        if self.links is not None and links is not None:
            relations |= self.linked(self.links.join(links))
        return with_neighbours(matrix, self.adjacency(relations))

    def nearest(self, vectors: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
        """Return the edges from each usable document's nearest anchors. A row sums to 1, or to 0.

        An edge weighs what its cosine exceeds that of the next anchor by. So the weights change
        smoothly with the document, and ties need no breaking.
        """
        count = min(self.neighbours + 1, len(self.anchors))
        nodes = np.empty((len(vectors), count), np.int64)
        cosines = np.empty(nodes.shape)
        rounded = self._unit_vectors.astype(np.float32)
        step = max(1, _COSINES_AT_ONCE // len(rounded))
        for start in range(0, len(vectors), step):
            rows = slice(start, start + step)
            rough = vectors[rows].astype(np.float32) @ rounded.T
            rough[rough > _COSINE_OF_A_COPY] = -1
            nodes[rows] = np.argpartition(rough, -count, axis=1)[:, -count:]
            cosines[rows] = np.einsum("nd,nkd->nk", vectors[rows], self._unit_vectors[nodes[rows]])
        cosines[cosines > _COSINE_OF_A_COPY] = -1
        weights = (cosines - np.maximum(cosines.min(axis=1, keepdims=True), 0)).clip(0)
        weights = normalize(weights * usable[:, None], "l1")
        offsets = np.arange(len(vectors) + 1) * count
        entries = weights.ravel(), self.anchors[nodes].ravel(), offsets
        return sparse.csr_array(entries, shape=(len(vectors), len(self)))

    def linked(self, joins: Joins) -> Relations:
        """Return the edges of links and names. A row of ``n`` edges sums to the root of ``n``."""
        blocks = {}
        for column in joins.outgoing:
            blocks[f"links to ({column})"] = joins.outgoing[column], 0
            blocks[f"linked from ({column})"] = joins.incoming[column], 0
        first_node = len(self.ids)
        for column, names in self._names.items():
            blocks[f"shares ({column})"] = joins.nodes[column], first_node
            first_node += len(names)
        relations = {}
        for name, (edges, first_node) in blocks.items():
            entries = edges.data, edges.indices + first_node, edges.indptr
            edges = sparse.csr_array(entries, shape=(edges.shape[0], len(self)), dtype=np.float64)
            relations[name] = normalize(edges, "l2")
        return relations

    def adjacency(self, relations: Relations) -> sparse.csr_array:
        """Return the sum of the relations at their strengths. A row sums to 1, or to 0."""
        total = sum(self.strengths[name] * edges for name, edges in relations.items())
        return normalize(total, "l1")

    def of_every_node(self, values: np.ndarray) -> np.ndarray:
        """Return the documents' values, and below them the mean of each name's documents."""
        return np.vstack([values, *(members @ values for members in self._members)])

    def name(self, node: int) -> str:
        """Return a document's id, or a name with its column."""
        return self._node_names[node]

    def without_idle_nodes(self, messages: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the graph and the messages without the nodes that no new document can reach."""
        if self.links is not None:
            return self, messages
        ids = [self.ids[node] for node in self.anchors]
        return replace(self, ids=ids, anchors=np.arange(len(ids))), messages[self.anchors]

    def state_dict(self) -> dict[str, Any]:
        """Return the arrays and plain values that a bundle stores."""
        return {
            "space": vars(self.space),
            "ids": self.ids,
            "anchors": self.anchors,
            "vectors": self.vectors,
            "neighbours": self.neighbours,
            "links": None if self.links is None else self.links.state_dict(),
            "strengths": self.strengths,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return the graph whose :meth:`state_dict` is given."""
        links = state["links"] and LinkGraph.from_state(state["links"])
        restored: dict[str, Any] = {"space": DocumentSpace(**state["space"]), "links": links}
        graph = cls(**state | restored)
        strengths = list(graph.strengths.values())
        check_stored(
            document_ids=is_list_of(graph.ids, str) and graph.anchors.max() < len(graph.ids),
            neighbours=type(graph.neighbours) is int and graph.neighbours > 0,
            strengths=is_list_of(strengths, float) and all(0 <= value <= 1 for value in strengths),
        )
        return graph

    @property
    def _names(self) -> dict[str, list[str]]:
        return {} if self.links is None else self.links.names

    @cached_property
    def _node_names(self) -> list[str]:
        named = [f"{column}: {name}" for column, names in self._names.items() for name in names]
        return [*self.ids, *named]

    @cached_property
    def _members(self) -> list[sparse.csr_array]:
        """For each node column, ``[names, documents]`` with rows that sum to 1."""
        columns = () if self.links is None else self.links.nodes.values()
        return [normalize(members.T.tocsr(), "l1") for members in columns if members.shape[1]]

    @cached_property
    def _unit_vectors(self) -> np.ndarray:
        return normalize(self.vectors.astype(np.float64))


def with_neighbours(matrix: FeatureMatrix, adjacency: sparse.csr_array) -> FeatureMatrix:
    """Return the matrix with a block of these edges. A document that has an edge is usable."""
    adjacency.eliminate_zeros()
    nodes = np.unique(adjacency.indices)
    return replace(
        matrix,
        factors=matrix.factors | {NEIGHBOUR: [adjacency[:, nodes]]},
        nodes=matrix.nodes | {NEIGHBOUR: nodes},
        usable=matrix.usable | (np.diff(adjacency.indptr) > 0),
    )
