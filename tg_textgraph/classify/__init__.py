"""Training, scoring and explaining models on text graphs."""

from tg_textgraph.classify.evaluation import Evaluation
from tg_textgraph.classify.explanation import Embeddings, Explanation
from tg_textgraph.classify.scores import Scores
from tg_textgraph.classify.training import History, Schedule, train

__all__ = [
    "Embeddings",
    "Evaluation",
    "Explanation",
    "History",
    "Schedule",
    "Scores",
    "train",
]
