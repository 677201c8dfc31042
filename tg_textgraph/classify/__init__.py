"""Training models on text graphs, and scoring them."""

from tg_textgraph.classify.recipe import Recipe, Result
from tg_textgraph.classify.scores import Scores
from tg_textgraph.classify.training import History, Schedule, train

__all__ = ["History", "Recipe", "Result", "Schedule", "Scores", "train"]
