"""Loading a Hugging Face model with its tokenizer."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tg_textgraph._errors import InputError
from tg_textgraph.encoders import hub
from tg_textgraph.encoders.recipe import read_recipe

Span = tuple[int, int]

_BATCH = 64
_UNUSED = re.compile(r"(^|\.)(pooler|decoder)\.")
_PROBE = "The quick Café's 12 unbelievable NEWS items, 東京 - it is Red!"


class Encoded(NamedTuple):
    """Token ids, and the token span of each marked part."""

    ids: tuple[int, ...]
    spans: tuple[Span, ...]


class PretrainedModel(torch.nn.Module):
    """A Hugging Face model with its tokenizer.

    ``name`` is a model on the hub or a folder, and ``loader`` is a class such as ``AutoModel``.
    """

    def __init__(self, name: str, loader: Any, revision: str | None = None) -> None:
        super().__init__()
        self.name = name = hub.expand(name)
        try:
            missing = self._load(loader, revision, offline=True)
        except InputError:
            if Path(name).is_dir():
                raise
            hub.check_reachable(name)
            missing = self._load(loader, revision, offline=False)
            read_recipe(name, revision, download=True)
        #: The hub's commit, if the model is from there.
        self.revision = hub.cached_revision(name, revision)
        if needed := sorted(key for key in missing if not _UNUSED.search(key)):
            raise InputError(
                f"{name} lacks {len(needed)} of its weights, such as {needed[0]}, which would be "
                "random. Save the model again with save_pretrained, from the bare encoder."
            )
        #: Parameters that the checkpoint lacks, and that are never used.
        self.untrained = {f"model.{key}" for key in missing}
        self._special = set(self.tokenizer.all_special_ids) - {self.tokenizer.unk_token_id}

    def _load(self, loader: Any, revision: str | None, offline: bool) -> set[str]:
        """Load the tokenizer and the model, and return the names of any missing weights."""
        from transformers import AutoTokenizer

        where = {"revision": revision, "local_files_only": offline, "trust_remote_code": False}
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(self.name, **where)
            self.model, loading = loader.from_pretrained(
                self.name,
                dtype=torch.float32,  # By default it is the precision of the checkpoint.
                use_kernels=False,  # On CUDA, the hub would be asked for compiled code.
                output_loading_info=True,
                **where,
            )
        except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
            raise hub.unloadable(self.name, error) from error
        # If its files are missing, a tokenizer loads without error but has no vocabulary.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{self.name} holds no tokenizer. Save the model's own beside it.")
        return set(loading["missing_keys"])

    def tokenizer_fingerprint(self) -> str:
        """Return a hash of the vocabulary and of the handling of case, accents and symbols."""
        described = sorted(self.tokenizer.get_vocab().items()), self.tokenizer(_PROBE)["input_ids"]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:24]

    def fingerprint(self) -> str:
        """Return a hash of a sample of the trained weights."""
        digest = hashlib.sha256()
        for key, weight in self.state_dict().items():
            if weight.is_floating_point() and key not in self.untrained:
                digest.update(weight.flatten()[::97].cpu().numpy().tobytes())
        return digest.hexdigest()[:24]

    def batches(self, texts: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        """Yield the texts in batches of similar length, which need little padding."""
        ordered = sorted(texts, key=lambda text: len(text.ids))
        for start in range(0, len(ordered), _BATCH):
            yield ordered[start : start + _BATCH]

    def _pad(self, batch: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """Return the batch's padded token ids and its attention mask."""
        device = self.model.device
        rows = [torch.tensor(text.ids) for text in batch]
        ids = pad_sequence(rows, True, self.tokenizer.pad_token_id or 0).to(device)
        return ids, pad_sequence([torch.ones_like(row) for row in rows], True).to(device)

    def _ids(self, text: str) -> list[int]:
        return self._rows([text])[0]

    def _rows(self, texts: list[str]) -> list[list[int]]:
        """Return each text's token ids, without special tokens.

        A literal "[MASK]" in a user's text is tokenised as ordinary characters, or else dropped.
        """
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        rows = self.tokenizer(texts, **options)["input_ids"]
        return [[token for token in row if token not in self._special] for row in rows]
