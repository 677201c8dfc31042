"""A Hugging Face encoder that reads texts in which some spans are marked."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from tg_textgraph._errors import InputError, check_integer
from tg_textgraph.encoders.pretrained import Encoded, PretrainedModel, Span
from tg_textgraph.encoders.recipe import Recipe


class SpanEncoder(PretrainedModel):
    """An encoder that gives each marked span the mean of its tokens' last hidden states.

    Args:
        name: A model on the Hugging Face hub, or a folder that holds one.
        max_length: The most tokens to read. Longer texts are cropped around their spans.
        revision: The hub's commit to load.
    """

    #: The recipe for whole texts. Its pooling also applies to marked spans.
    recipe = Recipe()
    #: Whether the model's products are in bfloat16.
    in_bfloat16 = False

    def __init__(self, name: str, max_length: int = 48, revision: str | None = None) -> None:
        from transformers import AutoModel

        super().__init__(name, AutoModel, revision)
        check_integer("max_length", max_length, 8)
        # The config of a saved T5 encoder does not say that it has no decoder.
        if hasattr(self.model, "decoder"):
            self.model = self.model.get_encoder()
        self.max_length = min(max_length, _positions(self.model), self.tokenizer.model_max_length)
        self.width: int = self.model.config.hidden_size
        # Find the tokens that the model expects around a text, such as [CLS] and [SEP].
        bare = self._ids("a")
        framed = self.tokenizer("a")["input_ids"]
        start = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        self._before = framed[:start]
        self._after = framed[start + len(bare) :]
        self._room = self.max_length - len(self._before) - len(self._after)

    def tokenize(self, text: str, spans: Sequence[Span], mask: bool = False) -> Encoded:
        """Return the text's token ids, with its character spans converted to token spans.

        With ``mask``, each span becomes one mask token. Cropping a long text never drops a span.
        """
        order = sorted(range(len(spans)), key=spans.__getitem__)
        cuts = [0, *(end for i in order for end in spans[i]), len(text)]
        if cuts != sorted(cuts) or any(start == stop for start, stop in spans):
            raise InputError(
                f"The spans {list(spans)} overlap, are empty, or lie outside the text."
            )
        # A space belongs to the word after it, for tokenizers that keep spaces.
        for i in range(1, len(cuts) - 1, 2):
            if text[cuts[i] - 1 : cuts[i]] == " ":
                cuts[i] -= 1
        parts = [self._ids(text[start:stop]) for start, stop in pairwise(cuts)]
        for i in range(1, len(parts), 2):
            parts[i] = [self.tokenizer.mask_token_id] if mask else parts[i] or self._ids("?")
        parts = _crop(parts, self._room)

        ends = list(accumulate(map(len, parts), initial=len(self._before)))
        found = {span: (ends[2 * i + 1], ends[2 * i + 2]) for i, span in enumerate(order)}
        ids = (*self._before, *(token for part in parts for token in part), *self._after)
        return Encoded(ids, tuple(found[span] for span in range(len(spans))))

    def tokenize_whole(self, texts: Sequence[str]) -> list[Encoded]:
        """Return each text's first tokens, framed by special tokens, with a span per pooling."""
        # Texts are cut first, because a tokenizer would read a whole book. No tokenizer's tokens
        # average 50 characters.
        starts = [
            self.recipe.prefix + " ".join(text.split())[: 50 * self.max_length] for text in texts
        ]
        # This replaces lone surrogates.
        starts = [text.encode(errors="replace").decode() for text in starts]
        if self.recipe.lower_case:
            starts = [text.lower() for text in starts]
        framed = ([*self._before, *ids[: self._room], *self._after] for ids in self._rows(starts))
        rows = [ids or self._ids("?") for ids in framed]
        first = 0
        if self.recipe.prefix and not self.recipe.pools_prefix:
            first = len(self._before) + len(self._ids(self.recipe.prefix.rstrip()))

        def spans(length: int) -> tuple[Span, ...]:
            ends = {"cls": (0, 1), "lasttoken": (length - 1, length)}
            whole = min(first, length - 1), length
            return tuple(ends.get(pooling, whole) for pooling in self.recipe.poolings)

        return [Encoded(tuple(ids), spans(len(ids))) for ids in rows]

    def characters_read(self, texts: Sequence[str]) -> list[int]:
        """Return about how many characters of each long text fill the model's input."""
        starts = [text[: 8 * self._room].encode(errors="replace").decode() for text in texts]
        pairs = zip(starts, self._rows(starts), strict=True)
        return [len(start) * self._room // max(len(ids), 1) for start, ids in pairs]

    def forward(self, batch: Sequence[Encoded]) -> Tensor:
        """Return the spans' vectors, ``[texts, spans, width]``. All texts need equally many."""
        device = self.model.device
        (ids, attention) = self._pad(batch)
        with torch.autocast(device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext():
            states = self.model(input_ids=ids, attention_mask=attention).last_hidden_state.float()
        starts, stops = torch.tensor([text.spans for text in batch], device=device).split(1, dim=2)
        positions = torch.arange(ids.size(1), device=device)
        inside = (starts <= positions) & (positions < stops)
        poolings = self.recipe.poolings
        parts = zip(poolings, inside.chunk(len(poolings), dim=1), strict=True)
        return torch.cat([_pool(states, part, pooling) for pooling, part in parts], dim=1)


def _pool(states: Tensor, inside: Tensor, pooling: str) -> Tensor:
    """Return the pooled states of each span. ``inside`` is a mask ``[texts, spans, tokens]``."""
    if pooling == "max":
        return states[:, None].where(inside[..., None], -torch.inf).amax(dim=2)
    weights = inside
    if pooling == "weightedmean":
        weights = inside * torch.arange(1, inside.size(2) + 1, device=inside.device)
    total = weights.sum(dim=2, keepdim=True)
    return weights / (total.sqrt() if pooling == "mean_sqrt_len_tokens" else total) @ states


def _positions(model: Any) -> int:
    """Return the most tokens that a model can read. RoBERTa's positions follow its padding id."""
    count = getattr(model.config, "max_position_embeddings", -1)
    first = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return sys.maxsize if count < 0 else count - (0 if first is None else first + 1)


def _crop(parts: list[list[int]], room: int) -> list[list[int]]:
    """Return the parts cut to ``room`` tokens in all, dropping those farthest from any span.

    The parts alternate between context and spans, and start with context.
    """
    ranked = []
    for index, part in enumerate(parts):
        for position in range(len(part)):
            from_start = position + 1
            from_end = len(part) - position
            if index % 2:
                distance = 0.0 if position else -1.0
            elif index in (0, len(parts) - 1):
                distance = from_start if index else from_end
            else:  # The words between two spans say most about their relation.
                distance = min(from_start, from_end) / 2
            ranked.append((distance, position, index))
    kept = {(index, position) for _, position, index in sorted(ranked)[:room]}
    return [[t for p, t in enumerate(part) if (i, p) in kept] for i, part in enumerate(parts)]
