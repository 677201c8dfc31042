"""A cache of results computed from a tensor, valid until the tensor changes or is freed.

This is what lets a layer take a plain ``edge_index`` at every call and still sort and
normalise it once. Nothing is kept on a module, so models copy and save as usual, and all
layers share the results.

torch's version counter misses writes made through NumPy, ``.data`` or a fused optimizer. So all
values of a tensor are checked at every use, unless :func:`hold` has marked it as trusted.
"""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, UntypedStorage
from xxhash import xxh3_128

from tg_textgraph._kernels import map_ranges

Value = TypeVar("Value")

_MOST_ENTRIES = 64
_HASHED_BYTES = 2**21
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Memo:
    """The results that were computed from one tensor's current values."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._pairs = weakref.WeakKeyDictionary[Memo, Memo]()

    def get(self, options: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the result for these options, and call ``compute`` if there is none yet.

        The result must not refer to the tensor, which would then never be freed.
        """
        if options in self._results:
            return self._results[options]
        with torch.inference_mode(False), torch.no_grad():  # Training may need the result later.
            result = compute()
        _add(self._results, options, result)
        return result

    def joined(self, other: "Memo") -> "Memo":
        """Return the memo of two tensors, which lasts until either changes or is freed."""
        return self._pairs.setdefault(other, Memo())


@dataclass
class _Entry:
    memo: Memo
    #: A hash of the values on a CPU, and a copy of them on another device.
    values: bytes | Tensor
    watcher: weakref.ref[UntypedStorage]
    #: The hold and torch's version counter at the time when the values were last checked.
    checked: Hashable = None


_entries: dict[Hashable, _Entry] = {}
_holds = weakref.WeakKeyDictionary[UntypedStorage, object]()


def memo_of(tensor: Tensor) -> Memo:
    """Return the tensor's memo, which is a new one if any of its values has changed."""
    storage = tensor.untyped_storage()
    # The key is equal for two views of the same memory, such as a tensor and its `detach()`.
    key = id(storage), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
    checked = None
    # Inference tensors have no version counter.
    if storage in _holds and not tensor.is_inference():
        checked = _holds[storage], tensor._version
    entry = _entries.pop(key, None)
    if entry is None or checked is None or entry.checked != checked:
        bits = tensor.detach().view(_INTEGERS[tensor.element_size()])
        values = _digest(bits.numpy()) if bits.is_cpu else bits
        if entry is None or not _are_same(entry.values, values):
            entries = _entries  # Module globals may be gone when a tensor is freed at exit.
            watcher = weakref.ref(storage, lambda _: entries.pop(key, None))
            entry = _Entry(Memo(), values if isinstance(values, bytes) else values.clone(), watcher)
        entry.checked = checked
    _add(_entries, key, entry)
    return entry.memo


def hold(tensor: Tensor) -> bool:
    """Mark the tensor as trusted, and return whether it was not trusted already.

    Its values are checked once more. After that, only torch's version counter is compared.
    """
    storage = tensor.untyped_storage()
    if storage in _holds:
        return False
    _holds[storage] = object()
    return True


def release(tensor: Tensor) -> None:
    """End a hold, so that the tensor's values are checked at every use again."""
    _holds.pop(tensor.untyped_storage(), None)


def _add(table: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    table[key] = value
    for oldest in list(table)[:-_MOST_ENTRIES]:
        table.pop(oldest, None)


def _are_same(first: Any, second: Any) -> bool:
    return first == second if isinstance(first, bytes) else torch.equal(first, second)


def _digest(array: np.ndarray) -> bytes:
    """Return a hash of all the array's bytes, which does not depend on the number of threads."""
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    starts = np.arange(0, len(content) + _HASHED_BYTES, _HASHED_BYTES)

    def hash_blocks(first: int, last: int) -> bytes:
        blocks = (content[start : start + _HASHED_BYTES] for start in starts[first:last])
        return b"".join(xxh3_128(block.data).digest() for block in blocks)

    return b"".join(map_ranges(hash_blocks, starts))
