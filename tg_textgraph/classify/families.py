"""The names of the models, and the code that checks, loads and trains each of them."""

import pkgutil
from typing import Any, NamedTuple


class Family(NamedTuple):
    """Models that share their code. Each part is named, and is imported only when it is used.

    That keeps torch out of a program that only predicts with the default model.
    """

    #: A subclass of ``Plan``.
    plan: str
    #: A function from such a plan and a ``TrainingSet`` to a ``Model``.
    train: str


LINEAR = Family("default.plan:LinearPlan", "default.training:train_linear")
#: Modules on one graph of documents and words. A user's own factory is of this family.
CORPUS_GRAPH = Family("gnn.plan:GraphPlan", "gnn.fitting:train_on_corpus_graph")
#: Modules on one graph for each document.
DOCUMENT_GRAPHS = Family("gnn.documents:TextINGPlan", "gnn.documents:train_on_document_graphs")

MODELS = {
    "skip-gcn": LINEAR,
    "text-gcn": CORPUS_GRAPH,
    "gated-gcn": CORPUS_GRAPH,
    "sgc": CORPUS_GRAPH,
    "ssgc": CORPUS_GRAPH,
    "wide-mlp": CORPUS_GRAPH,
    "bert-gcn": CORPUS_GRAPH,
    "texting": DOCUMENT_GRAPHS,
}
#: The encoder of a model that needs one. Such a model fine-tunes it unless told not to.
ENCODERS = {"bert-gcn": "sentence-transformers/all-MiniLM-L6-v2"}


def import_part(name: str) -> Any:
    """Return the class or function that a field of a :class:`Family` names."""
    return pkgutil.resolve_name(f"tg_textgraph.classify.{name}")
