"""Fitting a :class:`WordGraph` to more documents than memory holds, in one process or several.

Pairs of words are counted in two dense tables, whose size depends on ``max_paired_words`` alone.
All counts are whole numbers, so the graph does not depend on how the documents are shared out.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import sparse

from tg_textgraph._errors import InputError
from tg_textgraph._memory import check_memory
from tg_textgraph.graph.pmi import count_windows, strongest_per_row
from tg_textgraph.graph.terms import PHRASE_BASE, count_phrases
from tg_textgraph.graph.word_graph import WordGraph
from tg_textgraph.ops import team
from tg_textgraph.text.vocabulary import Tokens, choose_words

Chunks = Callable[[], Iterable[Tokens]]

_BLOCK_ROWS = 256


def fit_in_chunks(graph: WordGraph, chunks: Chunks) -> None:
    """``chunks()`` gives this process's documents, and is called twice."""
    frequency, holders, documents = _count_words(chunks())
    names = list(frequency)
    seen, held = (np.array([counter[name] for name in names]) for counter in (frequency, holders))
    words = choose_words(
        names, seen, held / documents, graph.min_count, graph.max_df, graph.max_words
    )
    graph._set_words(words, np.array([holders[word] for word in words]), documents)
    del frequency, holders, names

    paired, linked = len(words[: graph.max_paired_words]), graph.linked_words()
    check_memory(
        4 * paired**2 + 2 * len(linked) ** 2, "Counting pairs of words", "Lower --max-paired-words."
    )
    phrases, together = (
        _PairTable(paired * graph.phrases),
        _PairTable(len(linked) * graph.word_edges),
    )
    alone, windows = np.zeros(len(linked), np.int64), 0
    for tokens in chunks():
        if graph.phrases:
            keys, found = count_phrases(tokens, graph._paired_ids(tokens.words))
            phrases.add(*np.divmod(keys, PHRASE_BASE), found)
        if graph.word_edges:
            counted = count_windows(tokens.restrict(linked), graph.window, "windows")
            entries = counted.together.tocoo()
            together.add(entries.row, entries.col, entries.data)
            alone, windows = alone + counted.alone.astype(np.int64), windows + counted.total
    if max(team.gather(windows)) >= 2**32:
        raise InputError("One process may count 4 billion windows at most. Use more processes.")

    keys = found = np.zeros(0, np.int64)
    for start, block in phrases.blocks():
        rows, columns = np.nonzero(block > 1)
        keys = np.concatenate([keys, (start + rows) * PHRASE_BASE + columns])
        graph._set_phrases(keys, np.concatenate([found, block[rows, columns]]))
        keys, found = graph._phrases, graph._holders["phrase"]
    del phrases
    if graph.word_edges:
        edges = _pmi(together, team.total(alone), sum(team.gather(windows)), graph)
        del together
        graph._set_links(edges)
        graph.vectors_ = team.from_rank(graph.vectors_)  # Processors may round differently.


class _PairTable:
    """Counts by two words. The system gives it memory only where it is written to."""

    def __init__(self, words: int) -> None:
        self.counts = np.zeros((words, words), np.uint32)

    def add(self, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
        """No pair may be given twice in one call."""
        self.counts.ravel()[rows.astype(np.int64) * len(self.counts) + columns] += counts.astype(
            np.uint32
        )

    def blocks(self, mirrored: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """Runs of rows, summed over all processes, each with the number of its first row."""
        for start in range(0, len(self.counts), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = self.counts[rows].astype(np.int64)
            if mirrored:
                block += self.counts[:, rows].T
            yield start, team.total(block)


def _count_words(chunks: Iterable[Tokens]) -> tuple[Counter[str], Counter[str], int]:
    frequency, holders, documents = Counter[str](), Counter[str](), 0
    for tokens in chunks:
        for counter, ids in ((frequency, tokens.ids), (holders, tokens.counts().indices)):
            counter.update(dict(zip(tokens.words, np.bincount(ids).tolist(), strict=True)))
        documents += len(tokens)
    totals = Counter[str](), Counter[str]()
    for counters in team.gather((frequency, holders)):
        for total, counter in zip(totals, counters, strict=True):
            total.update(counter)
    return *totals, sum(team.gather(documents))


def _pmi(
    together: _PairTable, alone: np.ndarray, windows: int, graph: WordGraph
) -> sparse.csr_array:
    parts = []
    for start, block in together.blocks(mirrored=True):
        counts = sparse.coo_array(block)
        expected = alone[start + counts.row].astype(float) * alone[counts.col]
        pmi = np.log(counts.data.astype(float) * windows / expected)
        kept = pmi > graph.min_pmi
        entries = pmi[kept].astype(np.float32), (counts.row[kept], counts.col[kept])
        part = sparse.csr_array(entries, shape=block.shape)
        parts.append(strongest_per_row(part, graph.top_k) if graph.top_k else part)
    edges = sparse.vstack(parts, format="csr")
    return edges.maximum(edges.T)
