"""The statistics of a corpus's terms that do not depend on the seeds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph.taxonomy.concepts import ConceptSpace
from tg_textgraph.taxonomy.patterns import Patterns, usage_vectors
from tg_textgraph.text.terms.index import TermIndex
from tg_textgraph.text.terms.words import AUXILIARIES, DETERMINERS, PREPOSITIONS

_DEGREE_WORDS = {"less", "more", "most", "very", "highly", "quite", "relatively", "too"}


@dataclass(frozen=True)
class TermStatistics:
    """The corpus statistics of the terms, as arrays with one row per term.

    Attributes:
        embeddings: Unit vectors from the local and document losses of concept learning.
        usage: Unit vectors of the words just around the term.
        listed, hearst, compounds: ``[terms, terms]``, as in :class:`Patterns`.
        documents: A 0/1 matrix of terms by documents.
        focus: The mean cosine between the documents that mention the term. It is high for "asthma"
            and low for "item".
        syntax: Features that hint at the part of speech of the term, its first word and its last
            word, such as how often each follows a determiner.
    """

    embeddings: np.ndarray
    usage: sparse.csr_array
    listed: sparse.csr_array
    hearst: sparse.csr_array
    compounds: sparse.csr_array
    documents: sparse.csr_array
    focus: np.ndarray
    syntax: np.ndarray

    @classmethod
    def of(cls, index: TermIndex, seed: int) -> Self:
        embeddings = ConceptSpace(index, [], seed).fit().terms
        patterns = Patterns(index)
        documents = index.in_documents().T.tocsr()
        matrices = usage_vectors(index), patterns.listed, patterns.hearst, patterns.compounds
        usage, listed, hearst, compounds = (sparse.csr_array(m, dtype=np.float32) for m in matrices)
        focus = _focus(documents, embeddings)
        syntax = _syntax(index)
        return cls(embeddings, usage, listed, hearst, compounds, documents, focus, syntax)

    def state_dict(self) -> dict[str, Any]:
        parts = "data", "indices", "indptr", "shape"
        return {
            name: {part: getattr(value, part) for part in parts}
            if sparse.issparse(value)
            else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        def restore(part: Any) -> Any:
            if not isinstance(part, dict):
                return part
            return sparse.csr_array((part["data"], part["indices"], part["indptr"]), part["shape"])

        return cls(**{name: restore(state[name]) for name in cls.__dataclass_fields__})


def _focus(documents: sparse.csr_array, embeddings: np.ndarray) -> np.ndarray:
    vectors = normalize(documents.T @ embeddings)
    vectors = normalize(vectors - vectors.mean(axis=0))
    sizes = documents.sum(axis=1)
    lengths = np.square(documents @ vectors).sum(axis=1)
    return (lengths - sizes) / np.maximum(sizes * (sizes - 1), 1)


def _syntax(index: TermIndex) -> np.ndarray:
    words = index.words
    spellings = index.sentences.spellings

    def tokens(test: Any) -> np.ndarray:
        return np.array(list(map(test, spellings)), bool)[index.sentences.ids]

    def among(group: set[str]) -> np.ndarray:
        return tokens(lambda spelling: spelling.lower() in group)

    def shares(groups: np.ndarray, flags: np.ndarray, size: int) -> np.ndarray:
        found = np.bincount(groups[flags], minlength=size)
        total = np.bincount(groups, minlength=size)
        return np.sqrt(found / (total + 1))

    number = tokens(lambda spelling: spelling[:1].isdigit())
    determiner = among(DETERMINERS)
    before = [determiner, among(PREPOSITIONS), among(AUXILIARIES), among(_DEGREE_WORDS), number]
    before += [words.is_content, among({"", "to"}), among({",", "and", "or"})]
    after = [words.is_content, determiner, among({"of"}), among(AUXILIARIES), number]
    starts = [np.roll(flags, 1) for flags in before] + [tokens(str.istitle)]
    ends = [np.roll(flags, -1) for flags in after] + [words.closed]
    ends += [tokens(lambda spelling, end=end: spelling.endswith(end)) for end in ("s", "ed", "ing")]

    columns = [shares(index.terms, flags[index.starts], len(index)) for flags in starts]
    columns += [shares(index.terms, flags[index.stops - 1], len(index)) for flags in ends]
    # A term's words are taken from its longest mention, which is not an abbreviation.
    order = np.argsort(index.stops - index.starts, kind="stable")
    mention = np.zeros(len(index), int)
    mention[index.terms[order]] = order
    outer = words.ids[index.starts[mention]], words.ids[index.stops[mention] - 1]
    frequency = np.bincount(words.ids, minlength=len(words.keys))
    for flags in starts + ends:
        by_word = shares(words.ids, flags, len(words.keys))
        columns += [by_word[word] for word in outer]
    # Add the term's share of the word's uses, and the number of terms that have the word.
    for word in outer:
        columns += [np.log1p(index.counts) - np.log1p(frequency[word])]
        columns += [np.log(np.bincount(word)[word])]
    return np.stack(columns, axis=1).astype(np.float32)
