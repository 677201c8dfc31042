"""Word-word edges: pointwise mutual information over sliding windows.

No window is ever listed. The windows that hold two given positions start at consecutive
places, so their number is a difference. Each word gathers its row of counts from the
neighbourhoods of its occurrences.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tg_textgraph._kernels import kernel, map_ranges
from tg_textgraph.text.vocabulary import Tokens

COUNTINGS = ("windows", "pairs")


@dataclass(frozen=True)
class WindowCounts:
    """The W(i, j) for j < i, the W(i) and the W of the PMI formula."""

    together: sparse.csr_array
    alone: np.ndarray
    total: int


def count_windows(tokens: Tokens, window: int, counting: str) -> WindowCounts:
    """Count the windows that hold two words, or with ``"pairs"`` the pairs of their positions."""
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
    """The symmetric matrix of the PMI values above ``min_pmi``.

    With ``top_k``, an edge stays if it is among the ``top_k`` strongest of either of its words.
    """
    together = counts.together
    rows = _pmi_rows(
        together.data, together.indices, together.indptr, counts.alone, counts.total, min_pmi
    )
    upper = sparse.csr_array(rows, shape=together.shape).T.tocsr()  # Transposing sorts each row.
    edges = upper + upper.T.tocsr()
    if top_k is None:
        return edges
    chosen = strongest_per_row(edges, top_k)
    return chosen.maximum(chosen.T)


def strongest_per_row(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Keep the ``k`` largest entries of each row; of equal ones, those stored first."""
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
    """Per position, where the windows that hold it start: from ``first`` to ``last``.

    From ``fresh`` on, they hold no earlier occurrence of the same word. Crediting a window
    to that first occurrence alone counts it once per word.
    """
    first, fresh, last = np.empty_like(ids), np.empty_like(ids), np.empty_like(ids)
    previous = np.full(size, -1)
    for document in range(len(offsets) - 1):
        start, stop = offsets[document], offsets[document + 1]
        for position in range(start, stop):
            first[position] = max(start, position - window + 1)
            fresh[position] = max(first[position], previous[ids[position]] + 1)
            last[position] = min(position, max(start, stop - window))
            previous[ids[position]] = position
    return first, fresh, last


@kernel
def _group_by_word(ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    positions, free = np.empty_like(ids), starts.copy()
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
    """Rows ``first_word:stop_word`` of the lower triangle of W(i, j), as unsorted CSR arrays."""
    capacity = 0
    for word in range(first_word, stop_word):
        capacity += min(word, (starts[word + 1] - starts[word]) * 2 * window)
    columns, counts = np.empty(capacity + 1, np.int32), np.empty(capacity, np.int64)
    offsets = np.zeros(stop_word - first_word + 1, np.int32)
    row, used = np.zeros(len(starts), np.int64), 0
    for word in range(first_word, stop_word):
        row_start = used
        for here in positions[starts[word] : starts[word + 1]]:
            for there in range(since[here], min(last[here] + window, len(ids))):
                # No branches: which neighbours count is too random to predict.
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
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values, kept_columns = np.empty(len(columns), np.float32), np.empty_like(columns)
    kept_offsets, used = np.zeros_like(offsets), 0
    for word in range(len(alone)):
        for slot in range(offsets[word], offsets[word + 1]):
            # One division of two whole numbers, so that independent words get exactly 0.
            pmi = np.log(float(together[slot]) * total / (alone[word] * alone[columns[slot]]))
            if pmi > min_pmi:
                values[used], kept_columns[used] = pmi, columns[slot]
                used += 1
        kept_offsets[word + 1] = used
    return values[:used], kept_columns[:used], kept_offsets


@kernel
def _zero_weakest(values: np.ndarray, offsets: np.ndarray, k: int, start: int, stop: int) -> None:
    for row in range(start, stop):
        entries = values[offsets[row] : offsets[row + 1]]
        entries[np.argsort(-entries, kind="mergesort")[k:]] = 0
