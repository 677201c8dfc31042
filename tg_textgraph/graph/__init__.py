"""From texts to a PyG ``Data``. Nothing here knows of files or models."""

from tg_textgraph.graph.builder import TextGraphBuilder
from tg_textgraph.graph.data import graph_counts
from tg_textgraph.graph.nodes import Nodes
from tg_textgraph.graph.topics.model import TopicModel
from tg_textgraph.graph.transforms import LSAFeatures, ToHeteroData
from tg_textgraph.graph.word_graph import WordGraph

__all__ = [
    "LSAFeatures",
    "Nodes",
    "TextGraphBuilder",
    "ToHeteroData",
    "TopicModel",
    "WordGraph",
    "graph_counts",
]
