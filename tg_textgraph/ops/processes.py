"""The processes of a ``torch.distributed`` group. Without a group, there is one process."""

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


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Under ``torchrun``, join its group, with a GPU for each process if the device is one."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    on_gpu = choose_device(device).type == "cuda"
    if on_gpu:
        processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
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
    """Counts are summed on the CPU, which NCCL alone cannot do."""
    if is_distributed() and "cpu:" not in distributed.get_backend_config():
        raise InputError('The process group has no backend for the CPU. Use "cpu:gloo,cuda:nccl".')


def is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if is_distributed() else 0


def size() -> int:
    return distributed.get_world_size() if is_distributed() else 1


def total(counts: np.ndarray) -> np.ndarray:
    """The sum over all processes, in place."""
    if is_distributed():
        distributed.all_reduce(torch.from_numpy(counts))
    return counts


def gather(value: Value) -> Iterator[Value]:
    """Every process's value, one at a time, in the order of their ranks. Read them all."""
    return (from_rank(value, source) for source in range(size()))


def from_rank(value: Value, source: int = 0) -> Value:
    """One process's value."""
    values = [value]
    if is_distributed():
        distributed.broadcast_object_list(values, source)
    return values[0]
