"""The learner behind each model's name, and behind a user's factory."""

import importlib.util
import pkgutil
import sys
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph.classify.gcn.documents import DocumentGraphLearner
from tg_textgraph.classify.gcn.learner import GCNLearner, PaperLearner
from tg_textgraph.classify.gcn.modules import ModuleLearner
from tg_textgraph.classify.gcn.recipes import RECIPES, Factory
from tg_textgraph.classify.learner import Learner, LearnerOptions
from tg_textgraph.classify.linear.learner import LinearLearner

MODELS: dict[str, type[Learner]] = {
    "skip-gcn": LinearLearner,
    "text-gcn": GCNLearner,
    "gated-gcn": GCNLearner,
    **dict.fromkeys(RECIPES, ModuleLearner),
    "texting": DocumentGraphLearner,
}
#: The encoder of a model that needs one, and fine-tunes it unless told not to.
ENCODERS = {"bert-gcn": "sentence-transformers/all-MiniLM-L6-v2"}


def resolve(model: Any) -> tuple[str, Factory | None]:
    """A model's name and, if it is the user's own, its factory."""
    if callable(model):
        return getattr(getattr(model, "func", model), "__name__", type(model).__name__), model
    if not isinstance(model, str) or (model not in MODELS and ":" not in model):
        raise InputError(
            f"model must be one of {listing(MODELS, 30)}, or a factory of your own, given as a "
            f"function or as module:function, not {model!r:.60}."
        )
    try:
        return model, None if model in MODELS else _imported(model)
    except (ImportError, AttributeError, ValueError, OSError) as error:
        raise InputError(f"Cannot import the factory {model}: {error}.") from error


def _imported(name: str) -> Factory:
    """``MODULE:FACTORY``, or ``FILE.py:FACTORY``. A file is a module named after its whole path."""
    module, _, factory = name.rpartition(":")
    if not module.endswith(".py"):
        return pkgutil.resolve_name(name)
    if (path := str(Path(module).expanduser().resolve())) not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(path, path)
        loaded = sys.modules[path] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(loaded)
        except BaseException:
            del sys.modules[path]
            raise
    return getattr(sys.modules[path], factory)


def create_learner(options: LearnerOptions) -> Learner:
    kind = ModuleLearner if options.factory else MODELS[options.model]
    if kind is GCNLearner and options.graph_options.get("relations"):
        kind = PaperLearner
    return kind(options)
