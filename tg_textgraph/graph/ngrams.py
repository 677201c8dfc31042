"""Word bigrams (phrases), character n-grams (pieces), and the weights of token positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from tg_textgraph.text.tokenize import LONGEST_WORD
from tg_textgraph.text.vocabulary import Tokens

PHRASE_BASE = 2**31
#: The id that stands for the start or the end of the text in a phrase.
BOUNDARY = PHRASE_BASE - 1
_MOST_PHRASES = 500_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Early tokens count more, because a title or lead says most about a document. The numbers were
# chosen by cross-validation on training rows.
_LEAD_BONUS = 6.0
_LEAD_TOKENS = 16.0
_TOKENS_TO_HAVE_A_LEAD = 60.0


def position_weights(tokens: Tokens, even_if_short: bool = False) -> np.ndarray:
    """Return each token's weight: 7 at the start of a long document, falling smoothly to 1."""
    documents = tokens.documents()
    places = np.arange(len(tokens.ids)) - tokens.offsets[documents]
    bonus = np.full(len(tokens), _LEAD_BONUS)
    if not even_if_short:
        bonus *= 1 - np.exp(-((np.diff(tokens.offsets) / _TOKENS_TO_HAVE_A_LEAD) ** 2))
    return 1 + bonus[documents] * np.exp(-np.minimum(places / _LEAD_TOKENS, 30))


def phrase_keys(tokens: Tokens, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the token positions of the bigrams of known words, and the key of each.

    A key is ``first * PHRASE_BASE + second``. ``nodes`` has the node of each of ``tokens.words``,
    or -1. A text's first and last words each form a phrase with ``BOUNDARY``.
    """
    ids = nodes[tokens.ids]
    filled = np.diff(tokens.offsets) > 0
    starts = tokens.offsets[:-1][filled]
    ends = tokens.offsets[1:][filled] - 1
    following = np.roll(ids, -1)
    following[ends] = BOUNDARY
    first = np.append(ids, [BOUNDARY] * len(starts))
    second = np.append(following, ids[starts])
    known = (first >= 0) & (second >= 0)
    keys = first.astype(np.int64) * PHRASE_BASE + second
    return np.append(np.arange(len(ids)), starts)[known], keys[known]


def count_phrases(tokens: Tokens, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted keys of the bigrams of ``words``, and their document frequencies."""
    starts, keys = phrase_keys(tokens, pd.Index(words, dtype=object).get_indexer(tokens.words))
    columns, keys = pd.factorize(keys, sort=True)
    entries = np.ones(len(starts), bool), (tokens.documents()[starts], columns)
    found = sparse.csr_array(entries, shape=(len(tokens), len(keys)))
    return keys, np.bincount(found.indices, minlength=len(keys))


def commonest_phrases(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys and counts of the 500,000 commonest phrases of two or more documents.

    They stay in the given order.
    """
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_PHRASES])
    kept = kept[counts[kept] > 1]
    return keys[kept], counts[kept]


def hash_word_ngrams(words: list[str], lengths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the word number and the 64-bit hash of each character n-gram of these lengths."""
    owners, starts, _, keys = _runs(_marked(words), lengths)
    return owners[starts], keys


def _marked(words: list[str]) -> list[str]:
    """Return the words, truncated, with a space to mark each end."""
    return [f" {word[:LONGEST_WORD]} " for word in words]


def _runs(texts: list[str], lengths: Sequence[int]) -> tuple[np.ndarray, ...]:
    """Return the text number of each character, and the start, length and hash of each n-gram."""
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
    """Return the 64-bit hash of each string, as :func:`hash_word_ngrams` computes it."""
    owners, letters = _letters(pieces)
    following = np.searchsorted(owners, owners, "right") - np.arange(len(owners)) - 1
    keys = np.zeros(len(pieces), np.uint64)
    np.add.at(keys, owners, letters * _MULTIPLIER ** following.astype(np.uint64))
    return keys


def commonest_ngrams(
    words: list[str], counts: np.ndarray, lengths: Sequence[int]
) -> tuple[list[str], np.ndarray]:
    """Return the character n-grams that occur more than once, and their counts.

    Each word is weighted by its entry in ``counts``.
    """
    owners, starts, sizes, keys = _runs(marked := _marked(words), lengths)
    kinds, distinct = pd.factorize(keys)
    totals = np.bincount(kinds, counts[owners[starts]]).astype(np.int64)
    example = np.empty(len(distinct), np.int64)
    example[kinds] = np.arange(len(kinds))
    kept = example[totals > 1]
    letters = "".join(marked)
    spans = zip(starts[kept].tolist(), sizes[kept].tolist(), strict=True)
    return [letters[start : start + size] for start, size in spans], totals[totals > 1]


def _letters(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each character's text number, and its code point plus 1, which is never 0."""
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, texts), int, len(texts)))
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return owners, codes.astype(np.uint64) + np.uint64(1)
