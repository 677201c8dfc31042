"""The estimator's parameters as JSON, and back. Functions are never stored, only asked for."""

from collections.abc import Hashable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph.graph.options import CODE, OWN, json_option

_BY_LABEL = ("class_weight", "hierarchy")
_PLAIN = (str, int, float, bool, type(None))


def check_labels(classes: list[Hashable]) -> None:
    """Raise an error if a label is of a type that JSON cannot hold."""
    if odd := [c for c in classes if not isinstance(c, _PLAIN) or isinstance(c, Enum)]:
        raise InputError(f"Only text and numbers can be saved as labels, not {listing(odd)}.")


def to_json(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters as JSON values, without those that belong to one machine or run."""
    stored = {k: v for k, v in parameters.items() if k not in ("device", "progress")}
    for name in ("graph_options", "model_options", "encoder_options"):
        options = (stored[name] or {}).items()
        stored[name] = {k: json_option(k, v) for k, v in options if not _is_place(k, v)} or None
    for name in _BY_LABEL:
        if isinstance(stored[name], Mapping):  # JSON's keys could only be text.
            stored[name] = list(stored[name].items())
    if (encoder := stored["encoder"]) is not None:
        path = Path(encoder).expanduser()
        stored["encoder"] = str(path.resolve() if path.exists() else encoder)
    if _is_factory(stored["model"]):
        stored["model"] = OWN
    return stored


def from_json(
    stored: dict[str, Any], has_encoder: bool, replacements: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the stored parameters, with the user's code and the new places of files put in."""
    parameters = dict(stored)
    parameters |= {name: dict(stored[name]) for name in _BY_LABEL if isinstance(stored[name], list)}
    own = [name for name in CODE if (stored["graph_options"] or {}).get(name) == OWN]
    # A name that a file gives is never imported.
    if _is_factory(stored["model"]) and "model" not in replacements:
        raise InputError(
            "This classifier is a model of your own, and a bundle holds no code. Pass its factory "
            "again: load(folder, model=make), or --model module:make."
        )
    if missing := [name for name in own if name not in replacements]:
        raise InputError(
            f"This classifier was trained with your own {missing[0]}, and a bundle holds no code. "
            f"Pass it again in Python: TextGraphClassifier.load(folder, {missing[0]}=...)."
        )
    for name, value in replacements.items():
        if name in own:
            parameters["graph_options"][name] = value
        elif (name == "encoder" and has_encoder) or (name == "model" and _is_factory(stored[name])):
            parameters[name] = value
        elif name == "cache" and has_encoder:
            parameters["encoder_options"] = (stored["encoder_options"] or {}) | {name: value}
        else:
            raise InputError(f"This classifier has no {name} to replace.")
    return parameters


def _is_factory(model: Any) -> bool:
    return model is not None and (not isinstance(model, str) or ":" in model)


def _is_place(name: str, value: Any) -> bool:
    return name == "cache" and not isinstance(value, bool)
