"""Modules' weights and graphs as the arrays that a bundle holds, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data

from tg_textgraph._errors import InputError, listing

_NARROW = {"edge_index": torch.int32, "edge_type": torch.int16}
# The attributes that are dicts by number, which JSON's keys could not hold.
_NAMES = ("relation_names", "node_type_names")


def to_arrays(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the state with an array in place of each tensor, in its inner dicts too."""
    found = {k: to_arrays(v) if isinstance(v, dict) else v for k, v in state.items()}
    return {k: v.cpu().numpy() if isinstance(v, Tensor) else v for k, v in found.items()}


def weight_arrays(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """Return a module's state as arrays, with its floats in single precision."""
    state = module.state_dict()
    odd = [k for k, v in state.items() if not isinstance(v, Tensor) or v.layout != torch.strided]
    if odd:
        raise InputError(f"Only dense tensors can be saved, and the model has {listing(odd)}.")
    return to_arrays({k: v.float() if v.is_floating_point() else v for k, v in state.items()})


def load_weights(module: torch.nn.Module, arrays: Mapping[str, np.ndarray], name: str) -> None:
    """Load the arrays into the module, or name the weights whose shapes keep them from fitting."""
    own = module.state_dict(keep_vars=True)
    problem = f"{name} does not make the model that was saved."
    if unmatched := sorted(own.keys() ^ arrays.keys()):
        raise InputError(f"{problem} Only one of the two has the weights {listing(unmatched)}.")
    state = {}
    for key, tensor in own.items():
        state[key] = torch.tensor(arrays[key])
        if is_lazy(tensor):  # It takes the shape of what is loaded.
            continue
        # A bundle stores a single number as an array of one.
        if state[key].shape != (tensor.shape or (1,)):
            raise InputError(
                f"{problem} Its {key} has the shape {list(tensor.shape)}, "
                f"and the saved one has {list(state[key].shape)}."
            )
    module.load_state_dict(state)


def graph_arrays(data: Data) -> dict[str, Any]:
    """Return a graph's attributes as arrays, with its edges in narrower integers."""
    stored = {k: v.to(_NARROW[k]) if k in _NARROW else v for k, v in data.to_dict().items()}
    return to_arrays(stored) | {name: list(data.get(name, {}).items()) for name in _NAMES}


def graph_of_arrays(arrays: Mapping[str, Any]) -> Data:
    """Return the graph that :func:`graph_arrays` stored."""
    found = {k: torch.tensor(v) for k, v in arrays.items() if isinstance(v, np.ndarray)}
    data = Data(**{k: v.long() if k in _NARROW else v for k, v in found.items()})
    for name in _NAMES:
        data[name] = dict(arrays.get(name, ())) or None
    return data
