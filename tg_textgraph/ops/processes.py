"""Helpers for a ``torch.distributed`` group, which also work in a single process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as distributed

from tg_textgraph._errors import InputError, option
from tg_textgraph.ops.device import choose_device

Value = TypeVar("Value")
Array = TypeVar("Array", np.ndarray, torch.Tensor)


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Join the process group if ``torchrun`` started the program. On CUDA, take a GPU each."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    on_gpu = choose_device(device).type == "cuda"
    if on_gpu:
        processes = int(os.environ["LOCAL_WORLD_SIZE"])
        gpus = torch.cuda.device_count()
        if processes > gpus or ":" in device:
            raise InputError(
                f"Each of this machine's {processes} processes takes a GPU of its own, of {gpus}. "
                f"Start no more than that, with {option('device', 'cuda')}; or use the CPU."
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def check_backend() -> None:
    """Raise an error if the process group has no CPU backend, which summing counts needs."""
    if is_distributed() and "cpu:" not in distributed.get_backend_config():
        raise InputError('The process group has no backend for the CPU. Use "cpu:gloo,cuda:nccl".')


def is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if is_distributed() else 0


def size() -> int:
    return distributed.get_world_size() if is_distributed() else 1


def total(values: Array) -> Array:
    """Return the values summed over all processes. The array or tensor is changed in place."""
    if is_distributed():
        tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
        distributed.all_reduce(tensor)
    return values


def gather(value: Value) -> Iterator[Value]:
    """Yield every process's value, in order of rank. Every process must consume them all."""
    return (from_rank(value, source) for source in range(size()))


def from_rank(value: Value, source: int = 0) -> Value:
    """Return the value that the process of rank ``source`` passed."""
    values = [value]
    if is_distributed():
        distributed.broadcast_object_list(values, source)
    return values[0]
