"""Layers and models. Nothing here knows of files or training loops."""

from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.nn.gated_conv import GatedGCNConv
from tg_textgraph.nn.models import GatedGCN, TextGCN

__all__ = ["GatedGCN", "GatedGCNConv", "TextGCN", "TextGCNConv"]
