"""Fitting the last layer of a relation classifier's head to a few seed pairs."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from tg_textgraph.nn.hypernymy import HypernymyHead

# The weight of the squared distance from the starting weights, for a pretrained and a new head.
_PRETRAINED_PENALTY = 30
_UNTRAINED_PENALTY = 0.1


def adapt_head(head: torch.nn.Module, pairs: Tensor, edges: int) -> None:
    """Fit the head in place. The first ``edges`` pairs are edges, and the rest are unrelated.

    Each pair is also learned in reverse. The fit runs in 32 bits, whatever the head's type is.
    """
    labels = torch.tensor([0] * edges + [2] * (len(pairs) - edges), device=pairs.device)
    labels = torch.cat([labels, labels.clamp(min=1)])
    x = torch.cat([pairs, pairs.roll(pairs.size(1) // 2, 1)])
    layer = head
    penalty = _UNTRAINED_PENALTY
    if isinstance(head, HypernymyHead):
        layer = head.out
        penalty = _PRETRAINED_PENALTY
        with torch.no_grad():
            x = head.states(x)
    start = {name: weight.detach().float() for name, weight in layer.named_parameters()}
    weights = {name: weight.clone().requires_grad_() for name, weight in start.items()}
    optimizer = torch.optim.LBFGS(weights.values(), max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Any:
        optimizer.zero_grad()
        logits = functional_call(layer, weights, x.float())
        if isinstance(head, HypernymyHead):
            logits = head.three_classes(head.arrange(logits))
        moved = sum((weights[name] - start[name]).square().sum() for name in weights)
        value = F.cross_entropy(logits, labels, reduction="sum") + penalty * moved
        value.backward()
        return value.detach()

    with torch.autocast(x.device.type, enabled=False):
        optimizer.step(loss)
    layer.load_state_dict(weights)
    torch.clear_autocast_cache()  # It may hold the earlier weights.
