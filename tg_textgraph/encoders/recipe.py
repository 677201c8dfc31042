"""The pooling and the prefix with which a model's authors turn a text into one vector."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tg_textgraph._errors import check_choice
from tg_textgraph.encoders.hub import read_json

# The poolings, in the order in which sentence-transformers concatenates them.
_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
POOLINGS = tuple(_FLAGS.values())
# The prefixes that these families' model cards ask for in classification. No file holds them.
_PREFIXES = {
    r"(^|-)e5-(small|base|large)(?!.*instruct)": "query: ",
    r"nomic-embed-text": "classification: ",
}


@dataclass(frozen=True)
class Recipe:
    """How a model turns a text into one vector. A saved model may leave out default fields."""

    #: Several poolings are joined by "+", and their vectors are concatenated.
    pooling: str = "mean"
    prefix: str = ""
    #: Whether the prefix's tokens are pooled too. The model reads them in either case.
    pools_prefix: bool = True
    lower_case: bool = False
    #: Whether the model's further modules, such as Dense, follow the pooling.
    has_head: bool = False
    #: Whether a long text's vector also holds excerpts of what follows its opening.
    excerpts: bool = False

    def __post_init__(self) -> None:
        for pooling in self.poolings:
            check_choice("pooling", pooling, POOLINGS)

    @property
    def poolings(self) -> list[str]:
        return str(self.pooling).split("+")


def read_recipe(name: str, revision: str | None, download: bool = False) -> Recipe | None:
    """Return the recipe in the model's sentence-transformers files, or ``None`` if not cached."""
    if (modules := read_json(name, "modules.json", revision, download)) is None:
        return None
    pooling = dict[str, Any]()
    settings = dict[str, Any]()
    reading = dict[str, Any]()
    for module in modules:
        if module_kind(module) == "Pooling":
            pooling = read_json(name, f"{module['path']}/config.json", revision, download)
            settings = read_json(name, "config_sentence_transformers.json", revision, download)
            reading = read_json(name, "sentence_bert_config.json", revision, download)
    if pooling is None:
        return None
    return Recipe(
        pooling=_pooling(pooling),
        prefix=_prefix(name, settings or {}),
        pools_prefix=pooling.get("include_prompt", True),
        lower_case=bool((reading or {}).get("do_lower_case")),
        has_head=bool(head_modules(modules)),
    )


def module_kind(module: Mapping[str, Any]) -> str:
    """Return the class name of an entry of ``modules.json``."""
    return module["type"].rpartition(".")[2]


def head_modules(modules: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return the modules other than the transformer and the pooling that change the vector."""
    found = [m for m in modules if module_kind(m) not in ("Transformer", "Pooling", "Dropout")]
    # Every vector is normalised at the end anyway.
    while found and module_kind(found[-1]) == "Normalize":
        found.pop()
    return found


def _pooling(config: Mapping[str, Any]) -> str:
    """Return the pooling's name, from a newer file's name or from an older file's flags."""
    flagged = [mode for flag, mode in _FLAGS.items() if config.get(f"pooling_mode_{flag}")]
    modes = config.get("pooling_mode") or flagged or "mean"
    return modes if isinstance(modes, str) else "+".join(modes)


def _prefix(name: str, settings: dict) -> str:
    """Return the prefix to put before every text, or an empty string.

    A model's query prefix is used only if it has a document prefix too, as E5 does.
    """
    prompts = {key.lower(): text for key, text in (settings.get("prompts") or {}).items() if text}
    wanted = ["classification", str(settings.get("default_prompt_name")).lower()]
    wanted += ["query"] if prompts.keys() & {"document", "passage"} else []
    known = [
        text for family, text in _PREFIXES.items() if re.search(family, Path(name).name.lower())
    ]
    return next(iter([prompts[key] for key in wanted if key in prompts] + known), "")
