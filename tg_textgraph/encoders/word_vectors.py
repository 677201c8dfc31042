"""Pretrained word vectors, from a text file of word2vec, GloVe or fastText."""

import csv
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.tokenize import Analyzer
from tg_textgraph.text.vocabulary import Tokens


class WordVectors:
    """An encoder that gives a text the normalised mean of its words' pretrained vectors.

    A text without a known word gets zeros. Words are matched in lower case, and the first spelling
    in the file is used.
    """

    def __init__(self, path: StrPath) -> None:
        options = {"header": None, "quoting": csv.QUOTE_NONE, "sep": r"\s+", "na_filter": False}
        try:
            first = pd.read_csv(path, nrows=1, dtype=str, **options).iloc[0]
            has_header = len(first) == 2 and first.str.isdecimal().all()
            width = int(first[1]) if has_header else len(first) - 1
            # A few of GloVe's entries hold spaces. Such lines are too long, and match no token.
            table = pd.read_csv(
                path,
                skiprows=int(has_header),
                dtype={0: str} | dict.fromkeys(range(1, width + 1), np.float32),
                on_bad_lines="skip",
                **options,
            )
            self._vectors = table.iloc[:, 1:].to_numpy(np.float32)
            if not width or table.shape[1] != width + 1 or not np.isfinite(self._vectors).all():
                raise ValueError(f"Expected {width or 'some'} finite numbers after each word")
        except ValueError as error:
            raise InputError(
                f"{Path(path).name} is not a UTF-8 text file with a word and its numbers on each "
                f"line ({str(error).strip():.100}). Convert a binary word2vec file to text first."
            ) from error
        words = table[0].str.lower().tolist()
        self._rows = dict(zip(words[::-1], range(len(words))[::-1], strict=True))
        digest = hashlib.sha256("\n".join(words).encode() + self._vectors.flat[::97].tobytes())
        self.fingerprint = digest.hexdigest()[:24]

    def state_dict(self) -> dict[str, Any]:
        return {"fingerprint": self.fingerprint}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Do nothing, because all of this encoder's state is in its file."""

    def __call__(self, texts: list[Document]) -> np.ndarray:
        whole = [
            [t.lower()] if isinstance(t, str) and t.lower() in self._rows else t for t in texts
        ]
        tokens = Tokens.from_documents(whole, Analyzer(stop_words=None))
        rows = np.array([self._rows.get(word.lower(), -1) for word in tokens.words], int)
        vectors = self._vectors[rows].astype(float)
        vectors[rows < 0] = 0
        return normalize(tokens.counts() @ vectors).astype(np.float32)
