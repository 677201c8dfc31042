"""One cached vector per document, from a Hugging Face encoder."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, check_choice, check_integer, check_options, option
from tg_textgraph._files import StrPath
from tg_textgraph.encoders import hub
from tg_textgraph.encoders.cache import VectorCache, cache_folder
from tg_textgraph.encoders.excerpts import excerpts
from tg_textgraph.encoders.head import load_head
from tg_textgraph.encoders.pretrained import Encoded
from tg_textgraph.encoders.recipe import Recipe, read_recipe
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.encoders.word_vectors import WordVectors
from tg_textgraph.ops.device import choose_device, has_bfloat16
from tg_textgraph.text.corpus import Document, plain_texts

_TEXTS_AT_ONCE = 2048


@dataclass(frozen=True)
class EncoderOptions:
    """The options of a :class:`DocumentEncoder`.

    Args:
        max_length: The most tokens to read at once.
        excerpts: Whether to read as many tokens again, from across the rest of a longer document.
        cache: A folder for the vectors, ``True`` for the user's cache folder, or ``False``.
        pooling: A pooling to use in place of the model's own.
        prefix: A text to put before each document, in place of the model's own.
        bfloat16: Whether to multiply in 16 bits, if the device has instructions for that.
    """

    max_length: int = 128
    cache: StrPath | bool = True
    pooling: str | None = None
    prefix: str | None = None
    bfloat16: bool = False
    excerpts: bool = False

    def __post_init__(self) -> None:
        check_integer("max_length", self.max_length, 8)
        check_choice("bfloat16", self.bfloat16, [True, False])
        check_choice("excerpts", self.excerpts, [True, False])


class DocumentEncoder:
    """An encoder that pools each document's last hidden states into a vector of length 1.

    It pools as the model's own files say. ``saved`` is an earlier :meth:`state_dict`, whose
    revision and recipe are then used again.
    """

    def __init__(
        self,
        name: StrPath,
        device: torch.device,
        saved: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        check_options(str(name), options, EncoderOptions)
        chosen = EncoderOptions(**options)
        folder = cache_folder(chosen.cache)
        revision = (saved or {}).get("revision")
        self.model = SpanEncoder(str(name), chosen.max_length, revision).to(device)
        self.model.recipe = Recipe(**saved.get("recipe", {})) if saved else self._recipe(chosen)
        recipe = self.model.recipe
        self.model.in_bfloat16 = chosen.bfloat16 and has_bfloat16(device)
        # These poolings can share a cache file, because their spans differ and are in its keys.
        variant = "" if recipe.pooling in ("mean", "cls", "lasttoken") else f"-{recipe.pooling}"
        if self.model.in_bfloat16:
            variant += "-bfloat16"
        self._cache = VectorCache(self.model, folder, variant)
        #: The modules after the pooling. The cache holds their input, and they are not fine-tuned.
        self.head = torch.nn.Sequential()
        #: A hash of the pretrained weights, which fine-tuning does not change.
        self.fingerprint = self._cache.fingerprint
        if recipe.has_head:
            width = self.model.width * len(recipe.poolings)
            self.head = load_head(self.model.name, self.model.revision, width)
            weights = b"".join(weight.numpy().tobytes() for weight in self.head.parameters())
            self.fingerprint += "-" + hashlib.sha256(weights).hexdigest()[:24]
            self.head.to(device)
        self.is_fine_tuned = False

    def _recipe(self, chosen: EncoderOptions) -> Recipe:
        name = self.model.name
        own = read_recipe(name, self.model.revision)
        if own is None and chosen.pooling is None:
            try:
                hub.check_reachable(name)
            except InputError as error:
                raise InputError(
                    f"The cached copy of {name} does not say how to pool, and the hub cannot be "
                    f"reached. Connect once, or choose, as with {option('pooling', 'mean')}."
                ) from error
            own = read_recipe(name, self.model.revision, download=True)
        given: dict[str, Any] = {
            name: getattr(chosen, name) for name in ("pooling", "prefix", "excerpts")
        }
        return replace(own or Recipe(), **{k: v for k, v in given.items() if v is not None})

    def state_dict(self) -> dict[str, Any]:
        """Return what a saved model must record to get the same vectors again."""
        tuned = self.model.state_dict() if self.is_fine_tuned else {}
        return {
            "weights": {name: weight.cpu().numpy() for name, weight in tuned.items()},
            "fingerprint": self.fingerprint,
            "tokenizer": self.model.tokenizer_fingerprint(),
            "revision": self.model.revision,
            "recipe": asdict(self.model.recipe),
        }

    def __call__(self, texts: list[Document]) -> np.ndarray:
        openings = self.tokenize(texts)
        later = self._excerpts(texts, openings) if self.model.recipe.excerpts else {}
        tokens = openings + self.tokenize(list(later.values()))
        pooled = torch.from_numpy(self._cache(tokens, "Encoding"))
        vectors = normalize(self.head(pooled.to(self.model.model.device)).cpu().double().numpy())
        for place, row in enumerate(later, len(texts)):
            vectors[row] += len(tokens[place].ids) / self.model.max_length * vectors[place]
        return normalize(vectors[: len(texts)]).astype(np.float32)

    def _excerpts(self, texts: list[Document], openings: list[Encoded]) -> dict[int, Document]:
        """Return, by row, the excerpts of each text that goes on well beyond its opening."""
        full = [row for row, read in enumerate(openings) if len(read.ids) == self.model.max_length]
        found: dict[int, Document] = {}
        for start in range(0, len(full), _TEXTS_AT_ONCE):
            rows = full[start : start + _TEXTS_AT_ONCE]
            long = [" ".join(text.split()) for text in plain_texts([texts[row] for row in rows])]
            found |= zip(rows, map(excerpts, long, self.model.characters_read(long)), strict=True)
        return {row: text for row, text in found.items() if text}

    def tokenize(self, texts: list[Document]) -> list[Encoded]:
        plain = plain_texts(texts)
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        return [t for i in starts for t in self.model.tokenize_whole(plain[i : i + _TEXTS_AT_ONCE])]

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Load any fine-tuned weights, and raise an error if the tokenizer has changed."""
        if saved.get("tokenizer") not in (None, self.model.tokenizer_fingerprint()):
            raise InputError(
                "The encoder's tokenizer is not the one that this model was trained with."
            )
        if weights := saved.get("weights"):
            self.model.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
            self.mark_fine_tuned()

    def mark_fine_tuned(self) -> None:
        """Stop using the cache, whose vectors are those of the pretrained weights."""
        self._cache = VectorCache(self.model, None)
        self.is_fine_tuned = True


