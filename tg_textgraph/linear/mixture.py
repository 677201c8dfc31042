"""Choosing how much the supervised model, the self-trained one and the convolution each count.

Held-out rows choose the convolution's share where there are many. Where there are few, a prior
does, which ``benchmarks.few_labels.fit`` fitted on other corpora. They do not judge self-training,
since they resemble the labelled rows, and it helps most with documents that do not.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tg_textgraph.linear.calibration import Calibration, HeldOut

SHIPPED = Path(__file__).parents[1] / "weights" / "mixture.json"
#: The shares that the convolution may have. The rest is for a document's own words.
SHARES = tuple(tenths / 10 for tenths in range(9))


class Mixture(NamedTuple):
    """The shares of the three models, which sum to 1."""

    supervised: float
    self_trained: float
    convolution: float


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known of a training set before self-training.

    Attributes:
        held_out: The held-out rows, if any. Their scores are ``[2, rows, classes]``, from the
            supervised model and from the convolution.
        unlabelled_share: The share of the rows that have no label.
        linked_share: The share of the edges that links and names give.
    """

    held_out: HeldOut | None
    unlabelled_share: float
    linked_share: float

    def mixed(self, share: float) -> HeldOut | None:
        """Return the held-out rows with scores of which the convolution gives this share."""
        if self.held_out is None:
            return None
        scores = np.tensordot([1 - share, share], self.held_out.scores, 1)
        return self.held_out._replace(scores=scores)

    def losses(self, usual: Calibration) -> dict[float, float]:
        """Return the summed Brier score of each share of the convolution, after calibrating it."""
        mixed = {share: self.mixed(share) for share in SHARES}
        return {
            share: usual.fit(rows).brier(rows) if rows else 0.0 for share, rows in mixed.items()
        }


class Prior(NamedTuple):
    """What is expected of a mixture before any row is held out.

    Attributes:
        convolution: The convolution's share where nearly all rows are unlabelled.
        power: That share shrinks by this power of the unlabelled rows' share.
        strength: What a squared distance of 1 from that share adds to the summed Brier score.
        self_trained: The self-trained model's part of what the convolution leaves.
        kept: The part of its share that the convolution keeps once it has taught that model.
    """

    convolution: float
    power: float
    strength: float
    self_trained: float
    kept: float

    @classmethod
    def shipped(cls) -> Self:
        """Return the prior that comes with the package."""
        return cls(**json.loads(SHIPPED.read_text(encoding="utf-8")))

    def convolution_share(self, evidence: Evidence, losses: dict[float, float]) -> float:
        """Return the share with the lowest sum of its loss and its distance from the prior."""
        expected = self.convolution * evidence.unlabelled_share**self.power
        # Only the convolution can read links, so it is expected to count as much as they do.
        expected = max(expected, evidence.linked_share)
        return min(
            losses, key=lambda share: losses[share] + self.strength * (share - expected) ** 2
        )

    def after_self_training(self, share: float, linked_share: float) -> Mixture:
        """Return the mixture that follows from a convolution that taught with this share.

        The words have then learned much of what the nearest documents know, but cannot learn links.
        """
        convolution = share * (linked_share + self.kept * (1 - linked_share))
        self_trained = self.self_trained * (1 - convolution)
        return Mixture(1 - convolution - self_trained, self_trained, convolution)
