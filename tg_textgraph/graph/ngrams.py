"""Word bigrams (phrases), character 4-grams (pieces), and the weights of token positions."""

import numpy as np
import pandas as pd
from scipy import sparse

from tg_textgraph.text.vocabulary import Tokens

PHRASE_BASE = 2**31
_MOST_PHRASES = 500_000
_NGRAM_LENGTH = 4
_LETTERS_READ = 24
# A title or a lead says most. Both numbers were chosen by cross-validation on training rows.
_LEAD_BONUS = 6.0
_LEAD_TOKENS = 16.0


def position_weights(tokens: Tokens) -> np.ndarray:
    """How much each token counts: 7 at a document's start, falling smoothly to 1."""
    places = np.arange(len(tokens.ids)) - tokens.offsets[tokens.documents()]
    return 1 + _LEAD_BONUS * np.exp(-np.minimum(places / _LEAD_TOKENS, 30))


def phrase_keys(tokens: Tokens, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where two known words are neighbours, and ``first * PHRASE_BASE + second`` for each place.

    ``nodes`` has the node of each of ``tokens.words``, or -1.
    """
    ids, documents = nodes[tokens.ids], tokens.documents()
    starts = np.flatnonzero((documents[:-1] == documents[1:]) & (ids[:-1] >= 0) & (ids[1:] >= 0))
    return starts, ids[starts] * PHRASE_BASE + ids[starts + 1]


def count_phrases(tokens: Tokens, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys of bigrams of ``words``, in order, and their document frequencies."""
    starts, keys = phrase_keys(tokens, pd.Index(words, dtype=object).get_indexer(tokens.words))
    keys, columns = np.unique(keys, return_inverse=True)
    entries = np.ones(len(starts), bool), (tokens.documents()[starts], columns)
    found = sparse.csr_array(entries, shape=(len(tokens), len(keys)))
    return keys, np.bincount(found.indices, minlength=len(keys))


def commonest_phrases(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to 500,000 of those that occur in two documents or more, in the same order."""
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_PHRASES])
    kept = kept[counts[kept] > 1]
    return keys[kept], counts[kept]


def char_ngrams(word: str) -> list[str]:
    """Every run of four characters, where a space marks each end of the word."""
    marked = f" {word[:_LETTERS_READ]} "
    return [marked[i : i + _NGRAM_LENGTH] for i in range(len(marked) - _NGRAM_LENGTH + 1)]


def hash_word_ngrams(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For all of ``char_ngrams`` these words at once: each one's word, and a 64-bit hash of it."""
    marked = [f" {word[:_LETTERS_READ]} " for word in words]
    owners = np.repeat(np.arange(len(words)), np.fromiter(map(len, marked), int, len(words)))
    starts = np.flatnonzero(owners[: 1 - _NGRAM_LENGTH] == owners[_NGRAM_LENGTH - 1 :])
    return owners[starts], _hashes("".join(marked), starts)


def hash_ngrams(pieces: list[str]) -> np.ndarray:
    return _hashes("".join(pieces), np.arange(len(pieces)) * _NGRAM_LENGTH)


def _hashes(text: str, starts: np.ndarray) -> np.ndarray:
    letters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    keys = np.zeros(len(starts), np.uint64)
    for offset in range(_NGRAM_LENGTH):
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + letters[starts + offset]
    return keys
