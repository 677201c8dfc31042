"""The counting stage of every graph: its vocabulary, its phrases and its PMI edges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tg_textgraph._errors import NoWordsError
from tg_textgraph.graph.ngrams import count_phrases
from tg_textgraph.graph.options import GraphOptions
from tg_textgraph.graph.size import check_build
from tg_textgraph.text.vocabulary import Tokens

_USUAL_MIN_COUNT = 5
_TOKEN_SHARE_TO_KEEP = 0.95


class Vocabulary(NamedTuple):
    """Words with their total counts and document frequencies, and the number of documents."""

    words: list[str]
    frequency: np.ndarray
    document_frequency: np.ndarray
    documents: int

    @classmethod
    def of(cls, tokens: Tokens) -> "Vocabulary":
        ids = tokens.ids, tokens.counts().indices
        frequency, in_documents = (np.bincount(i, minlength=len(tokens.words)) for i in ids)
        return cls(tokens.words, frequency, in_documents, len(tokens))

    def choose(self, options: GraphOptions) -> "Vocabulary":
        """Return the words that pass the options' limits, commonest first, then by alphabet."""
        words, frequency, in_documents, documents = self
        min_count = options.min_count or _automatic_min_count(frequency)
        keep = (frequency >= min_count) & (in_documents / documents <= options.max_df)
        ranked = sorted((-int(frequency[i]), words[i], i) for i in np.flatnonzero(keep))
        if not (kept := [i for _, _, i in ranked[: options.max_words]]):
            raise NoWordsError(
                f"No word is left for the graph: of {len(words)} distinct words outside the "
                f"stop list, none passes min_count={min_count} and max_df={options.max_df}. Relax "
                "those limits, or check the text column, the tokenizer and the stop words."
            )
        return Vocabulary([words[i] for i in kept], frequency[kept], in_documents[kept], documents)


@dataclass(frozen=True)
class Counts:
    """The vocabulary, phrases and PMI edges of documents that fit in memory."""

    tokens: Tokens
    options: GraphOptions

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.tokens).choose(self.options)

    def check_fits(self, words: list[str]) -> None:
        """Raise an error if a graph with edges among these words would not fit in memory."""
        window = self.options.window if self.options.word_edges else None
        check_build(self.tokens.restrict(words), window, self.options.top_k)

    def phrases(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted keys of the bigrams of these words, and their document frequencies."""
        return count_phrases(self.tokens, words)

    def pmi(self, words: list[str], counting: str = "windows") -> sparse.csr_array:
        """Return the matrix of PMI edges among these words."""
        from tg_textgraph.graph.pmi import count_windows, pmi_edges

        windows = count_windows(self.tokens.restrict(words), self.options.window, counting)
        return pmi_edges(windows, self.options.min_pmi, self.options.top_k)


def _automatic_min_count(frequency: np.ndarray) -> int:
    """Return the paper's ``min_count`` of 5, lowered until 95% of the tokens are kept."""
    for limit in range(_USUAL_MIN_COUNT, 1, -1):
        if frequency[frequency >= limit].sum() >= _TOKEN_SHARE_TO_KEEP * frequency.sum():
            return limit
    return 1
