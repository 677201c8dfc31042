"""Cheap evidence about every term at once, each kind in standard deviations from the mean."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.taxonomy.concepts import ConceptSpace
from tg_textgraph.taxonomy.ranked.patterns import Patterns, usage_vectors
from tg_textgraph.text.terms.index import TermIndex


class Signals:
    """Three views of a term: its name by a sentence encoder, its concept vector, its usage."""

    def __init__(self, index: TermIndex, space: ConceptSpace, vectors: VectorCache) -> None:
        self.index, self.space = index, space
        self.patterns = Patterns(index)
        self.usages = usage_vectors(index)
        texts = [vectors.encoder.tokenize(name, [(0, len(name))]) for name in index.names]
        names = vectors(texts, "Encoding terms")
        self.names = normalize(names - names.mean(axis=0))
        self.focus = _focus(index, space)

    def by_name(self, terms: Sequence[int]) -> np.ndarray:
        return _likeness(self.names, terms)

    def by_concept(self, terms: Sequence[int]) -> np.ndarray:
        return _likeness(self.space.terms, terms)

    def by_usage(self, terms: Sequence[int]) -> np.ndarray:
        return _likeness(self.usages, terms)

    def listed_with(self, terms: Sequence[int]) -> np.ndarray:
        return _log_sum(self.patterns.listed, terms)

    def named_as_example_of(self, terms: Sequence[int]) -> np.ndarray:
        return _log_sum(self.patterns.hearst, terms)

    def named_as_kind_of(self, terms: Sequence[int]) -> np.ndarray:
        return _log_sum(self.patterns.hearst.T.tocsr(), terms)

    def compounds_of(self, terms: Sequence[int]) -> np.ndarray:
        return _log_sum(self.patterns.compounds, terms) > 0

    def heads_of(self, terms: Sequence[int]) -> np.ndarray:
        return _log_sum(self.patterns.compounds.T.tocsr(), terms) > 0


def _focus(index: TermIndex, space: ConceptSpace) -> np.ndarray:
    """The mean cosine between a term's documents: high for "asthma", low for "complications"."""
    in_documents = index.in_documents()
    documents = normalize(in_documents @ space.terms)
    documents = normalize(documents - documents.mean(axis=0))
    sizes, lengths = in_documents.sum(axis=0), np.square(in_documents.T @ documents).sum(axis=1)
    return (lengths - sizes) / np.maximum(sizes * (sizes - 1), 1)


def _likeness(vectors: np.ndarray | sparse.csr_array, terms: Sequence[int]) -> np.ndarray:
    cosines = vectors @ vectors[list(terms)].sum(axis=0)
    return (cosines - cosines.mean()) / (cosines.std() or 1)


def _log_sum(counts: sparse.csr_array, terms: Sequence[int]) -> np.ndarray:
    return counts[list(terms)].log1p().sum(axis=0)
