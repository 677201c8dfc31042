"""Choosing how much the supervised model, the self-trained one and the convolution each count.

Held-out rows decide where there are many. Where there are few, a prior does, which
``benchmarks.few_labels.fit`` fitted on other corpora.
"""

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tg_textgraph.linear.calibration import Calibration, HeldOut

SHIPPED = Path(__file__).parents[1] / "weights" / "mixture.json"
_STEPS = 5


class Mixture(NamedTuple):
    """The shares of the three models, which sum to 1."""

    supervised: float
    self_trained: float
    convolution: float


class Prior(NamedTuple):
    """What is expected of a mixture before any row is held out.

    Attributes:
        self_trained: That model's share where nearly all rows are unlabelled.
        convolution: The convolution's share there.
        power: Both shares shrink by this power of the unlabelled rows' share.
        strength: What a squared distance of 1 from these shares adds to the summed Brier score.
    """

    self_trained: float
    convolution: float
    power: float
    strength: float


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known of a training set.

    Attributes:
        held_out: The held-out rows, if any. Their scores are ``[3 models, rows, classes]``.
        unlabelled_share: The share of the rows that have no label.
        linked_share: The share of the edges that links and names give.
        self_training: Whether the self-trained model may count.
        propagation: Whether the convolution may count.
    """

    held_out: HeldOut | None
    unlabelled_share: float
    linked_share: float
    self_training: bool
    propagation: bool

    def mixed(self, shares: Mixture) -> HeldOut:
        """Return the held-out rows with the scores of a mixture."""
        assert self.held_out is not None
        return self.held_out._replace(scores=np.tensordot(shares, self.held_out.scores, 1))

    def losses(self, usual: Calibration) -> dict[Mixture, float]:
        """Return the summed Brier score of each mixture that is allowed, after calibrating it."""
        losses = {}
        for self_trained, convolution in product(
            range(1 + _STEPS * self.self_training), range(1 + _STEPS * self.propagation)
        ):
            steps = _STEPS - self_trained - convolution, self_trained, convolution
            # The direct path always keeps a share, so that a document's own words count.
            if steps[0] >= 0 and convolution < _STEPS:
                shares = Mixture(*(step / _STEPS for step in steps))
                held_out = self.held_out and self.mixed(shares)
                losses[shares] = usual.fit(held_out).brier(held_out) if held_out else 0.0
        return losses


def choose(evidence: Evidence, usual: Calibration) -> Mixture:
    """Return the mixture that suits the evidence under the shipped prior."""
    prior = Prior(**json.loads(SHIPPED.read_text(encoding="utf-8")))
    return best(evidence.losses(usual), evidence, prior)


def best(losses: dict[Mixture, float], evidence: Evidence, prior: Prior) -> Mixture:
    """Return the mixture with the lowest sum of its loss and its distance from the prior."""
    scale = evidence.unlabelled_share**prior.power
    self_trained = prior.self_trained * scale * evidence.self_training
    # Only the convolution can read links, so it is expected to count as much as they do.
    convolution = max(prior.convolution * scale, evidence.linked_share) * evidence.propagation

    def cost(shares: Mixture) -> float:
        distance = (shares.self_trained - self_trained) ** 2
        distance += (shares.convolution - convolution) ** 2
        return losses[shares] + prior.strength * distance

    return min(losses, key=cost)
