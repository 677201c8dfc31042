"""A cache on disk of a frozen encoder's vectors, so that a rerun need not encode again."""

import hashlib
import sqlite3
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph._progress import progress_bar
from tg_textgraph.encoders.pretrained import Encoded, PretrainedModel
from tg_textgraph.storage import caches

FORMAT_VERSION = 1
# Up to this many texts are encoded without a progress bar.
_FEWEST_SHOWN = 64

Model = TypeVar("Model", bound=PretrainedModel)


def cache_folder(cache: StrPath | bool) -> Path | None:
    """Return the cache's folder: the given one, the user's for ``True``, ``None`` for ``False``."""
    if cache is False:
        return None
    if cache is not True:
        folder = Path(cache).expanduser()
        caches.open_folder(folder)
        return folder
    from platformdirs import user_cache_path

    caches.size_limit()  # A mistyped limit is an error even if the folder turns out unusable.
    folder = user_cache_path("tg_textgraph")
    try:
        caches.open_folder(folder)
    except InputError as error:  # The default folder is optional, so its failure is only a warning.
        warnings.warn(f"{error} Going on without a cache.", stacklevel=2)
        return None
    # An existing folder may be readable by others. Some file systems have no permissions.
    with suppress(OSError):
        folder.chmod(0o700)
    return folder


class VectorCache(Generic[Model]):
    """A cache of a model's outputs in an SQLite file, keyed by its weights and input tokens.

    The vectors are stored at half precision. New ones are rounded too, so a rerun gives the same
    result. If the file cannot be read or written, the work goes on without it.
    """

    def __init__(self, encoder: Model, folder: Path | None, variant: str = "") -> None:
        self.encoder = encoder.eval()
        self.fingerprint = encoder.fingerprint()
        name = f"vectors-v{FORMAT_VERSION}-{self.fingerprint}{variant}.sqlite"
        self.path = None if folder is None else folder / name

    def __call__(self, texts: Sequence[Encoded], task: str) -> np.ndarray:
        """Return the vectors, ``[texts, spans * width]``. ``task`` labels the progress bar."""
        distinct = list(dict.fromkeys(texts))
        found = self._read(distinct)
        missing = [text for text in distinct if text not in found]
        label = task if len(missing) > _FEWEST_SHOWN else ""
        with progress_bar(label, "text", total=len(missing)) as bar:
            for batch in self.encoder.batches(missing):
                with torch.inference_mode():
                    vectors = self.encoder(batch).half().cpu().numpy()
                values = {text: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
                self._write(values)  # Writing each batch lets an interrupted run keep its work.
                found |= values
                bar.update(len(batch))
        if missing and self.path:
            caches.tidy(self.path.parent)
        return np.array([np.frombuffer(found[text], np.float16) for text in texts], np.float32)

    def _read(self, texts: list[Encoded]) -> dict[Encoded, bytes]:
        found = {}

        def read(store: sqlite3.Connection) -> None:
            for text in texts:
                query = store.execute("SELECT value FROM vectors WHERE key = ?", [_key(text)])
                if row := query.fetchone():
                    found[text] = row[0]

        self._use(read)
        return found

    def _write(self, values: dict[Encoded, bytes]) -> None:
        def write(store: sqlite3.Connection) -> None:
            _make_room(store)
            rows = [(_key(text), value) for text, value in values.items()]
            store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

        self._use(write)

    def _use(self, work: Callable[[sqlite3.Connection], None]) -> None:
        """Run ``work`` in one transaction. If the file is unusable, stop using it."""
        if self.path is None:
            return
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            caches.mark_used(self.path)
            with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
                store.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
                )
                work(store)
        except (OSError, sqlite3.OperationalError) as error:
            caches.warn_of_unsaved(self.path, error)
            self.path = None
        except sqlite3.DatabaseError:  # The file is damaged. The next batch starts a new one.
            caches.remove(self.path)


def _make_room(store: sqlite3.Connection) -> None:
    """Drop the oldest quarter of the vectors if they take over half of the cache's limit."""
    pages, free, page_size = (
        store.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    if (pages - free) * page_size > caches.size_limit() // 2:
        store.execute(
            "DELETE FROM vectors WHERE rowid <= "
            "(SELECT min(rowid) + (max(rowid) - min(rowid)) / 4 FROM vectors)"
        )


def _key(text: Encoded) -> bytes:
    return hashlib.sha256(np.array([*text.ids, *np.ravel(text.spans)], np.int64).tobytes()).digest()
