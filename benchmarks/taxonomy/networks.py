"""Fitting the small networks of the ranker."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph.taxonomy.ranked.network import Network, standardise


def uses_head(feature: str) -> bool:
    return "role" in feature or ("head " in feature and "head noun" not in feature)


def fit_network(
    features: list[str],
    x: np.ndarray,
    loss: Callable[[Tensor, Tensor], Tensor],
    outputs: int,
    hidden: int = 48,
    steps: int = 1200,
    batch: int = 512,
    dropout: float = 0.1,
    members: int = 2,
) -> Network:
    """The mean of several networks, as one. ``loss`` takes a batch's logits and its rows."""
    flat = x.reshape(-1, x.shape[-1])
    mean, scale = flat.mean(axis=0, dtype=float), flat.std(axis=0, dtype=float) + 1e-3
    inputs, fitted = (
        torch.from_numpy(standardise(x, mean.astype(x.dtype), scale.astype(x.dtype))),
        [],
    )
    for seed in range(members):
        torch.manual_seed(seed)
        first, last = torch.nn.Linear(x.shape[-1], hidden), torch.nn.Linear(hidden, outputs)
        model = torch.nn.Sequential(torch.nn.Dropout(dropout), first, torch.nn.ReLU(), last)
        optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
        rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, steps)
        for step in range(steps):
            model.train(step < 0.8 * steps)  # Dropout would leave the probabilities too timid.
            rows = torch.randint(len(inputs), (batch,))
            optimizer.zero_grad()
            loss(model(inputs[rows]), rows).backward()
            optimizer.step()
            rate.step()
        fitted.append([p.detach().numpy().T for p in model.parameters()])
    w1, b1, w2, b2 = zip(*fitted, strict=True)
    layers = np.hstack(w1), np.hstack(b1), np.vstack(w2) / members, np.mean(b2, axis=0)
    return Network(features, [array.astype(np.float32) for array in (mean, scale, *layers)])


def fit_classifier(
    features: list[str], x: np.ndarray, y: np.ndarray, weights: np.ndarray, **options: float
) -> Network:
    labels, factors = torch.from_numpy(y).long(), torch.from_numpy(weights).float()

    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        return (F.cross_entropy(logits, labels[rows], reduction="none") * factors[rows]).mean()

    return fit_network(features, x, loss, 3, **options)


def fit_binary(features: list[str], x: np.ndarray, y: np.ndarray, **options: float) -> Network:
    labels = torch.from_numpy(y).float()

    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits[:, 0], labels[rows])

    return fit_network(features, x, loss, 1, **options)


def fit_choice(
    features: list[str],
    rows: list[np.ndarray],
    right: list[np.ndarray],
    hidden: int = 48,
    dropout: float = 0.1,
    steps: int = 1200,
) -> Network:
    """Each of ``rows`` has the candidates of one choice, and ``right`` marks the right ones."""
    widest = max(map(len, rows))
    x = np.stack([np.resize(part, (widest, part.shape[1])) for part in rows])
    real = torch.tensor(list(map(len, rows)))[:, None] > torch.arange(widest)
    wanted = torch.from_numpy(np.stack([np.pad(r, (0, widest - len(r))) for r in right]))

    def loss(logits: Tensor, chosen: Tensor) -> Tensor:
        chances = logits[..., 0].masked_fill(~real[chosen], -1e4).log_softmax(1)
        return -chances.masked_fill(~wanted[chosen], -1e4).logsumexp(1).mean()

    return fit_network(features, x, loss, 1, hidden, steps, 48, dropout)
