"""The classifier, and training and scoring models on text graphs."""

from tg_textgraph.classify.estimator import TextGraphClassifier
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
    "TextGraphClassifier",
    "train",
]
