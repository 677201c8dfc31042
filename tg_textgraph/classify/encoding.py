"""One frozen, cached vector per document, from a Hugging Face encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, check_integer
from tg_textgraph._files import StrPath
from tg_textgraph.classify.learner import check_options
from tg_textgraph.classify.vectors import VectorCache, cache_folder
from tg_textgraph.nn.encoder import SpanEncoder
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

    def __init__(
        self, name: StrPath, options: EncoderOptions, device: torch.device, progress: bool
    ) -> None:
        folder = cache_folder(options.cache)
        self._model = SpanEncoder(str(name), options.max_length).to(device)
        self._cache = VectorCache(self._model, folder, progress)
        self.fingerprint = self._cache.fingerprint

    def __call__(self, texts: list[Document]) -> np.ndarray:
        plain = [text if isinstance(text, str) else " ".join(text) for text in texts]
        starts = range(0, len(plain), _TEXTS_AT_ONCE)
        cut = [t for i in starts for t in self._model.tokenize_whole(plain[i : i + _TEXTS_AT_ONCE])]
        return normalize(self._cache(cut, "Encoding").astype(np.float64))


def load_encoder(
    name: StrPath | None, options: Mapping[str, Any] | None, device: torch.device, progress: bool
) -> DocumentEncoder | None:
    if name is None:
        if options:
            raise InputError("There are options for an encoder, but no encoder is named.")
        return None
    check_options(str(name), options or {}, EncoderOptions)
    return DocumentEncoder(name, EncoderOptions(**options or {}), device, progress)
