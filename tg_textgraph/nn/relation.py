"""CoRel's relation classifier."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph._errors import InputError, check_choice
from tg_textgraph.encoders.spans import Encoded, SpanEncoder
from tg_textgraph.text.terms.statement import Statement

BERT = "google-bert/bert-base-uncased"


class RelationClassifier(torch.nn.Module):
    """Reads a sentence with two terms, and says which is the parent of the other, if either.

    From `"CoRel: Seed-Guided Topical Taxonomy Construction by Concept Learning and Relation
    Transferring" <https://arxiv.org/abs/2010.06714>`_.

    Args:
        encoder: A masked language model on the Hugging Face hub, or its folder.
        freeze: Train the head alone. The encoder then stays in evaluation mode.
        mask_terms: Replace both terms by the mask token, as the paper does. Otherwise the
            encoder reads them, and a term's vector is the mean over its tokens.
        head: ``"linear"`` on the two vectors, as in the paper, or ``"symmetric"``, which
            compares them, and swaps its answer when the terms swap.
        max_length: The most tokens to read. A sentence is cropped around its terms.

    Shapes:
        - **input:** a sequence of :class:`Statement`.
        - **output:** logits ``[statements, 3]``, in the order of :attr:`classes`.
    """

    #: What the three logits mean.
    classes = ("first is parent", "second is parent", "neither")

    def __init__(
        self,
        encoder: str = BERT,
        *,
        freeze: bool = True,
        mask_terms: bool = True,
        head: str = "linear",
        max_length: int = 48,
    ) -> None:
        super().__init__()
        check_choice("head", head, ["linear", "symmetric"])
        self.freeze = freeze
        self.mask_terms = mask_terms
        self.encoder = SpanEncoder(encoder, max_length).requires_grad_(not freeze)
        if mask_terms and self.encoder.tokenizer.mask_token_id is None:
            raise InputError(f"{encoder!r} has no mask token. Choose a masked model such as BERT.")
        width = self.encoder.width
        self.head = torch.nn.Linear(2 * width, 3) if head == "linear" else SymmetricHead(width)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.freeze)
        return self

    def tokenize(self, statement: Statement) -> Encoded:
        return self.encoder.tokenize(statement.text, statement[1:], self.mask_terms)

    def embed(self, statements: Sequence[Statement]) -> Tensor:
        """The two terms' vectors side by side: what ``head`` reads."""
        if not statements or not all(isinstance(item, Statement) for item in statements):
            raise InputError("Pass a list of one or more statements. Statement.of makes one.")
        return self.encoder([self.tokenize(statement) for statement in statements]).flatten(1)

    def forward(self, statements: Sequence[Statement]) -> Tensor:
        """Logits, ``[statements, 3]``."""
        return self.head(self.embed(statements))


class SymmetricHead(torch.nn.Module):
    r"""Asks two questions: are the terms related, and which is the more general?

    .. math::
        r = \alpha \cos(a, b) + v \cdot (a + b) + \beta, \quad s = w \cdot (a - b), \quad
        \mathrm{logits} = (r + s, \; r - s, \; 0)

    :math:`a` and :math:`b` are centred and of length 1. Swapping the terms swaps the answer,
    and a linear head could not compare them at all.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre = torch.nn.Parameter(torch.zeros(width))
        self.generality = torch.nn.Parameter(torch.zeros(width))
        self.relatable = torch.nn.Parameter(torch.zeros(width))
        self.similarity = torch.nn.Linear(1, 1)

    def forward(self, pairs: Tensor) -> Tensor:
        a, b = (F.normalize(term - self.centre) for term in pairs.chunk(2, dim=1))
        related = self.similarity((a * b).sum(1, keepdim=True))[:, 0] + (a + b) @ self.relatable
        above = (a - b) @ self.generality
        return torch.stack([related + above, related - above, torch.zeros_like(above)], dim=1)
