"""From texts to a PyG ``Data``. Nothing here knows of files or models."""

from tg_textgraph.graph.builder import TextGraphBuilder
from tg_textgraph.graph.data import graph_counts
from tg_textgraph.graph.nodes import Nodes

__all__ = ["Nodes", "TextGraphBuilder", "graph_counts"]
