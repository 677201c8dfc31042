"""Estimates of the memory that building a graph will take, from its word counts alone."""

import numpy as np

from tg_textgraph._errors import option
from tg_textgraph._memory import available_memory, check_memory
from tg_textgraph.text.vocabulary import Tokens

STREAM = "or train in mini-batches with fit_stream (--stream)"
# Rough estimates of a build's peak memory, and of the factor by which repetition within texts
# lowers the number of distinct pairs of words.
_BYTES_PER_TOKEN = 64
_BYTES_PER_EDGE = 50
_BYTES_PER_PRUNED_EDGE = 36
_BURSTINESS = 0.6


def expected_word_edges(tokens: Tokens, window: int) -> float:
    """Return the expected number of ordered pairs of words that share a window."""
    frequency = np.bincount(tokens.ids)
    frequency = frequency[frequency > 0]
    lengths = np.diff(tokens.offsets)
    if not len(frequency):
        return 0
    reach = np.minimum(lengths, window).astype(float)
    neighbours = (2 * lengths - reach) @ np.maximum(reach - 1, 0) / len(tokens.ids)
    # Words of similar frequency are grouped, so that the sum runs over pairs of groups.
    groups = np.round(4 * np.log2(frequency)).astype(int)
    sizes = np.bincount(groups)
    typical = np.bincount(groups, frequency) / np.maximum(sizes, 1)
    meetings = _BURSTINESS * neighbours * np.outer(typical, typical) / len(tokens.ids)
    return float(sizes @ -np.expm1(-meetings) @ sizes)


def build_bytes(tokens: Tokens, window: int | None, top_k: int | None) -> float:
    """Return a build's expected peak memory. ``window`` is ``None`` without word-word edges."""
    edges = expected_word_edges(tokens, window) if window else 0
    per_edge = _BYTES_PER_PRUNED_EDGE if top_k else _BYTES_PER_EDGE
    return len(tokens.ids) * _BYTES_PER_TOKEN + edges * per_edge


def check_build(tokens: Tokens, window: int | None, top_k: int | None) -> None:
    """Raise an error if a build would not fit in memory, and name settings that would fit."""
    needed = build_bytes(tokens, window, top_k)
    if needed <= (room := available_memory()):
        return
    fitting: list[str] = []
    words = len(tokens.words)
    while (words := words // 2) >= 100 and not fitting:
        if build_bytes(tokens.restrict(tokens.words[:words]), window, top_k) <= room:
            fitting.append(option("max_words", words))
    narrower = (size for size in (10, 5, 3) if size < (window or 0))
    fitting += [option("window", n) for n in narrower if build_bytes(tokens, n, top_k) <= room][:1]
    if build_bytes(tokens, None, None) <= room:
        fitting.append(option("word_edges", False))
    options = f"Any of these options would fit: {', '.join(fitting)};"
    check_memory(needed, "The graph", f"{options if fitting else 'Use fewer documents,'} {STREAM}.")
