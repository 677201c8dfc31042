"""The modules that follow the pooling in a sentence-transformers model."""

import pickle
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from tg_textgraph._errors import InputError
from tg_textgraph.encoders import hub
from tg_textgraph.encoders.recipe import head_modules, module_kind

_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid", "LeakyReLU", "ELU")
_POOLED = "sentence_embedding"
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class Dense(torch.nn.Module):
    """A linear layer and its activation, with the parameter names of sentence-transformers."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        activation = config.get("activation_function", "torch.nn.Tanh")
        package, _, kind = activation.rpartition(".")
        if not package.startswith("torch.nn") or kind not in _ACTIVATIONS:
            raise ValueError(f"its activation {activation} is not supported")
        ends = config.get("module_input_name"), config.get("module_output_name")
        if not set(ends) <= {None, _POOLED}:
            raise ValueError("it has a Dense module that does not act on the pooled vector")
        in_features = config["in_features"]
        out_features = config["out_features"]
        self.linear = torch.nn.Linear(in_features, out_features, bias=config.get("bias", True))
        self.activation = getattr(torch.nn, kind)()
        self.residual: torch.nn.Module | None = None
        if config.get("use_residual") and in_features == out_features:
            self.residual = torch.nn.Identity()
        elif config.get("use_residual"):
            self.residual = torch.nn.Linear(in_features, out_features, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        out = self.activation(self.linear(x))
        return out if self.residual is None else out + self.residual(x)


class LayerNorm(torch.nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(config["dimension"])

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x)


class Normalize(torch.nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x)


_WITH_WEIGHTS = {"Dense": Dense, "LayerNorm": LayerNorm}


def load_head(name: str, revision: str | None, width: int) -> torch.nn.Sequential:
    """Return the model's frozen modules that follow a pooling of this width.

    No code from the model's files is run.
    """
    modules = head_modules(_read_json(name, "modules.json", revision))
    # Initialising layers must not change the caller's random state.
    with torch.random.fork_rng([]):
        head = torch.nn.Sequential(*(_load_module(name, revision, module) for module in modules))
    try:
        head(torch.zeros(1, width))
    except RuntimeError as error:
        raise InputError(
            f"The modules of {name} do not take the {width} numbers that this pooling gives. "
            "Leave pooling to the model."
        ) from error
    return head.requires_grad_(False)


def _read_json(name: str, file: str, revision: str | None) -> Any:
    hub.fetch_first(name, [file], revision)
    return hub.read_json(name, file, revision)


def _load_module(name: str, revision: str | None, entry: Mapping[str, Any]) -> torch.nn.Module:
    kind = module_kind(entry)
    if kind == "Normalize":
        return Normalize()
    if kind not in _WITH_WEIGHTS:
        raise InputError(
            f"The model {name} has a {kind} module, which is not supported, so its vectors would "
            "not be its own. For its transformer alone, give a copy without modules.json."
        )
    config = _read_json(name, f"{entry['path']}/config.json", revision)
    path = hub.fetch_first(name, [f"{entry['path']}/{file}" for file in _WEIGHT_FILES], revision)
    try:
        module = _WITH_WEIGHTS[kind](config)
        if path.suffix == ".safetensors":
            module.load_state_dict(load_file(path))
        else:
            module.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    except (KeyError, ValueError, RuntimeError, SafetensorError, pickle.PickleError) as error:
        raise hub.unloadable(name, error) from error
    return module
