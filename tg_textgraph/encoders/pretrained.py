"""Loading a Hugging Face model with its tokenizer."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tg_textgraph._errors import InputError

Span = tuple[int, int]


class Encoded(NamedTuple):
    """Token ids, and the token span of each marked part."""

    ids: tuple[int, ...]
    spans: tuple[Span, ...]


class PretrainedModel(torch.nn.Module):
    """``name`` is on the hub or a folder, and ``loader`` is a class such as ``AutoModel``."""

    def __init__(self, name: str, loader: Any) -> None:
        from transformers import AutoTokenizer

        super().__init__()
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            # A checkpoint would otherwise load in the precision it was saved in.
            self.model, loading = loader.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Could not load the model {name!r}: {cause} Check the name "
                "and the network, or download the model elsewhere and give its folder."
            ) from error
        # A folder without a tokenizer's files loads as one that knows no word.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{name} holds no tokenizer. Save the model's own beside it.")
        #: Parameters that the checkpoint lacks, such as an unused pooler's, and that are random.
        self.untrained = {f"model.{key}" for key in loading["missing_keys"]}
        self._special = set(self.tokenizer.all_special_ids) - {self.tokenizer.unk_token_id}

    def fingerprint(self) -> str:
        """A hash of a sample of the trained weights."""
        digest = hashlib.sha256()
        for key, weight in self.state_dict().items():
            if weight.is_floating_point() and key not in self.untrained:
                digest.update(weight.flatten()[::97].cpu().numpy().tobytes())
        return digest.hexdigest()[:24]

    def _pad(self, batch: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """The ids and the attention mask."""
        device, rows = self.model.device, [torch.tensor(text.ids) for text in batch]
        ids = pad_sequence(rows, True, self.tokenizer.pad_token_id or 0).to(device)
        return ids, pad_sequence([torch.ones_like(row) for row in rows], True).to(device)

    def _ids(self, text: str) -> list[int]:
        return self._rows([text])[0]

    def _rows(self, texts: list[str]) -> list[list[int]]:
        """A literal "[MASK]" in a user's text is read as its letters, or else dropped."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        rows = self.tokenizer(texts, **options)["input_ids"]
        return [[token for token in row if token not in self._special] for row in rows]
