"""Word bigrams (phrases), character n-grams (pieces), and the weights of token positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from tg_textgraph.text.tokenize import LONGEST_WORD
from tg_textgraph.text.vocabulary import Tokens

PHRASE_BASE = 2**31
#: In place of a phrase's first or second word: the start or the end of the text.
BOUNDARY = PHRASE_BASE - 1
_MOST_PHRASES = 500_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A title or a lead says most. The numbers were chosen by cross-validation on training rows.
_LEAD_BONUS = 6.0
_LEAD_TOKENS = 16.0
_TOKENS_TO_HAVE_A_LEAD = 60.0


def position_weights(tokens: Tokens, even_if_short: bool = False) -> np.ndarray:
    """How much each token counts: 7 at a long document's start, falling smoothly to 1."""
    documents = tokens.documents()
    places = np.arange(len(tokens.ids)) - tokens.offsets[documents]
    short = np.exp(-((np.diff(tokens.offsets) / _TOKENS_TO_HAVE_A_LEAD) ** 2)) * (not even_if_short)
    bonus = _LEAD_BONUS * (1 - short)
    return 1 + bonus[documents] * np.exp(-np.minimum(places / _LEAD_TOKENS, 30))


def phrase_keys(tokens: Tokens, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where two known words are neighbours, and ``first * PHRASE_BASE + second`` for each place.

    ``nodes`` has the node of each of ``tokens.words``, or -1. A text's first and last words each
    make a phrase with ``BOUNDARY``.
    """
    ids, filled = nodes[tokens.ids], np.diff(tokens.offsets) > 0
    starts, ends = tokens.offsets[:-1][filled], tokens.offsets[1:][filled] - 1
    following = np.roll(ids, -1)
    following[ends] = BOUNDARY
    first, second = np.append(ids, [BOUNDARY] * len(starts)), np.append(following, ids[starts])
    known = (first >= 0) & (second >= 0)
    keys = first.astype(np.int64) * PHRASE_BASE + second
    return np.append(np.arange(len(ids)), starts)[known], keys[known]


def count_phrases(tokens: Tokens, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys of bigrams of ``words``, in order, and their document frequencies."""
    starts, keys = phrase_keys(tokens, pd.Index(words, dtype=object).get_indexer(tokens.words))
    columns, keys = pd.factorize(keys, sort=True)
    entries = np.ones(len(starts), bool), (tokens.documents()[starts], columns)
    found = sparse.csr_array(entries, shape=(len(tokens), len(keys)))
    return keys, np.bincount(found.indices, minlength=len(keys))


def commonest_phrases(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to 500,000 of those that occur in two documents or more, in the same order."""
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_PHRASES])
    kept = kept[counts[kept] > 1]
    return keys[kept], counts[kept]


def hash_word_ngrams(words: list[str], lengths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For every run of so many characters, by word: its word, and a 64-bit hash of it."""
    owners, starts, _, keys = _runs(_marked(words), lengths)
    return owners[starts], keys


def _marked(words: list[str]) -> list[str]:
    """A space marks each end of a word."""
    return [f" {word[:LONGEST_WORD]} " for word in words]


def _runs(texts: list[str], lengths: Sequence[int]) -> tuple[np.ndarray, ...]:
    """Each character's text; and each run's first character, length and hash."""
    owners, letters = _letters(texts)
    keys = np.zeros((max(lengths) + 1, len(owners)), np.uint64)
    whole = np.zeros(keys.shape, bool)
    for n in range(1, max(lengths) + 1):
        keys[n] = keys[n - 1] * _MULTIPLIER + np.roll(letters, 1 - n)
        fits = max(len(owners) - n + 1, 0)
        whole[n, :fits] = (n in lengths) & (owners[:fits] == owners[n - 1 :])
    starts, sizes = np.nonzero(whole.T)
    return owners, starts, sizes, keys[sizes, starts]


def hash_ngrams(pieces: list[str]) -> np.ndarray:
    owners, letters = _letters(pieces)
    following = np.searchsorted(owners, owners, "right") - np.arange(len(owners)) - 1
    keys = np.zeros(len(pieces), np.uint64)
    np.add.at(keys, owners, letters * _MULTIPLIER ** following.astype(np.uint64))
    return keys


def commonest_ngrams(
    words: list[str], counts: np.ndarray, lengths: Sequence[int]
) -> tuple[list[str], np.ndarray]:
    """The n-grams that occur more than once, when each word counts so often, and their counts."""
    owners, starts, sizes, keys = _runs(marked := _marked(words), lengths)
    kinds, distinct = pd.factorize(keys)
    totals = np.bincount(kinds, counts[owners[starts]]).astype(np.int64)
    example = np.empty(len(distinct), np.int64)
    example[kinds] = np.arange(len(kinds))
    kept, letters = example[totals > 1], "".join(marked)
    spans = zip(starts[kept].tolist(), sizes[kept].tolist(), strict=True)
    return [letters[start : start + size] for start, size in spans], totals[totals > 1]


def _letters(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For every character, its text and its code point plus 1, so that none hashes to nothing."""
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, texts), int, len(texts)))
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return owners, codes.astype(np.uint64) + np.uint64(1)
