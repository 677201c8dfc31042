"""How much memory a build will take, from its word counts alone."""

import numpy as np

from tg_textgraph._errors import option
from tg_textgraph._memory import available_memory, check_memory
from tg_textgraph.text.vocabulary import Tokens

STREAM = "or train in mini-batches with fit_stream (--stream)"
# Rough guesses: a build's peak bytes, and how much repetition in text lowers the pairs that meet.
_BYTES_PER_TOKEN = 64
_BYTES_PER_EDGE, _BYTES_PER_PRUNED_EDGE = 50, 36
_BURSTINESS = 0.6


def expected_word_edges(tokens: Tokens, window: int) -> float:
    """The directed pairs of words that will share a window."""
    frequency = np.bincount(tokens.ids)
    frequency, lengths = frequency[frequency > 0], np.diff(tokens.offsets)
    if not len(frequency):
        return 0
    reach = np.minimum(lengths, window).astype(float)
    neighbours = (2 * lengths - reach) @ np.maximum(reach - 1, 0) / len(tokens.ids)
    # Words of one frequency are alike, so the sum over pairs of words is one over such groups.
    groups = np.round(4 * np.log2(frequency)).astype(int)
    sizes = np.bincount(groups)
    typical = np.bincount(groups, frequency) / np.maximum(sizes, 1)
    meetings = _BURSTINESS * neighbours * np.outer(typical, typical) / len(tokens.ids)
    return float(sizes @ -np.expm1(-meetings) @ sizes)


def build_bytes(tokens: Tokens, window: int | None, top_k: int | None) -> float:
    """``window`` is ``None`` for a graph without word-word edges."""
    edges = expected_word_edges(tokens, window) if window else 0
    per_edge = _BYTES_PER_PRUNED_EDGE if top_k else _BYTES_PER_EDGE
    return len(tokens.ids) * _BYTES_PER_TOKEN + edges * per_edge


def check_build(tokens: Tokens, window: int | None, top_k: int | None) -> None:
    """Refuse a build that cannot fit, and name settings under which it would."""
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
    fitting += [option("word_edges", False)] * (build_bytes(tokens, None, None) <= room)
    options = f"Any of these options would fit: {', '.join(fitting)};"
    check_memory(needed, "The graph", f"{options if fitting else 'Use fewer documents,'} {STREAM}.")
