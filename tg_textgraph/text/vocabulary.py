"""Documents as arrays of word ids, and the choice of the words to keep."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError, NoWordsError
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.tokenize import Analyzer

_USUAL_MIN_COUNT = 5
_TOKEN_SHARE_TO_KEEP = 0.95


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
        """The document of each token."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def select(self, rows: np.ndarray) -> "Tokens":
        """Some of the documents, in the given order, with only the words that they hold."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        ids = self.ids[
            np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        ]
        held = np.bincount(ids, minlength=len(self.words)) > 0
        words = [self.words[word] for word in np.flatnonzero(held)]
        return Tokens((np.cumsum(held, dtype=np.int32) - 1)[ids], offsets, words)

    def restrict(self, vocabulary: Sequence[str]) -> "Tokens":
        """Number the words as ``vocabulary`` does, and drop the tokens outside it."""
        return self._renumber(self.words, vocabulary)

    def counts(self) -> sparse.csr_array:
        """How often each document (row) holds each word (column)."""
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


def choose_vocabulary(
    tokens: Tokens, min_count: int | None, max_df: float, max_words: int | None
) -> list[str]:
    """The words that pass the limits, commonest first, ties in alphabetical order."""
    ids = tokens.ids, tokens.counts().indices if max_df < 1 else tokens.ids[:0]
    frequency, holders = (np.bincount(found, minlength=len(tokens.words)) for found in ids)
    return choose_words(
        tokens.words, frequency, holders / len(tokens), min_count, max_df, max_words
    )


def choose_words(
    words: list[str],
    frequency: np.ndarray,
    document_shares: np.ndarray,
    min_count: int | None,
    max_df: float,
    max_words: int | None,
) -> list[str]:
    if min_count is None:
        min_count = _automatic_min_count(frequency)
    keep = (frequency >= min_count) & (document_shares <= max_df)
    ranked = sorted((-int(frequency[i]), words[i]) for i in np.flatnonzero(keep))
    if not ranked:
        raise NoWordsError(
            f"No word is left for the graph: of {len(words)} distinct words outside the "
            f"stop list, none passes min_count={min_count} and max_df={max_df}. Relax those "
            "limits, or check the text column, the tokenizer and the stop words."
        )
    return [word for _, word in ranked[:max_words]]


def _automatic_min_count(frequency: np.ndarray) -> int:
    """The paper's limit of 5, lowered as far as it takes to keep 95% of the tokens."""
    for limit in range(_USUAL_MIN_COUNT, 1, -1):
        if frequency[frequency >= limit].sum() >= _TOKEN_SHARE_TO_KEEP * frequency.sum():
            return limit
    return 1
