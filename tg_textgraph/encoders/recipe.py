"""How a model's authors turn its hidden states into one vector: the pooling, and a prefix."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tg_textgraph._errors import check_choice
from tg_textgraph.encoders.hub import read_json

POOLINGS = ("mean", "cls", "max", "lasttoken", "weightedmean")
# The prefixes that these families' model cards ask for in classification. No file holds them.
_PREFIXES = {
    r"(^|-)e5-(small|base|large)(?!.*instruct)": "query: ",
    r"nomic-embed-text": "classification: ",
}


@dataclass(frozen=True)
class Recipe:
    """Without ``pools_prefix``, the prefix is read, but left out of the pooling."""

    pooling: str = "mean"
    prefix: str = ""
    pools_prefix: bool = True

    def __post_init__(self) -> None:
        check_choice("pooling", self.pooling, POOLINGS)


def read_recipe(name: str, revision: str | None, download: bool = False) -> Recipe | None:
    """From sentence-transformers' files, or ``None`` if the hub's local cache does not tell."""
    if (modules := read_json(name, "modules.json", revision, download)) is None:
        return None
    pooling, settings = dict[str, Any](), dict[str, Any]()
    for module in modules:
        if module["type"].endswith("Pooling"):
            pooling = read_json(name, f"{module['path']}/config.json", revision, download) or {}
            settings = (
                read_json(name, "config_sentence_transformers.json", revision, download) or {}
            )
    # Newer files name the mode, and older ones have a flag for each.
    flags = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on is True]
    named = [str(pooling.get("pooling_mode")), *(flag.partition("_")[0] for flag in flags)]
    mode = next((mode for mode in named if mode in POOLINGS), "mean")
    return Recipe(mode, _prefix(name, settings), pooling.get("include_prompt", True))


def _prefix(name: str, settings: dict) -> str:
    """A query's prefix is for every text only where the documents have one too, as in E5."""
    prompts = {key.lower(): text for key, text in (settings.get("prompts") or {}).items() if text}
    wanted = ["classification", str(settings.get("default_prompt_name")).lower()]
    wanted += ["query"] if prompts.keys() & {"document", "passage"} else []
    known = [
        text for family, text in _PREFIXES.items() if re.search(family, Path(name).name.lower())
    ]
    return next(iter([prompts[key] for key in wanted if key in prompts] + known), "")
