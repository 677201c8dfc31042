"""The learner behind each model's name."""

from tg_textgraph.classify.gcn.learner import GCNLearner
from tg_textgraph.classify.learner import Learner
from tg_textgraph.classify.linear.learner import LinearLearner

MODELS: dict[str, type[Learner]] = {
    "skip-gcn": LinearLearner,
    "text-gcn": GCNLearner,
    "gated-gcn": GCNLearner,
}
