"""The graph of documents and words that a module is trained on, and attaching texts to it."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.attachment import renumbered
from tg_textgraph.graph.data import wordless_documents
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.links import Links


@dataclass(frozen=True, kw_only=True)
class CorpusGraph:
    """A graph of the training documents, with the builder that made it.

    Attributes:
        short: Whether the texts were short, which changes the builder's defaults.
        nodes: The node at which each training document is scored.
        ids: The name of each training document.
        facts: The sizes that a factory may ask for, such as ``num_nodes`` and ``num_classes``.
        vectors_as_x: Whether an encoder's vectors are in ``data.x``, and not ``data.features``.
    """

    builder: TextGraphBuilder
    short: bool
    data: Data
    nodes: Tensor
    ids: list[str]
    facts: dict[str, Any]
    vectors_as_x: bool

    def with_vectors(self, vectors: Tensor, inner: np.ndarray) -> Self:
        """Return a copy in which the training documents have these vectors.

        ``inner`` lists the documents that the builder was given, which are the first nodes. Where
        those are scored at a second node, both nodes get the vector.
        """
        data = self._set_vectors(self.data, self.nodes, vectors)
        if self.nodes.min():
            first = torch.arange(len(inner), device=self.nodes.device)
            data = self._set_vectors(data, first, vectors[inner])
        return replace(self, data=data)

    def attach(
        self, texts: list[Document], vectors: np.ndarray, links: Links | None
    ) -> tuple[Data, np.ndarray]:
        """Return the graph with these documents as its last nodes, and which of them are usable.

        That takes a known word, a link or a known name.
        """
        edges = self.builder.document_edges(texts)
        data = self.builder.attach_edges(self.data, edges, texts, links)
        nodes = torch.arange(self.data.num_nodes, data.num_nodes, device=self.nodes.device)
        if self.data.num_nodes > len(self.builder.nodes_):  # Attached documents share one input.
            data.x[nodes] = self.data.x[-1]
        usable = edges.sum(axis=1) > 0
        if links is not None:
            usable = ~wordless_documents(data)[nodes].cpu().numpy()
        return self._set_vectors(data, nodes, torch.from_numpy(vectors)), usable

    def named(self, data: Data, first: Tensor, names: list[str]) -> Data:
        """Return a copy of ``data`` that names every node, and starts with the nodes ``first``."""
        first = first.cpu()
        every = np.full(data.num_nodes, "", object)
        every[: len(self.builder.nodes_)] = [node.name for node in self.builder.nodes_]
        every[self.nodes.cpu()] = self.ids
        every[first] = names
        others = np.delete(np.arange(len(every)), first)
        order = torch.cat([first, torch.from_numpy(others)])
        shown = renumbered(data, order)
        shown.name = every[order].tolist()
        return shown

    def _set_vectors(self, data: Data, nodes: Tensor, vectors: Tensor) -> Data:
        """Return a copy with these nodes' vectors. As in BertGCN, words and topics have zeros."""
        data = copy.copy(data)
        if not vectors.size(1):
            return data
        name = "x" if self.vectors_as_x else "features"
        if name not in data or not data[name].is_floating_point():
            data[name] = data.edge_weight.new_zeros(data.num_nodes, vectors.size(1))
        data[name] = data[name].index_copy(0, nodes, vectors.to(data[name]))
        return data
