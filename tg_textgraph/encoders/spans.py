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
    """Gives one vector per marked span: the mean of its tokens' last hidden states.

    Args:
        name: A model on the Hugging Face hub, or a folder that holds one.
        max_length: The most tokens to read. Longer texts are cropped around their spans.
        revision: The hub's commit to load.
    """

    #: For whole texts. Another pooling than the mean applies to any span.
    recipe = Recipe()
    #: Whether the model's products are in bfloat16.
    in_bfloat16 = False

    def __init__(self, name: str, max_length: int = 48, revision: str | None = None) -> None:
        from transformers import AutoModel

        super().__init__(name, AutoModel, revision)
        check_integer("max_length", max_length, 8)
        if hasattr(self.model, "decoder"):  # The config of a saved T5 encoder does not tell.
            self.model = self.model.get_encoder()
        self.max_length = min(max_length, _positions(self.model), self.tokenizer.model_max_length)
        self.width: int = self.model.config.hidden_size
        # What the model expects around a text, such as [CLS] and [SEP].
        bare, framed = (self._ids("a"), self.tokenizer("a")["input_ids"])
        start = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        self._before, self._after = framed[:start], framed[start + len(bare) :]
        self._room = self.max_length - len(self._before) - len(self._after)

    def tokenize(self, text: str, spans: Sequence[Span], mask: bool = False) -> Encoded:
        """With ``mask``, each span becomes one mask token. Cropping never drops a span."""
        order = sorted(range(len(spans)), key=spans.__getitem__)
        cuts = [0, *(end for i in order for end in spans[i]), len(text)]
        if cuts != sorted(cuts) or any(start == stop for start, stop in spans):
            raise InputError(
                f"The spans {list(spans)} overlap, are empty, or lie outside the text."
            )
        # A space belongs to the word after it, for tokenizers that keep spaces.
        cuts[1:-1] = [
            cut - (i % 2 == 0 and text[cut - 1 : cut] == " ") for i, cut in enumerate(cuts[1:-1])
        ]
        parts = [self._ids(text[start:stop]) for start, stop in pairwise(cuts)]
        for i in range(1, len(parts), 2):
            parts[i] = [self.tokenizer.mask_token_id] if mask else parts[i] or self._ids("?")
        parts = _crop(parts, self._room)

        ends = list(accumulate(map(len, parts), initial=len(self._before)))
        found = {span: (ends[2 * i + 1], ends[2 * i + 2]) for i, span in enumerate(order)}
        ids = (*self._before, *(token for part in parts for token in part), *self._after)
        return Encoded(ids, tuple(found[span] for span in range(len(spans))))

    def tokenize_whole(self, texts: Sequence[str]) -> list[Encoded]:
        """The start of each text, with a span for each pooling, framing tokens included."""
        # No token is this long on average, and a tokenizer would read a whole book to cut it.
        starts = [
            self.recipe.prefix + " ".join(text.split())[: 50 * self.max_length] for text in texts
        ]
        starts = [text.encode(errors="replace").decode() for text in starts]  # Lone surrogates.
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

    def forward(self, batch: Sequence[Encoded]) -> Tensor:
        """``[texts, spans, width]``, for texts with equally many spans."""
        device, (ids, attention) = self.model.device, self._pad(batch)
        with torch.autocast(device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext():
            states = self.model(input_ids=ids, attention_mask=attention).last_hidden_state.float()
        starts, stops = torch.tensor([text.spans for text in batch], device=device).split(1, dim=2)
        positions = torch.arange(ids.size(1), device=device)
        inside = (starts <= positions) & (positions < stops)
        poolings = self.recipe.poolings
        parts = zip(poolings, inside.chunk(len(poolings), dim=1), strict=True)
        return torch.cat([_pool(states, part, pooling) for pooling, part in parts], dim=1)


def _pool(states: Tensor, inside: Tensor, pooling: str) -> Tensor:
    """Pool the states in each span. ``inside`` is ``[texts, spans, tokens]``."""
    if pooling == "max":
        return states[:, None].where(inside[..., None], -torch.inf).amax(dim=2)
    weights = inside
    if pooling == "weightedmean":
        weights = inside * torch.arange(1, inside.size(2) + 1, device=inside.device)
    total = weights.sum(dim=2, keepdim=True)
    return weights / (total.sqrt() if pooling == "mean_sqrt_len_tokens" else total) @ states


def _positions(model: Any) -> int:
    """The most tokens that it can read. RoBERTa numbers them from its padding id on."""
    count = getattr(model.config, "max_position_embeddings", -1)
    first = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return sys.maxsize if count < 0 else count - (0 if first is None else first + 1)


def _crop(parts: list[list[int]], room: int) -> list[list[int]]:
    """Shorten context and spans, which alternate, from the places farthest from any span."""
    ranked = []
    for index, part in enumerate(parts):
        for position in range(len(part)):
            from_start, from_end = position + 1, len(part) - position
            if index % 2:
                distance = 0.0 if position else -1.0
            elif index in (0, len(parts) - 1):
                distance = from_start if index else from_end
            else:  # What stands between two spans says most about them.
                distance = min(from_start, from_end) / 2
            ranked.append((distance, position, index))
    kept = {(index, position) for _, position, index in sorted(ranked)[:room]}
    return [[t for p, t in enumerate(part) if (i, p) in kept] for i, part in enumerate(parts)]
