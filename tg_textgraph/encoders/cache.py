"""A frozen encoder whose work is kept on disk, so that a rerun repeats none of it."""

import hashlib
import sqlite3
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph._progress import progress_bar
from tg_textgraph.encoders.pretrained import Encoded, PretrainedModel
from tg_textgraph.storage.files import check_writable

FORMAT_VERSION = 1
# Less work than this is over too soon for a progress bar.
_FEWEST_SHOWN = 64

Model = TypeVar("Model", bound=PretrainedModel)


def cache_folder(cache: StrPath | bool) -> Path | None:
    """``True`` is the user's cache folder, and ``False`` is none."""
    if cache is False:
        return None
    if cache is not True:
        check_writable(folder := Path(cache).expanduser())
        return folder
    from platformdirs import user_cache_path

    try:
        return cache_folder(user_cache_path("tg_textgraph"))
    except InputError as error:  # Nobody asked for this folder, and the work can do without it.
        warnings.warn(f"{error} Going on without a cache.", stacklevel=2)
        return None


class VectorCache(Generic[Model]):
    """A model's outputs in an SQLite file, keyed by the model's weights and the tokens it reads.

    They are stored, and always returned, at half precision: a rerun gives the same result.
    """

    def __init__(self, encoder: Model, folder: Path | None, variant: str = "") -> None:
        self.encoder = encoder.eval()
        self.fingerprint = encoder.fingerprint()
        name = f"vectors-v{FORMAT_VERSION}-{self.fingerprint}{variant}.sqlite"
        self.path = ":memory:" if folder is None else folder / name

    def __call__(self, texts: Sequence[Encoded], task: str) -> np.ndarray:
        """``[texts, spans * width]``. ``task`` labels the progress bar."""
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as store:
                store.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
                )
                found = {text: self._read(store, text) for text in texts}
                missing = [text for text, value in found.items() if value is None]
                found |= self._encode(store, missing, task)
        except sqlite3.DatabaseError as error:
            raise InputError(f"The cache {self.path} is unusable ({error}). Delete it.") from error
        rows = [np.frombuffer(found[text] or b"", np.float16) for text in texts]
        return np.array(rows, np.float32)

    def _read(self, store: sqlite3.Connection, text: Encoded) -> bytes | None:
        row = store.execute("SELECT value FROM vectors WHERE key = ?", [_key(text)]).fetchone()
        return row[0] if row else None

    def _encode(
        self, store: sqlite3.Connection, texts: list[Encoded], task: str
    ) -> dict[Encoded, bytes]:
        values: dict[Encoded, bytes] = {}
        label = task if len(texts) > _FEWEST_SHOWN else ""
        with progress_bar(label, "text", total=len(texts)) as bar:
            for batch in self.encoder.batches(texts):
                with torch.inference_mode():
                    vectors = self.encoder(batch).half().cpu().numpy()
                values |= {text: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
                with store:  # One transaction per batch: an interrupted run keeps its work.
                    rows = [(_key(text), values[text]) for text in batch]
                    store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                bar.update(len(batch))
        return values


def _key(text: Encoded) -> bytes:
    return hashlib.sha256(np.array([*text.ids, *np.ravel(text.spans)], np.int64).tobytes()).digest()
