"""A tree as arrays over its numbered nodes."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from tg_textgraph.taxonomy.tree import Node


class TreeArrays:
    """The structure of a tree as arrays.

    The root is node 0. The other nodes follow in the order of iterating over a taxonomy, so a
    parent always has a lower number than its children.

    Attributes:
        nodes: The nodes, by number.
        parents: The number of each node's parent, or -1 for the root.
        depths: The number of edges between each node and the root.
        children: A ``[nodes, nodes]`` matrix with 1 where the column is a child of the row.
        subtrees: A ``[nodes, nodes]`` matrix with 1 where the column is the row or lies below it.
    """

    def __init__(self, root: "Node") -> None:
        self.nodes: list[Node] = []
        lineages: list[list[int]] = []  # For each node, the numbers from the root down to it.

        def visit(node: "Node", ancestors: list[int]) -> None:
            lineage = [*ancestors, len(self.nodes)]
            self.nodes.append(node)
            lineages.append(lineage)
            for child in node.children:
                visit(child, lineage)

        visit(root, [])
        numbers = np.arange(len(self.nodes))
        self.parents = np.array([-1] + [lineage[-2] for lineage in lineages[1:]])
        self.depths = np.array([len(lineage) - 1 for lineage in lineages])
        self.children = self._matrix(self.parents[1:], numbers[1:])
        self.subtrees = self._matrix(np.concatenate(lineages), np.repeat(numbers, self.depths + 1))

    def _matrix(self, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
        size = len(self.nodes)
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array((ones, (rows, columns)), shape=(size, size))
