"""Word-word edges: pointwise mutual information over sliding windows.

The windows are never listed. Those that contain two given positions start at consecutive positions,
so a subtraction gives their number. Each word's row of counts is gathered from the neighbourhoods
of its occurrences.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tg_textgraph._kernels import kernel, map_ranges
from tg_textgraph.text.vocabulary import Tokens

COUNTINGS = ("windows", "pairs")


@dataclass(frozen=True)
class WindowCounts:
    """The counts in the PMI formula: W(i, j) for j < i, W(i), and the number of windows W."""

    together: sparse.csr_array
    alone: np.ndarray
    total: int


def count_windows(tokens: Tokens, window: int, counting: str) -> WindowCounts:
    """Return how many windows contain each word and each pair of words.

    With ``counting="pairs"``, a window counts once for each pair of the two words' positions.
    """
    size = len(tokens.words)
    first, fresh, last = _window_ranges(tokens.ids, tokens.offsets, size, window)
    starts = np.concatenate([[0], np.cumsum(np.bincount(tokens.ids, minlength=size))])
    positions = _group_by_word(tokens.ids, starts)
    since = first if counting == "pairs" else fresh

    def count_rows(start: int, stop: int) -> sparse.csr_array:
        rows = _count_rows(tokens.ids, positions, starts, since, last, window, start, stop)
        return sparse.csr_array(rows, shape=(stop - start, size))

    blocks = map_ranges(count_rows, starts * 8 * window, ranges_per_thread=8)
    return WindowCounts(
        together=sparse.vstack(blocks, format="csr"),
        alone=np.bincount(tokens.ids, np.maximum(last - fresh + 1, 0), minlength=size),
        total=int(np.maximum(np.diff(tokens.offsets) - window + 1, 1).sum()),
    )


def pmi_edges(counts: WindowCounts, min_pmi: float, top_k: int | None) -> sparse.csr_array:
    """Return the symmetric matrix of the PMI values above ``min_pmi``.

    With ``top_k``, an edge stays if it is among the ``top_k`` strongest of either of its words.
    """
    lower = pmi_rows(counts.together, counts.alone, counts.total, min_pmi)
    upper = lower.T.tocsr()  # Transposing sorts each row.
    edges = upper + upper.T.tocsr()
    if top_k is None:
        return edges
    chosen = strongest_per_row(edges, top_k)
    return chosen.maximum(chosen.T)


def pmi_rows(
    together: sparse.csr_array, alone: np.ndarray, total: int, min_pmi: float, first_word: int = 0
) -> sparse.csr_array:
    """Return the PMI values above ``min_pmi`` for some rows of the counts W(i, j).

    Row 0 of ``together`` is the word ``first_word``. ``alone`` has W(i) for all words, and
    ``total`` is W.
    """
    alone = np.asarray(alone, float)
    rows = _pmi_rows(
        together.data, together.indices, together.indptr, alone, total, min_pmi, first_word
    )
    return sparse.csr_array(rows, shape=together.shape)


def strongest_per_row(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Return the matrix with only the ``k`` largest entries of each row. The first wins a tie."""
    pruned = matrix.copy()
    map_ranges(
        lambda start, stop: _zero_weakest(pruned.data, pruned.indptr, k, start, stop),
        pruned.indptr.astype(np.int64) * 20,
    )
    pruned.eliminate_zeros()
    return pruned


@kernel
def _window_ranges(
    ids: np.ndarray, offsets: np.ndarray, size: int, window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``first``, ``fresh`` and ``last``: where the windows around each position start.

    The windows that contain a position start from ``first`` to ``last``. Those from ``fresh`` on
    contain no earlier occurrence of the same word, so counting only them counts each window once
    per word.
    """
    first = np.empty_like(ids)
    fresh = np.empty_like(ids)
    last = np.empty_like(ids)
    previous = np.full(size, -1)
    for document in range(len(offsets) - 1):
        start = offsets[document]
        stop = offsets[document + 1]
        for position in range(start, stop):
            first[position] = max(start, position - window + 1)
            fresh[position] = max(first[position], previous[ids[position]] + 1)
            last[position] = min(position, max(start, stop - window))
            previous[ids[position]] = position
    return first, fresh, last


@kernel
def _group_by_word(ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    positions = np.empty_like(ids)
    free = starts.copy()
    for position, word in enumerate(ids):
        positions[free[word]] = position
        free[word] += 1
    return positions


@kernel
def _count_rows(
    ids: np.ndarray,
    positions: np.ndarray,
    starts: np.ndarray,
    since: np.ndarray,
    last: np.ndarray,
    window: int,
    first_word: int,
    stop_word: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return some rows of the lower triangle of W(i, j), as unsorted CSR arrays."""
    capacity = 0
    for word in range(first_word, stop_word):
        capacity += min(word, (starts[word + 1] - starts[word]) * 2 * window)
    columns = np.empty(capacity + 1, np.int32)
    counts = np.empty(capacity, np.int64)
    offsets = np.zeros(stop_word - first_word + 1, np.int32)
    row = np.zeros(len(starts), np.int64)
    used = 0
    for word in range(first_word, stop_word):
        row_start = used
        for here in positions[starts[word] : starts[word + 1]]:
            for there in range(since[here], min(last[here] + window, len(ids))):
                # This loop has no branches, because the processor could not predict them.
                other = ids[there]
                shared = min(last[here], last[there]) - max(since[here], since[there]) + 1
                shared *= (shared > 0) & (other < word)
                columns[used] = other
                used += (shared > 0) & (row[other] == 0)
                row[other] += shared
        for slot in range(row_start, used):
            counts[slot] = row[columns[slot]]
            row[columns[slot]] = 0
        offsets[word - first_word + 1] = used
    return counts[:used].copy(), columns[:used].copy(), offsets


@kernel
def _pmi_rows(
    together: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    alone: np.ndarray,
    total: int,
    min_pmi: float,
    first_word: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = np.empty(len(columns), np.float32)
    kept_columns = np.empty_like(columns)
    kept_offsets = np.zeros_like(offsets)
    used = 0
    for row in range(len(offsets) - 1):
        for slot in range(offsets[row], offsets[row + 1]):
            # A single division of two whole numbers gives independent words exactly 0.
            expected = alone[first_word + row] * alone[columns[slot]]
            pmi = np.log(float(together[slot]) * total / expected)
            if pmi > min_pmi:
                values[used] = pmi
                kept_columns[used] = columns[slot]
                used += 1
        kept_offsets[row + 1] = used
    return values[:used], kept_columns[:used], kept_offsets


@kernel
def _zero_weakest(values: np.ndarray, offsets: np.ndarray, k: int, start: int, stop: int) -> None:
    for row in range(start, stop):
        entries = values[offsets[row] : offsets[row + 1]]
        entries[np.argsort(-entries, kind="mergesort")[k:]] = 0