Encoder = DocumentEncoder | WordVectors


def load_encoder(name: StrPath, device: Any = "auto", **options: Any) -> Encoder:
    """Return a function from a list of texts or words to float32 vectors of length 1.

    Args:
        name: A Hugging Face model's name or folder, or a text file of word vectors in the format of
            word2vec or GloVe, which may be compressed. With word vectors, a text gets the mean of
            its words.
        device: The device that a model runs on.
        **options: A model takes ``max_length`` (128 tokens by default), ``cache`` (a folder, or
            ``False``), a ``pooling`` or a ``prefix`` in place of its own, and ``bfloat16``, which
            is faster on processors that support it. With ``excerpts``, a longer text gets the mean
            of the vectors of its opening and of four later excerpts. Word vectors need no cache,
            always read the whole text, and refuse the other options.
    """
    if (path := Path(name).expanduser()).is_file():
        # A saved model opens with whatever options it has.
        is_saved = options.pop("saved", None) is not None
        check_options(str(name), options, EncoderOptions)
        for key, value in options.items():
            is_usual = key in ("cache", "excerpts") or value == getattr(EncoderOptions, key)
            if not is_usual and not is_saved:
                raise InputError(
                    f"{option(key)} has no effect on a file of word vectors, which gives each text "
                    "the mean of all its words. Leave it out, or name a model."
                )
        return WordVectors(path)
    return DocumentEncoder(name, choose_device(device), **options)
