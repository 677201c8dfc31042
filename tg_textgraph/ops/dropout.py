"""A dropout function that is faster than torch's on a CPU."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 2**16


def dropout(x: Tensor, share: float, training: bool) -> Tensor:
    """Return ``F.dropout(x, share)``, with ``share`` rounded to a multiple of 1/65536 on a CPU.

    On a CPU, torch draws one random number per element, on one thread. This function gets four
    numbers from each 64-bit draw of a faster generator, which torch's seeds.
    """
    if not training or not share:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, share)
    dropped = min(round(share * _LEVELS), _LEVELS - 1)
    generator = np.random.SFC64(torch.randint(2**63 - 1, (1,)).numpy())
    draws = generator.random_raw(-(-x.numel() // 4))
    levels = torch.from_numpy(draws.view(np.int16)[: x.numel()]).view(x.shape)
    factors = torch.ge(levels, dropped - _LEVELS // 2, out=x.new_empty(x.shape))
    return x * factors.mul_(_LEVELS / (_LEVELS - dropped))
