"""Named kinds of edges that users add to a graph's built-in ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, check_choice, check_integer
from tg_textgraph.graph.data import node_type_names
from tg_textgraph.graph.nodes import NODE_TYPES

#: A function from a list of words or texts to one vector for each.
Vectors = Callable[[list[str]], Any]
EdgeType = tuple[str, str, str]

#: The name of the relations that every graph has.
BUILT_IN = "to"
_COSINES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Relation:
    """Undirected edges between two types of node, for a builder's ``relations``.

    Args:
        source: ``"document"``, ``"word"`` or ``"topic"``.
        target: The type of the other end, which may be the same.
        weights: A function from the sources and the targets to a ``[sources, targets]`` matrix,
            dense or sparse, in which 0 is no edge. It gets two lists of strings: the documents'
            texts, the words, or the topics' numbers. A weight must depend on its pair alone. Within
            one type, an edge has the larger weight of its two directions. In place of the function
            you may give the matrix itself, and new documents then get no such edges.

    Example:
        >>> from tg_textgraph.graph import TextGraphBuilder, edge_type_ids
        >>> def rhyme(first, second):
        ...     return [[a[1:] == b[1:] for b in second] for a in first]
        >>> builder = TextGraphBuilder(relations={"rhymes": Relation("word", "word", rhyme)})
        >>> edge_type_ids(builder.build(["fat cat", "old dog"]))["word", "rhymes", "word"]
        3
    """

    source: str
    target: str
    weights: Any

    def __post_init__(self) -> None:
        check_choice("source", self.source, NODE_TYPES)
        check_choice("target", self.target, NODE_TYPES)

    @classmethod
    def nearest(cls, vectors: Vectors, k: int = 10, among: str = "word") -> "Relation":
        """Return a relation from each word or document to its ``k`` nearest by cosine.

        ``vectors`` is a function from strings to vectors, such as an encoder. A cosine of 0 or
        less gives no edge.
        """
        check_integer("k", k, 1)
        return cls(among, among, _Nearest(vectors, k))

    def matrix(self, name: str, sources: list[str], targets: list[str]) -> sparse.coo_array:
        given = self.weights(sources, targets) if callable(self.weights) else self.weights
        matrix = sparse.coo_array(given, dtype=np.float32, copy=True)
        if matrix.shape != (len(sources), len(targets)):
            raise InputError(
                f"The relation {name!r} has weights of the shape {matrix.shape}, but there are "
                f"{len(sources)} {self.source}s and {len(targets)} {self.target}s."
            )
        if not ((matrix.data >= 0) & (matrix.data < np.inf)).all():
            raise InputError(f"The relation {name!r} has weights that are negative or not finite.")
        matrix.eliminate_zeros()
        return matrix

    def edges_to(
        self, name: str, known: list[str], new: list[str], both_ways: bool
    ) -> sparse.coo_array:
        """Return the edges ``[known, new]`` from the nodes at the other end to new documents.

        Among documents, ``both_ways`` also counts the direction from a new one to a known one.
        """
        if self.target != "document":
            return self.matrix(name, new, known).T
        matrix = self.matrix(name, known, new)
        # Which new documents are nearest to a known one would depend on their batch.
        if both_ways and self.source == "document" and not isinstance(self.weights, _Nearest):
            return matrix.maximum(self.matrix(name, new, known).T).tocoo()
        return matrix


@dataclass(frozen=True)
class _Nearest:
    vectors: Vectors
    k: int

    def __call__(self, sources: list[str], targets: list[str]) -> sparse.coo_array:
        same = sources is targets
        parts = []
        known = torch.from_numpy(normalize(self.vectors(sources))).float()
        asked = known if same else torch.from_numpy(normalize(self.vectors(targets))).float()
        for rows in torch.arange(len(asked)).split(max(1, _COSINES_AT_ONCE // len(known))):
            cosines = asked[rows] @ known.T
            if same:
                cosines[torch.arange(len(rows)), rows] = 0
            parts.append(cosines.topk(min(self.k, len(known))))
        weights, found = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
        ends = found.ravel(), np.repeat(np.arange(len(asked)), found.shape[1])
        return sparse.coo_array((weights.ravel().clip(0), ends), (len(known), len(asked)))


def edge_type_ids(data: Data) -> dict[EdgeType, int]:
    """Return the ids in ``data.edge_type``, by ``(source type, relation, target type)``.

    The builder's own relations are named ``"to"``. A links column ``cites`` gives ``"cites"``, and
    ``"rev_cites"`` for the opposite direction. Edges that you add by hand under a new id,
    between types that already have a relation, are named ``"to_ID"``.
    """
    if len(data.edge_type) != data.num_edges:
        raise InputError(
            f"There are {data.num_edges} edges, but {len(data.edge_type)} edge types. A transform "
            "has added or removed edges without their edge_type."
        )
    kinds = node_type_names(data)
    count = len(kinds)
    names = data.get("relation_names", {})
    found = dict[EdgeType, int]()
    for key in edge_keys(data).bincount().nonzero().view(-1).tolist():
        number = key // count**2
        source = key // count % count
        target = key % count
        edge = kinds[source], names.get(number, BUILT_IN), kinds[target]
        found[(edge[0], f"{edge[1]}_{number}", edge[2]) if edge in found else edge] = number
    return found


def edge_keys(data: Data) -> torch.Tensor:
    """Return one number for each edge, which encodes its ``edge_type`` and its nodes' types."""
    kinds = data.node_type.int()
    count = len(node_type_names(data))
    sources = kinds[data.edge_index[0]]
    targets = kinds[data.edge_index[1]]
    return (data.edge_type.int() * count + sources) * count + targets


def add_edges(data: Data, blocks: Mapping[EdgeType, tuple[sparse.coo_array, int, int]]) -> None:
    """Add the matrices' entries to the graph as edges, in place.

    Each matrix comes with the node numbers of its first row and its first column.
    """
    ids = edge_type_ids(data)
    size = data.num_edges
    others = set(data.edge_attrs()) - {"edge_index", "edge_weight", "edge_type"}
    ends = [data.edge_index]
    weights = [data.edge_weight]
    types = [data.edge_type]
    for edge, (matrix, first_row, first_column) in blocks.items():
        if matrix.nnz:
            number = ids.setdefault(edge, max(ids.values(), default=-1) + 1)
            if edge[1] != BUILT_IN:
                data.relation_names = data.get("relation_names", {}) | {number: edge[1]}
            found = np.stack([matrix.row + first_row, matrix.col + first_column])
            ends.append(torch.from_numpy(found).to(data.edge_index))
            weights.append(torch.from_numpy(matrix.data).to(data.edge_weight))
            types.append(data.edge_type.new_full([matrix.nnz], number))
    data.edge_index = torch.cat(ends, dim=1)
    data.edge_weight = torch.cat(weights)
    data.edge_type = torch.cat(types)
    for name in others:
        data[name] = padded(data[name], len(data.edge_type) - size)


def padded(values: Any, count: int, fill: int = 0) -> Any:
    """Return a tensor with ``count`` more rows of ``fill``, or a list with more ``None``."""
    if isinstance(values, list):
        return values + [None] * count
    values = torch.as_tensor(values)
    return torch.cat([values, values.new_full((count, *values.shape[1:]), fill)])
