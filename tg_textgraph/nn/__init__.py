"""Layers and models. Nothing here knows of files or training loops."""

from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.nn.models import TextGCN

__all__ = ["TextGCN", "TextGCNConv"]
