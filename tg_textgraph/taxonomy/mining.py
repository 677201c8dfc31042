"""A corpus's terms and their statistics, kept on disk so that a rerun repeats neither."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tg_textgraph._errors import InputError
from tg_textgraph._progress import progress_bar
from tg_textgraph.storage import caches
from tg_textgraph.storage.bundle import MANIFEST, read_bundle, write_bundle
from tg_textgraph.taxonomy.statistics import TermStatistics
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.terms.index import TermIndex

# Raise this when a stored layout changes, or when the same texts give other terms or statistics.
FORMAT_VERSION = 2
_KIND = "tg_textgraph term cache"

Stored = TypeVar("Stored", TermIndex, TermStatistics)


@dataclass
class MinedCorpus:
    """``folder`` is the cache's, or ``None``. ``digest`` covers all that the terms depend on."""

    index: TermIndex
    folder: Path | None
    digest: str
    seed: int

    @cached_property
    def statistics(self) -> TermStatistics:
        name = f"statistics-v{FORMAT_VERSION}-{self.digest}-{self.seed}"
        return _cached(
            TermStatistics, self.folder, name, lambda: TermStatistics.of(self.index, self.seed)
        )


class Miner:
    """Mines corpora, and keeps the last one's terms in memory."""

    def __init__(self) -> None:
        self._mined: dict[tuple[str, int], MinedCorpus] = {}

    def __call__(
        self,
        texts: list[Document],
        names: Sequence[str],
        min_count: int | None,
        seed: int,
        folder: Path | None,
    ) -> MinedCorpus:
        """Return the mined corpus: its own terms, and any of the ``names`` that it mentions."""

        def mine(source: Any, digest: str, include: list[str]) -> MinedCorpus:
            def build() -> TermIndex:
                with progress_bar("Mining terms", "corpus", total=1) as bar:
                    index = TermIndex(source, min_count=min_count, include=include)
                    bar.update()
                return index

            if (digest, seed) in self._mined:
                return self._mined[digest, seed]
            index = _cached(TermIndex, folder, f"terms-v{FORMAT_VERSION}-{digest}", build)
            return MinedCorpus(index, folder, digest, seed)

        plain = found = mine(texts, _digest([min_count, *texts]), [])
        if missing := sorted({name for name in names if plain.index.find(name) is None}):
            found = mine(plain.index.sentences, _digest([plain.digest, *missing]), missing)
        self._mined = {(one.digest, seed): one for one in (plain, found)}
        return found


def _cached(
    kind: type[Stored], folder: Path | None, name: str, build: Callable[[], Stored]
) -> Stored:
    if folder is None:
        return build()
    entry = folder / name
    try:
        if (entry / MANIFEST).exists():
            caches.mark_used(entry)
            return kind.from_state(read_bundle(entry, _KIND))
    except (InputError, OSError):  # It is damaged.
        caches.remove(entry)
    built = build()
    try:
        entry.mkdir(0o700, parents=True, exist_ok=True)
        write_bundle(entry, built.state_dict(), _KIND)
    except (InputError, OSError) as error:
        caches.remove(entry)
        caches.warn_of_unsaved(entry, error)
    caches.tidy(folder)
    return built


def _digest(parts: list[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode() + b"\n")
    return digest.hexdigest()[:24]
