"""PyG datasets that download, build and cache text graphs."""

from tg_textgraph.datasets.benchmarks import MR, R8, R52, Ohsumed, TwentyNewsgroups
from tg_textgraph.datasets.document_graphs import DocumentGraphDataset
from tg_textgraph.datasets.text_graph import TextGraphDataset

__all__ = [
    "MR",
    "R8",
    "R52",
    "DocumentGraphDataset",
    "Ohsumed",
    "TextGraphDataset",
    "TwentyNewsgroups",
]
