"""CoRel's relation classifier."""

from collections.abc import Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from tg_textgraph._errors import InputError, check_choice
from tg_textgraph.encoders.pretrained import Encoded
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.nn import hypernymy
from tg_textgraph.nn.adaptation import adapt_head
from tg_textgraph.nn.pairs import read_pairs
from tg_textgraph.text.terms.statement import Statement

BERT = "google-bert/bert-base-uncased"

Pair = Statement | tuple[str, str] | tuple[str, str, str | None]


class RelationClassifier(torch.nn.Module):
    """Says which of two terms is the parent of the other, if either.

    By default it is all-MiniLM-L6-v2 with a head that was pretrained on public hierarchies, so it
    needs no training. With another encoder it is the untrained classifier of `"CoRel: Seed-Guided
    Topical Taxonomy Construction by Concept Learning and Relation Transferring"
    <https://arxiv.org/abs/2010.06714>`_.

    Args:
        encoder: A model on the Hugging Face hub, or its folder. By default all-MiniLM-L6-v2, and
            BERT if you ask for masking or for an untrained head.
        freeze: Train the head alone. The encoder then stays in evaluation mode.
        mask_terms: Replace both terms by the mask token, as the paper does. Every pair then
            needs a sentence. By default, unless the head is pretrained.
        head: ``"pretrained"``; ``"linear"`` on the two vectors, as in the paper; or
            ``"symmetric"``, which compares them. By default the first if the encoder is the one
            that it was trained on, and otherwise the second. The pretrained head reads the names
            alone, until training moves the ``context`` weights of a sentence's vectors from 0.
        max_length: The most tokens to read. A sentence is cropped around its terms.

    Shapes:
        - **input:** a list of ``(first, second)``, ``(first, second, sentence)`` or
          :class:`Statement`; or a ``DataLoader``'s columns of those, as in ``model(*batch)``.
        - **output:** logits ``[pairs, 3]``, in the order of :attr:`classes`.

    Example:
        >>> model = RelationClassifier().eval()
        >>> logits = model([("fish", "tuna"), ("violin", "instrument"), ("fish", "violin")])
        >>> [model.classes[best] for best in logits.argmax(1)]
        ['first is parent', 'second is parent', 'neither']
    """

    #: What the three logits mean.
    classes = ("first is parent", "second is parent", "neither")

    def __init__(
        self,
        encoder: str | None = None,
        *,
        freeze: bool = True,
        mask_terms: bool | None = None,
        head: str | None = None,
        max_length: int = 48,
    ) -> None:
        super().__init__()
        check_choice("head", head, ["pretrained", "linear", "symmetric", None])
        may_be_pretrained = not mask_terms and head in ("pretrained", None)
        encoder = encoder or (hypernymy.ENCODER if may_be_pretrained else BERT)
        self.freeze = freeze
        self.encoder = SpanEncoder(encoder, max_length).requires_grad_(not freeze)
        for name, weight in self.encoder.named_parameters():
            if ".pooler." in name:  # It is never read, and DDP would wait for its gradient.
                weight.requires_grad_(False)
        #: Whether the head is the one that ships with the package.
        self.pretrained = may_be_pretrained and self.encoder.fingerprint() == hypernymy.FINGERPRINT
        self.mask_terms = not self.pretrained if mask_terms is None else mask_terms
        if head == "pretrained" and not self.pretrained:
            raise InputError(f"The pretrained head needs {hypernymy.ENCODER}, without mask_terms.")
        if self.mask_terms and self.encoder.tokenizer.mask_token_id is None:
            raise InputError(f"{encoder!r} has no mask token. Choose a masked model such as BERT.")
        width = self.encoder.width
        self.head: Any
        if self.pretrained:
            self.head = hypernymy.HypernymyHead.load(hypernymy.SHIPPED)
            self.context = torch.nn.Parameter(torch.zeros(2 * width))
        else:
            self.head = (
                SymmetricHead(width) if head == "symmetric" else torch.nn.Linear(2 * width, 3)
            )
        self.train(not self.pretrained)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.freeze)
        return self

    def tokenize(self, statement: Statement) -> Encoded:
        return self.encoder.tokenize(statement.text, statement[1:], self.mask_terms)

    def embed(self, statements: Sequence[Any], second: Any = None, sentence: Any = None) -> Tensor:
        """Return a row for each pair, with the two terms' vectors side by side, for ``head``."""
        pairs = read_pairs(statements, second, sentence)
        rows = [row for row, pair in enumerate(pairs) if isinstance(pair, Statement)]
        if self.pretrained:
            names = [name for pair in pairs for name in _names(pair)]
            vectors = self.encoder(self.encoder.tokenize_whole(names)).view(len(pairs), -1)
            # Pairs without a sentence get zeros, so that every batch gives DDP every gradient.
            in_context = torch.zeros_like(vectors)
            if rows:
                in_context[rows] = self._read([pairs[row] for row in rows]).to(vectors.dtype)
            return (vectors + self.context * in_context).to(self.context.dtype)
        read = [pair if isinstance(pair, Statement) else Statement.bare(*pair) for pair in pairs]
        if self.mask_terms and any(one == Statement.bare(*_names(one)) for one in read):
            raise InputError(
                "With both terms masked, pairs without a sentence all look alike. Give each a "
                "sentence, pass mask_terms=False, or use the pretrained RelationClassifier()."
            )
        return self._read(read)

    def forward(
        self, statements: Sequence[Any], second: Any = None, sentence: Any = None
    ) -> Tensor:
        """Return ``[pairs, 3]`` logits: the first is the parent, the second is, or neither.

        With ``second``, the arguments are columns of first terms, second terms and sentences.
        """
        return self.head(self.embed(statements, second, sentence))

    def adapt(self, edges: Sequence[Pair], unrelated: Sequence[Pair] = ()) -> Self:
        """Fit the head's last layer to a few edges and unrelated pairs, and return the model.

        Each edge is ``(parent, child)``.

        A penalty holds the weights near where they were, so a pretrained head keeps what it knows.
        """
        self.eval()
        pairs = read_pairs([*edges, *unrelated])
        with torch.no_grad():
            x = torch.cat([self.embed(pairs[i : i + 64]) for i in range(0, len(pairs), 64)])
        adapt_head(self.head, x, len(edges))
        return self

    def _read(self, statements: Sequence[Any]) -> Tensor:
        vectors = self.encoder([self.tokenize(statement) for statement in statements])
        return vectors.flatten(1).to(next(self.head.parameters()).dtype)


def _names(pair: Statement | tuple[str, str]) -> tuple[str, str]:
    if isinstance(pair, Statement):
        return pair.text[slice(*pair.first)], pair.text[slice(*pair.second)]
    return pair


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
