"""The construction of PyG graphs from texts, independent of any model."""

from typing import TYPE_CHECKING

from tg_textgraph._lazy import on_first_use

if TYPE_CHECKING:
    from tg_textgraph.graph.builder import TextGraphBuilder
    from tg_textgraph.graph.data import graph_counts
    from tg_textgraph.graph.nodes import Nodes
    from tg_textgraph.graph.relations import Relation, edge_type_ids
    from tg_textgraph.graph.sampling import WeightedSampler
    from tg_textgraph.graph.topics.model import TopicModel
    from tg_textgraph.graph.transforms import LSAFeatures, ToHeteroData
    from tg_textgraph.graph.word_graph import WordGraph

__all__ = [
    "LSAFeatures",
    "Nodes",
    "Relation",
    "TextGraphBuilder",
    "ToHeteroData",
    "TopicModel",
    "WeightedSampler",
    "WordGraph",
    "edge_type_ids",
    "graph_counts",
]
__getattr__, __dir__ = on_first_use(
    __name__,
    TextGraphBuilder="builder",
    graph_counts="data",
    Nodes="nodes",
    Relation="relations",
    edge_type_ids="relations",
    WeightedSampler="sampling",
    TopicModel="topics.model",
    LSAFeatures="transforms",
    ToHeteroData="transforms",
    WordGraph="word_graph",
)
