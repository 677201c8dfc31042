"""The edges that links and named nodes add to a graph of documents and words.

Beside a document's TF-IDF edges, a link of weight 1 would change nothing. So the edges of a column
share one weight, at which they add a fixed part to the degree of the documents that have any.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse

from tg_textgraph._errors import check_stored, is_list_of
from tg_textgraph.graph.links import Joins, LinkGraph
from tg_textgraph.graph.nodes import NODE_TYPES, Nodes
from tg_textgraph.graph.relations import BUILT_IN, EdgeType
from tg_textgraph.text.links import Links

_PART_OF_DEGREE = 0.5


@dataclass(frozen=True)
class LinkEdges:
    """The links and names of a graph's documents, with the weight of each column's edges."""

    graph: LinkGraph
    link_weights: list[float]
    node_weights: list[float]

    @classmethod
    def fit(cls, links: Links, degree: float) -> Self:
        """Return the edges for documents whose other edges weigh ``degree``, on average."""
        graph = LinkGraph.fit(links)

        def weight(edges: sparse.csr_array) -> float:
            linked = int(np.count_nonzero(edges.sum(axis=1)))
            return float(_PART_OF_DEGREE * degree * max(linked, 1) / max(edges.sum(), 1))

        return cls(
            graph=graph,
            link_weights=[weight(matrix + matrix.T) for matrix in graph.links.values()],
            node_weights=[weight(matrix) for matrix in graph.nodes.values()],
        )

    @property
    def names(self) -> dict[str, list[str]]:
        """The names of the nodes of each type that a column adds."""
        return {_node_type(column): names for column, names in self.graph.names.items()}

    @property
    def relations(self) -> list[str]:
        """The names of the edge types of the links."""
        return [name for column in self.graph.links for name in (column, _reverse(column))]

    def blocks(self, nodes: Nodes) -> dict[EdgeType, tuple[sparse.coo_array, int, int]]:
        """Return each type's edges, with the node numbers of their first row and first column."""
        found = {}
        for (name, links), weight in zip(self.graph.links.items(), self.link_weights, strict=True):
            matrix = (weight * links).tocoo()
            found["document", name, "document"] = matrix, 0, 0
            found["document", _reverse(name), "document"] = matrix.T, 0, 0
        for (name, named), weight in zip(self.graph.nodes.items(), self.node_weights, strict=True):
            matrix = (weight * named).tocoo()
            kind = _node_type(name)
            found["document", BUILT_IN, kind] = matrix, 0, nodes.slice(kind).start
            found[kind, BUILT_IN, "document"] = matrix.T, nodes.slice(kind).start, 0
        return found

    def blocks_to(self, joins: Joins, nodes: Nodes) -> dict[EdgeType, tuple[sparse.coo_array, int]]:
        """Return each type's edges ``[sources, new documents]``, with its first source's number."""
        found = {}
        for (name, links), weight in zip(self.graph.links.items(), self.link_weights, strict=True):
            if links.nnz:  # Otherwise, a model that was trained on the graph lacks these types.
                found["document", name, "document"] = (weight * joins.incoming[name]).tocoo().T, 0
                reverse = (weight * joins.outgoing[name]).tocoo().T
                found["document", _reverse(name), "document"] = reverse, 0
        for (name, named), weight in zip(joins.nodes.items(), self.node_weights, strict=True):
            kind = _node_type(name)
            found[kind, BUILT_IN, "document"] = (weight * named).tocoo().T, nodes.slice(kind).start
        return found

    def state_dict(self, private: bool) -> dict[str, Any]:
        """Return tensors and plain values. If ``private``, a name of one document is hashed."""
        state = self.graph.state_dict(private)
        state = {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        return state | {"link_weights": self.link_weights, "node_weights": self.node_weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return the edges whose :meth:`state_dict` is given."""
        check_stored(weights=is_list_of(state["link_weights"] + state["node_weights"], float))
        return cls(LinkGraph.from_state(state), state["link_weights"], state["node_weights"])


def _reverse(column: str) -> str:
    """Return the name of the edges that run against the links, as PyG's ``ToUndirected`` does."""
    return f"rev_{column}"


def _node_type(column: str) -> str:
    return f"{column}_column" if column in NODE_TYPES else column
