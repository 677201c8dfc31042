"""Training, scoring and explaining models on text graphs."""

from typing import TYPE_CHECKING

from tg_textgraph._history import History
from tg_textgraph._lazy import on_first_use

if TYPE_CHECKING:
    from tg_textgraph.classify.evaluation.comparison import Comparison
    from tg_textgraph.classify.evaluation.held_out import Evaluation
    from tg_textgraph.classify.evaluation.runs import compare
    from tg_textgraph.classify.evaluation.scores import PathScores, Scores
    from tg_textgraph.classify.evaluation.suspects import suspect_labels
    from tg_textgraph.classify.explanation import Embeddings, Explanation
    from tg_textgraph.classify.gnn.training import Schedule, train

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
__getattr__, __dir__ = on_first_use(
    __name__,
    Comparison="evaluation.comparison",
    Evaluation="evaluation.held_out",
    compare="evaluation.runs",
    PathScores="evaluation.scores",
    Scores="evaluation.scores",
    suspect_labels="evaluation.suspects",
    Embeddings="explanation",
    Explanation="explanation",
    Schedule="gnn.training",
    train="gnn.training",
)
