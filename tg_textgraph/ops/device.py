"""The choice of a device, and seeding that makes computations on it repeatable."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from tg_textgraph._errors import InputError, check_seed, first_line


def choose_device(device: str | torch.device = "auto") -> torch.device:
    """Return the named device. ``"auto"`` gives the GPU if one works, and otherwise the CPU."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and _gpu_works() else "cpu")
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"There is no device {device}: torch {torch.__version__} sees "
            f"{torch.cuda.device_count()} GPUs. Choose cpu, or install a CUDA build of torch."
        )
    return torch.device(device)


@cache
def _gpu_works() -> bool:
    """Return whether torch can compute on the GPU. It also counts GPUs that it cannot use."""
    # Under torchrun each process tries its own GPU, or all would take memory on the first.
    rank = os.environ.get("LOCAL_RANK")
    own = f"cuda:{int(rank) % max(torch.cuda.device_count(), 1)}" if rank else "cuda"
    try:
        torch.ones(1, device=own).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = first_line(error)
        warnings.warn(f"The GPU does not work ({cause}), so the CPU is used.", stacklevel=2)
        return False
    return True


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device supports bfloat16 natively. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and restore the caller's random state afterwards."""
    check_seed(seed)
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if on_gpu else []):
        torch.default_generator.manual_seed(int(seed))
        if on_gpu:
            torch.cuda.manual_seed_all(int(seed))
        yield
