"""Modules' weights and graphs as the arrays that a bundle holds, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, is_out_of_memory, listing

_NARROW = {"edge_index": torch.int32, "edge_type": torch.int16}


def to_arrays(state: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v.cpu().numpy() if isinstance(v, Tensor) else v for k, v in state.items()}


def weight_arrays(module: torch.nn.Module) -> dict[str, np.ndarray]:
    state = module.state_dict()
    if odd := [
        k for k, v in state.items() if not isinstance(v, Tensor) or v.layout != torch.strided
    ]:
        raise InputError(f"Only dense tensors can be saved, and the model has {listing(odd)}.")
    return to_arrays({k: v.float() if v.is_floating_point() else v for k, v in state.items()})


def load_weights(module: torch.nn.Module, arrays: Mapping[str, np.ndarray], name: str) -> None:
    state = {key: torch.tensor(values) for key, values in arrays.items()}
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).splitlines()[1].strip()
        raise InputError(f"{name} does not make the model that was saved. {cause}") from error


def graph_arrays(data: Data) -> dict[str, Any]:
    stored = {k: v.to(_NARROW[k]) if k in _NARROW else v for k, v in data.to_dict().items()}
    return to_arrays(stored) | {"relation_names": list(data.get("relation_names", {}).items())}


def graph_of_arrays(arrays: Mapping[str, Any]) -> Data:
    found = {k: torch.tensor(v) for k, v in arrays.items() if isinstance(v, np.ndarray)}
    data = Data(**{k: v.long() if k in _NARROW else v for k, v in found.items()})
    data.relation_names = dict(arrays["relation_names"]) or None
    return data
