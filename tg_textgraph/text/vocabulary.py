"""Documents as arrays of word ids."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.tokenize import Analyzer


@dataclass(frozen=True)
class Tokens:
    """A tokenised corpus: document ``d`` is ``ids[offsets[d]:offsets[d + 1]]``.

    An id is a position in ``words``.
    """

    ids: np.ndarray
    offsets: np.ndarray
    words: list[str]

    @classmethod
    def from_documents(cls, documents: Iterable[Document], analyzer: Analyzer) -> "Tokens":
        seen: dict[str, int] = defaultdict(count().__next__)
        rows = [np.empty(0, np.int32)]
        for document in documents:
            tokens = analyzer.tokenize(document) if isinstance(document, str) else document
            if tokens is None or isinstance(tokens, str):
                raise InputError("The tokenizer must return a list of strings for each text.")
            rows.append(np.fromiter(map(seen.__getitem__, tokens), np.int32))
        # Stop words and stems are looked up once per distinct token, not once per occurrence.
        words = [analyzer.word(token) for token in seen]
        distinct = [word for word in dict.fromkeys(words) if word is not None]
        raw = cls(np.concatenate(rows), np.cumsum([len(row) for row in rows]), list(seen))
        return raw._renumber(words, distinct)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def documents(self) -> np.ndarray:
        """Return the number of the document that each token belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def select(self, rows: np.ndarray) -> "Tokens":
        """Return the given documents in that order, with a vocabulary of only their words."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        ids = self.ids[
            np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        ]
        held = np.bincount(ids, minlength=len(self.words)) > 0
        words = [self.words[word] for word in np.flatnonzero(held)]
        return Tokens((np.cumsum(held, dtype=np.int32) - 1)[ids], offsets, words)

    def restrict(self, vocabulary: Sequence[str]) -> "Tokens":
        """Return the tokens renumbered by ``vocabulary``, without those that it lacks."""
        return self._renumber(self.words, vocabulary)

    def counts(self) -> sparse.csr_array:
        """Return a sparse matrix of how often each document (row) contains each word (column)."""
        matrix = sparse.csr_array(
            (np.ones(len(self.ids), np.int32), self.ids.copy(), self.offsets.copy()),
            shape=(len(self), len(self.words)),
        )
        matrix.sum_duplicates()
        return matrix

    def _renumber(self, meanings: Sequence[str | None], vocabulary: Sequence[str]) -> "Tokens":
        index: Mapping[str | None, int] = {word: i for i, word in enumerate(vocabulary)}
        ids = np.array([index.get(word, -1) for word in meanings], np.int32)[self.ids]
        kept = np.flatnonzero(ids >= 0)
        return Tokens(ids[kept], np.searchsorted(kept, self.offsets), list(vocabulary))
