"""The learner behind each model's name, and behind a user's factory."""

from __future__ import annotations

import importlib.util
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph.classify.learner import Learner, LearnerOptions

if TYPE_CHECKING:
    from tg_textgraph.classify.gcn.recipes import Factory

_GCN, _MODULE = "gcn.learner:GCNLearner", "gcn.modules:ModuleLearner"
#: Each is imported when it is asked for, since all but the first need torch.
MODELS = {
    "skip-gcn": "linear.learner:LinearLearner",
    **dict.fromkeys(["text-gcn", "gated-gcn"], _GCN),
    **dict.fromkeys(["sgc", "ssgc", "wide-mlp", "bert-gcn"], _MODULE),
    "texting": "gcn.documents:DocumentGraphLearner",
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
    kind = _MODULE if options.factory else MODELS[options.model]
    if kind == _GCN and options.graph_options.get("relations"):
        kind = "gcn.learner:PaperLearner"
    learner = pkgutil.resolve_name(f"tg_textgraph.classify.{kind}")(options)
    if options.device not in ("auto", "cpu"):
        _ = learner.device  # Choosing a device refuses one that is not there.
    return learner
