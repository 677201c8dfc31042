"""One frozen, cached vector per document, from a Hugging Face encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, check_integer, check_options
from tg_textgraph._files import StrPath
from tg_textgraph.encoders.cache import VectorCache, cache_folder
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.text.corpus import Document

_TEXTS_AT_ONCE = 2048


@dataclass(frozen=True)
class EncoderOptions:
    """
    Args:
        max_length: The most tokens to read, from a document's start.
        cache: A folder for the vectors, ``True`` for the user's cache folder, or ``False``.
    """

    max_length: int = 128
    cache: StrPath | bool = True

    def __post_init__(self) -> None:
        check_integer("max_length", self.max_length, 8)


class DocumentEncoder:
    """The mean of a document's last hidden states, at length 1."""

    def __init__(self, name: StrPath, device: torch.device, **options: Any) -> None:
        check_options(str(name), options, EncoderOptions)
        chosen = EncoderOptions(**options)
        folder = cache_folder(chosen.cache)
        self._model = SpanEncoder(str(name), chosen.max_length).to(device)
        self._cache = VectorCache(self._model, folder)
        self.fingerprint = self._cache.fingerprint

    def __call__(self, texts: list[Document]) -> np.ndarray:
        plain = [text if isinstance(text, str) else " ".join(text) for text in texts]
        starts = range(0, len(plain), _TEXTS_AT_ONCE)
        cut = [t for i in starts for t in self._model.tokenize_whole(plain[i : i + _TEXTS_AT_ONCE])]
        return normalize(self._cache(cut, "Encoding").astype(np.float64))


def load_encoder(
    name: StrPath | None, options: Mapping[str, Any] | None, device: torch.device
) -> DocumentEncoder | None:
    if name is None and options:
        raise InputError("There are options for an encoder, but no encoder is named.")
    return None if name is None else DocumentEncoder(name, device, **options or {})
