"""The counting stage for more documents than memory holds, in one process or several.

Pairs of words are counted in dense tables, whose size depends on ``max_paired_words`` alone.
All counts are whole numbers, so the graph does not depend on how the documents are shared out.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError, option
from tg_textgraph._memory import check_memory
from tg_textgraph.graph.counts import Vocabulary
from tg_textgraph.graph.ngrams import BOUNDARY, PHRASE_BASE, commonest_phrases, count_phrases
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.graph.pmi import count_windows, pmi_rows, strongest_per_row
from tg_textgraph.ops import processes
from tg_textgraph.text.vocabulary import Tokens

_BLOCK_ROWS = 256


@dataclass(frozen=True)
class ChunkedCounts:
    """The counts of :class:`Counts`, for documents that are read in chunks.

    Each method calls ``chunks()`` to read this process's documents again.
    """

    chunks: Callable[[], Iterable[Tokens]]
    options: GraphOptions

    def vocabulary(self) -> Vocabulary:
        own = [Counter[str](), Counter[str]()]
        totals = [Counter[str](), Counter[str]()]
        documents = 0
        for words, *counts, size in map(Vocabulary.of, self.chunks()):
            for counter, values in zip(own, counts, strict=True):
                counter.update(dict(zip(words, np.asarray(values).tolist(), strict=True)))
            documents += size
        for counters in processes.gather(own):
            for total, counter in zip(totals, counters, strict=True):
                total.update(counter)
        words = list(totals[0])
        documents = sum(processes.gather(documents))
        frequency, in_documents = (np.array([total[word] for word in words]) for total in totals)
        return Vocabulary(words, frequency, in_documents, documents).choose(self.options)

    def phrases(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        last = len(words)  # The last row and column stand for BOUNDARY.
        table = _PairTable(len(words) + 1)
        for tokens in self.chunks():
            keys, found = count_phrases(tokens, words)
            first, second = np.minimum(np.divmod(keys, PHRASE_BASE), last)
            table.add(first, second, found)
        keys = found = np.zeros(0, np.int64)
        for start, block in table.blocks():
            rows, columns = np.nonzero(block > 1)
            first, second = (np.where(i == last, BOUNDARY, i) for i in (start + rows, columns))
            keys = np.concatenate([keys, first * PHRASE_BASE + second])
            keys, found = commonest_phrases(keys, np.concatenate([found, block[rows, columns]]))
        return keys, found

    def pmi(self, words: list[str]) -> sparse.csr_array:
        together = _PairTable(len(words))
        alone = np.zeros(len(words), np.int64)
        windows = 0
        for tokens in self.chunks():
            counted = count_windows(tokens.restrict(words), self.options.window, "windows")
            entries = counted.together.tocoo()
            together.add(entries.row, entries.col, entries.data)
            alone = alone + counted.alone.astype(np.int64)
            windows = windows + counted.total
        if max(processes.gather(windows)) >= 2**32:
            raise InputError("One process may count 4 billion windows at most. Use more processes.")

        alone = processes.total(alone)
        windows = sum(processes.gather(windows))
        parts = []
        for start, block in together.blocks(mirrored=True):
            part = pmi_rows(sparse.csr_array(block), alone, windows, self.options.min_pmi, start)
            if self.options.top_k:
                part = strongest_per_row(part, self.options.top_k)
            parts.append(part)
        edges = sparse.vstack(parts, format="csr")
        return edges.maximum(edges.T)


class _PairTable:
    """A dense table of counts for pairs of words. Only the pages written to take memory."""

    def __init__(self, words: int) -> None:
        remedy = f"Lower {option('max_paired_words')}."
        check_memory(4 * words**2, "Counting pairs of words", remedy)
        self.counts = np.zeros((words, words), np.uint32)

    def add(self, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
        """Add the counts to their cells. No pair of words may occur twice in one call."""
        cells = rows.astype(np.int64) * len(self.counts) + columns
        self.counts.ravel()[cells] += counts.astype(np.uint32)

    def blocks(self, mirrored: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """Yield blocks of rows, summed over all processes, each after its first row's number."""
        for start in range(0, len(self.counts), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = self.counts[rows].astype(np.int64)
            if mirrored:
                block += self.counts[:, rows].T
            yield start, processes.total(block)
