"""The vectors and counts that describe each term of a corpus, whatever the seeds are."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from tg_textgraph.nn.hypernymy import HypernymyHead
from tg_textgraph.taxonomy.ranked.network import Columns
from tg_textgraph.taxonomy.statistics import TermStatistics
from tg_textgraph.text.terms.index import TermIndex

_NEIGHBOURS = 8


class TermViews:
    """Describes the terms in several ways, each of which is a view, and compares terms by them.

    Args:
        names: A sentence encoder's vector for each term.
        head: The relation classifier's pretrained head.
        head_names: Each term's vector from the encoder that the head was trained on.

    Attributes:
        vectors: By view, a unit vector for each term.
        own: The features of each term alone.
        encoded: What the head computes of each term alone, or ``None`` without a head.
    """

    def __init__(
        self,
        index: TermIndex,
        statistics: TermStatistics,
        names: np.ndarray,
        head: HypernymyHead | None = None,
        head_names: np.ndarray | None = None,
    ) -> None:
        self.index = index
        self.statistics = statistics
        self.names = normalize(names - names.mean(axis=0)).astype(np.float32)
        self.vectors = {
            "name": self.names,
            "embedding": statistics.embeddings,
            "usage": statistics.usage,
        }
        self.encoded = None
        if head is not None:
            with torch.no_grad():
                self.encoded = head.encode(torch.from_numpy(head_names).to(head.out.weight))
            as_child = self.encoded[:, -head.out.in_features :].cpu().numpy()
            self.vectors["role"] = normalize(as_child - as_child.mean(axis=0))

        lower = [name.lower() for name in index.names]
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3))
        stems = TfidfVectorizer(token_pattern=r"(\w{1,5})\w*")
        self._matrices = {
            "spelling": sparse.csr_array(letters.fit_transform(lower)),
            "words": sparse.csr_array(stems.fit_transform(lower)),
            "usage": statistics.usage,
            "documents": statistics.documents,
            "hearst": statistics.hearst,
            "compounds": statistics.compounds,
        }
        #: The transpose of each sparse matrix, for quick access to its columns.
        self.transposed = {name: matrix.T.tocsr() for name, matrix in self._matrices.items()}
        #: The number of documents that mention each term.
        self.sizes = statistics.documents.sum(axis=1)
        frequency = np.log1p(index.counts)
        self.own = {
            "frequency": frequency - np.median(frequency),
            "words": np.log([1 + name.count(" ") for name in lower]),
            "focus": statistics.focus,
            "compounds": np.log1p(statistics.compounds.sum(axis=1)),
            "as_parent": np.log1p(statistics.hearst.sum(axis=1)),
            "as_child": np.log1p(statistics.hearst.sum(axis=0)),
            "in_lists": np.log1p(statistics.listed.sum(axis=1)) - frequency,
            "capitalised": np.array([name[:1].isupper() for name in index.names], float),
        }
        #: A rough count of each term's children, for choosing which terms to read first.
        self.breadth = 1 + self.own["compounds"] + self.own["as_parent"] + frequency

    @cached_property
    def neighbours(self) -> dict[str, np.ndarray]:
        """Each term's nearest other terms, by name and by embedding."""
        found = {}
        count = min(_NEIGHBOURS + 1, len(self.names))
        for view in ("name", "embedding"):
            vectors = torch.from_numpy(self.vectors[view])
            parts = [(part @ vectors.T).topk(count).indices[:, 1:] for part in vectors.split(1024)]
            found[view] = torch.cat(parts).numpy()
        return found

    @cached_property
    def head_nouns(self) -> np.ndarray:
        """The longest other term that each one's name ends with, or else the term itself."""
        heads, terms = self.statistics.compounds.tocoo().coords
        order = np.argsort(self.own["words"][heads], kind="stable")
        found = np.arange(len(self.names))
        found[terms[order]] = heads[order]
        return found

    def similarities(self, view: str, terms: list[int]) -> np.ndarray:
        """Return the dot products of some terms with all terms, in a view or a sparse matrix."""
        if view in self._matrices:
            return (self._matrices[view][terms] @ self.transposed[view]).toarray()
        return self.vectors[view][terms] @ self.vectors[view].T

    def compare(self, terms: list[int]) -> Columns:
        """Return how every term relates to the given ones. With none, every feature is 0."""
        count = max(len(terms), 1)
        columns: Columns = {"count": np.log1p(min(len(terms), 3))}
        columns |= {name: values[terms].sum() / count for name, values in self.own.items()}
        for view in self.vectors:
            cosines = self.similarities(view, terms)
            mean = cosines.sum(axis=0) / count
            columns[view] = mean
            columns[f"{view} nearest"] = cosines.max(axis=0, initial=0)
            columns[f"{view} z"] = standard_scores(mean)
            columns[f"{view} own"] = (mean[terms].sum() - 1) / (count - 1) if count > 1 else 0.0
        for view in ("spelling", "words"):
            columns[f"shared {view}"] = self.similarities(view, terms).max(axis=0, initial=0)
        return columns | self._patterns(terms) | self._shared_documents(terms)

    def _patterns(self, terms: list[int]) -> Columns:
        statistics = self.statistics
        stated_parents = self.transposed["hearst"][terms]
        heads = self.transposed["compounds"][terms]
        matrices = {
            "listed": statistics.listed[terms],
            "hearst": statistics.hearst[terms],
            "hearst reversed": stated_parents,
            "hearst sibling": (stated_parents.sign() @ statistics.hearst).sign(),
            "compound": statistics.compounds[terms],
            "compound reversed": heads,
            "compound sibling": heads @ statistics.compounds,
        }
        return {name: np.log1p(matrix.toarray().sum(axis=0)) for name, matrix in matrices.items()}

    def _shared_documents(self, terms: list[int]) -> Columns:
        count = max(len(terms), 1)
        shared = self.similarities("documents", terms)
        given = self.sizes[terms][:, None]
        chance = given * self.sizes / self.statistics.documents.shape[1]
        association = (shared - chance) / np.sqrt(chance + 1)
        return {
            "documents of candidate": np.sqrt(shared / (self.sizes + 1)).sum(axis=0) / count,
            "documents of these": np.sqrt(shared / (given + 1)).sum(axis=0) / count,
            "pmi": np.log((shared + 1) / (chance + 1)).sum(axis=0) / count,
            "association z": standard_scores(np.arcsinh(association).sum(axis=0)),
        }


def standard_scores(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
