"""A natural language inference model, asked whether one thing is a kind of another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tg_textgraph._errors import InputError
from tg_textgraph.encoders.pretrained import Encoded, PretrainedModel

DEBERTA = "cross-encoder/nli-deberta-v3-xsmall"
_MAX_LENGTH = 32


class EntailmentModel(PretrainedModel):
    """Reads whether "It is CHILD." entails "It is a kind of PARENT."

    Args:
        name: A model on the Hugging Face hub, or its folder. One of its labels is "entailment".
    """

    def __init__(self, name: str = DEBERTA) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__(name, AutoModelForSequenceClassification)
        labels = {label.lower(): i for i, label in self.model.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f'{name} is no entailment model: it has no label "entailment".')
        self._label = labels["entailment"]
        if self.model.config.model_type == "deberta-v2":
            _drop_long_distances(self.model.deberta.encoder)

    def tokenize(self, pairs: Sequence[tuple[str, str]]) -> list[Encoded]:
        """For each ``(parent, child)``. The span is the tokens of the second type, if any."""
        premises = [f"It is {child}." for _, child in pairs]
        hypotheses = [f"It is a kind of {parent}." for parent, _ in pairs]
        options = {"max_length": _MAX_LENGTH, "truncation": True, "split_special_tokens": True}
        found = self.tokenizer(premises, hypotheses, **options)
        types = found.get("token_type_ids", [()] * len(pairs))
        rows = zip(found["input_ids"], map(sum, types), strict=True)
        return [Encoded(tuple(ids), ((len(ids) - second, len(ids)),)) for ids, second in rows]

    def forward(self, batch: Sequence[Encoded]) -> Tensor:
        """``[pairs, 1]``: the log-odds of entailment."""
        ids, attention = self._pad(batch)
        starts = ids.new_tensor([text.spans[0][:1] for text in batch])
        types = (torch.arange(ids.size(1), device=ids.device) >= starts) * attention
        logits = self.model(
            ids, attention, **{"token_type_ids": types} if types.any() else {}
        ).logits
        others = logits.index_fill(1, ids.new_tensor([self._label]), -torch.inf)
        return logits[:, self._label, None] - others.logsumexp(1, keepdim=True)


def _drop_long_distances(encoder: Any) -> None:
    """DeBERTa attends to every relative position that it knows, which is half of its work here.

    Distances up to half of its buckets are exact, so dropping the longer ones changes no output.
    """
    span = encoder.layer[0].attention.self.pos_ebd_size if encoder.relative_attention else 0
    if span > 2 * _MAX_LENGTH:
        table = encoder.rel_embeddings.weight
        table.data = table.data[span - _MAX_LENGTH : span + _MAX_LENGTH].clone()
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = _MAX_LENGTH
