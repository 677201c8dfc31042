"""Training, scoring and explaining models on text graphs."""

from tg_textgraph.classify.evaluation.comparison import Comparison
from tg_textgraph.classify.evaluation.held_out import Evaluation
from tg_textgraph.classify.evaluation.runs import compare
from tg_textgraph.classify.evaluation.scores import PathScores, Scores
from tg_textgraph.classify.evaluation.suspects import suspect_labels
from tg_textgraph.classify.explanation import Embeddings, Explanation
from tg_textgraph.classify.gcn.training import Schedule, train
from tg_textgraph.classify.history import History

__all__ = [
    "Comparison",
    "Embeddings",
    "Evaluation",
    "Explanation",
    "History",
    "PathScores",
    "Schedule",
    "Scores",
    "compare",
    "suspect_labels",
    "train",
]
