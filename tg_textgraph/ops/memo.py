"""Remembering work done on tensors for as long as they live unchanged.

This is what lets a layer take a plain ``edge_index`` at every call and still sort and
normalise it once. Nothing is kept on a module, so models copy and save as usual, and all
layers share one copy of the prepared graph.
"""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")

_MOST_ENTRIES = 64
_SAMPLED_VALUES = 1024


class _Entry(NamedTuple):
    value: Any
    state: list[Hashable]
    watchers: list[weakref.ref[Any]]


_entries: dict[Hashable, _Entry] = {}


def memo(tensors: Sequence[Tensor], options: Hashable, compute: Callable[[], Value]) -> Value:
    """Call ``compute``, unless it was called for the same tensors and options before.

    The result must not refer to the tensors, or they would never be freed.
    """
    if any(tensor.is_inference() for tensor in tensors):  # These keep no record of changes.
        return compute()
    key = (options, *map(_identity, tensors))
    state = [_state(tensor) for tensor in tensors]
    entry = _entries.pop(key, None)
    if entry is None or entry.state != state:
        storages = [tensor.untyped_storage() for tensor in tensors]
        entries = _entries  # Module globals may be gone when a tensor is freed at exit.
        watchers = [weakref.ref(storage, lambda _: entries.pop(key, None)) for storage in storages]
        with torch.inference_mode(False), torch.no_grad():  # Training may need the result later.
            entry = _Entry(compute(), state, watchers)
    _entries[key] = entry
    for least_recent in list(_entries)[:-_MOST_ENTRIES]:
        _entries.pop(least_recent, None)
    return entry.value


def _identity(tensor: Tensor) -> Hashable:
    """Equal for two views of the same memory, such as a tensor and its ``detach()``."""
    view = tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
    return id(tensor.untyped_storage()), view


def _state(tensor: Tensor) -> Hashable:
    """torch counts in-place changes, but not those made through NumPy or ``.data``.

    A sample of the values reveals most of those. On a GPU it would stall the step.
    """
    if not tensor.is_cpu:
        return tensor._version
    sample = tensor.detach()[..., :: tensor.size(-1) // _SAMPLED_VALUES + 1]
    return tensor._version, sample.double().numpy().tobytes()
