"""From texts to a PyG ``Data``. Nothing here knows of files or models."""

from tg_textgraph.graph.builder import TextGraphBuilder
from tg_textgraph.graph.data import graph_counts
from tg_textgraph.graph.lda import TopicModel
from tg_textgraph.graph.nodes import Nodes
from tg_textgraph.graph.transforms import LSAFeatures, ToHeteroData

__all__ = ["LSAFeatures", "Nodes", "TextGraphBuilder", "ToHeteroData", "TopicModel", "graph_counts"]
