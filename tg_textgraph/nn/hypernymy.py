"""The relation classifier's pretrained head."""

from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

#: The sentence encoder whose vectors the shipped head reads.
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FINGERPRINT = "af9ef495bb8a38a3d2fcf405"
SHIPPED = Path(__file__).parents[1] / "weights/head.safetensors"


class HypernymyHead(torch.nn.Module):
    r"""From the vectors of two names, whether one is a hypernym of the other, or a synonym.

    Each name is mapped to a vector as a parent, :math:`p`, and to one as a child, :math:`c`:

    .. math::
        h(a, b) = \mathrm{GELU}(W \, [a \odot b, \; p(a) \odot c(b), \; p(a), \; c(b)])

    The logits are :math:`u \cdot h(a, b)` for "first is parent", :math:`u \cdot h(b, a)` for
    "second is parent", :math:`v \cdot (h(a, b) + h(b, a))` for "synonyms", and 0 for "unrelated".
    So swapping the names swaps the answer.
    """

    def __init__(self, width: int = 384, hidden: int = 1024, channels: int = 256) -> None:
        super().__init__()
        self.roles = torch.nn.Sequential(
            torch.nn.Dropout(0.1),
            torch.nn.Linear(width, hidden),
            torch.nn.GELU(),
            torch.nn.Dropout(0.2),
            torch.nn.Linear(hidden, 2 * channels),
        )
        self.pair = torch.nn.Linear(width + 3 * channels, channels)
        self.out = torch.nn.Linear(channels, 2)

    @classmethod
    def load(cls, path: Path) -> Self:
        with torch.random.fork_rng(devices=[]):  # The caller's random state stays as it is.
            head = cls().float()
        head.load_state_dict(load_file(path))
        return head.eval()

    def encode(self, names: Tensor) -> Tensor:
        """Return each name's scaled vector joined to its two roles, which :meth:`hidden` takes."""
        names = F.normalize(names) * names.size(1) ** 0.5
        return torch.cat([names, self.roles(names)], dim=1)

    def hidden(self, first: Tensor, second: Tensor) -> Tensor:
        """Return :math:`h` for pairs of encoded names in both orders: ``[2, pairs, channels]``."""
        channels = self.pair.out_features
        sizes = [first.size(1) - 2 * channels, channels, channels]
        names, parent, _ = torch.stack([first, second]).split(sizes, dim=2)
        child = torch.stack([second, first])[..., -channels:]
        product = (names[0] * names[1]).expand_as(names)
        return F.gelu(self.pair(torch.cat([product, parent * child, parent, child], dim=2)))

    def relations(self, hidden: Tensor) -> Tensor:
        """Return the logits of first is parent, second is parent, synonyms and unrelated."""
        return self.arrange(self.out(hidden))

    def states(self, pairs: Tensor) -> Tensor:
        """Return :meth:`hidden` for pairs of names' vectors that stand side by side."""
        first, second = pairs.chunk(2, dim=1)
        return self.hidden(self.encode(first), self.encode(second))

    def forward(self, pairs: Tensor) -> Tensor:
        """Return the relation classifier's three logits, for two names' vectors side by side."""
        return self.three_classes(self.relations(self.states(pairs)))

    @staticmethod
    def arrange(outputs: Tensor) -> Tensor:
        """Return the four logits of :meth:`relations` from the last layer's outputs."""
        above, same = outputs.unbind(2)
        return torch.stack([above[0], above[1], same.sum(0), torch.zeros_like(same[0])], dim=1)

    @staticmethod
    def three_classes(logits: Tensor) -> Tensor:
        """Return the four logits with synonyms and unrelated pairs joined as "neither"."""
        return torch.cat([logits[:, :2], logits[:, 2:].logsumexp(1, keepdim=True)], dim=1)
