"""Layers and models, independent of files and training loops."""

from tg_textgraph.nn.acceleration import accelerate
from tg_textgraph.nn.baselines import SGC, SSGC, BertGCN, TextING, WideMLP
from tg_textgraph.nn.conv import TextGCNConv
from tg_textgraph.nn.gated_conv import GatedGCNConv
from tg_textgraph.nn.models import GatedGCN, TextGCN
from tg_textgraph.nn.propagation import Propagation
from tg_textgraph.nn.relation import RelationClassifier
from tg_textgraph.nn.skip import SkipGCN
from tg_textgraph.text.terms.statement import Statement

__all__ = [
    "SGC",
    "SSGC",
    "BertGCN",
    "GatedGCN",
    "GatedGCNConv",
    "Propagation",
    "RelationClassifier",
    "SkipGCN",
    "Statement",
    "TextGCN",
    "TextGCNConv",
    "TextING",
    "WideMLP",
    "accelerate",
]
