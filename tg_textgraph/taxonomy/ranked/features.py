"""The evidence that some terms lie below a parent, as the ranker reads it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from tg_textgraph.nn.hypernymy import HypernymyHead
from tg_textgraph.taxonomy.ranked.network import Columns
from tg_textgraph.taxonomy.statistics import TermStatistics
from tg_textgraph.text.terms.index import TermIndex

#: How many terms the ranker reads for one parent.
SHORTLIST = 500
_NEIGHBOURS = 8


class Query(NamedTuple):
    """A parent and its example children. The first layer has examples, and the parent ``None``."""

    parent: int | None
    examples: tuple[int, ...] = ()


class Features:
    """Compares terms by their names' vectors, by the corpus, and by the relation classifier's head.

    Args:
        names: A sentence encoder's vector for each term.
        head: The relation classifier's pretrained head.
        head_names: Each term's vector from the encoder that the head was trained on.
    """

    def __init__(
        self,
        index: TermIndex,
        statistics: TermStatistics,
        names: np.ndarray,
        head: HypernymyHead | None = None,
        head_names: np.ndarray | None = None,
    ) -> None:
        self.index, self.statistics, self.head = index, statistics, head
        self.names = normalize(names - names.mean(axis=0)).astype(np.float32)
        self.views = {"name": self.names, "embedding": statistics.embeddings}
        self.views["usage"] = statistics.usage
        if head is not None:
            with torch.no_grad():
                self.encoded = head.encode(torch.from_numpy(head_names).to(head.out.weight))
            as_child = self.encoded[:, -head.out.in_features :].cpu().numpy()
            self.views["role"] = normalize(as_child - as_child.mean(axis=0))
        lower = [name.lower() for name in index.names]
        self.spelling = sparse.csr_array(
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit_transform(lower)
        )
        self.words = sparse.csr_array(
            TfidfVectorizer(token_pattern=r"(\w{1,5})\w*").fit_transform(lower)
        )
        self._transposed = {
            name: matrix.T.tocsr()
            for name, matrix in [*vars(statistics).items(), *vars(self).items()]
            if sparse.issparse(matrix)
        }
        self._sizes = statistics.documents.sum(axis=1)
        frequency = np.log1p(index.counts)
        #: What is known of each term alone.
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
        """By view, each term's nearest other terms."""
        found = {}
        for view in ("name", "embedding"):
            vectors, count = (
                torch.from_numpy(self.views[view]),
                min(_NEIGHBOURS + 1, len(self.names)),
            )
            parts = [(part @ vectors.T).topk(count).indices[:, 1:] for part in vectors.split(1024)]
            found[view] = torch.cat(parts).numpy()
        return found

    @cached_property
    def head_nouns(self) -> np.ndarray:
        """The longest other term that each one's name ends with, or else the term itself."""
        heads, terms = self.statistics.compounds.tocoo().coords
        order, found = (
            np.argsort(self.own["words"][heads], kind="stable"),
            np.arange(len(self.names)),
        )
        found[terms[order]] = heads[order]
        return found

    def __call__(self, query: Query) -> tuple[np.ndarray, Columns]:
        """A shortlist of terms, and for those each feature by name."""
        parent, examples = query
        parents = [] if parent is None else [parent]
        columns = {f"candidate {name}": values for name, values in self.own.items()}
        for role, given in {"parent": parents, "examples": list(examples)}.items():
            columns |= {f"{role} {name}": values for name, values in self._against(given).items()}

        # Any one strong sign is enough to be read.
        signs = [columns[f"{r} {view} z"] for r in ("parent", "examples") for view in self.views]
        rough = np.sum(signs, axis=0) / (1 + bool(parents and examples)) + np.max(signs, axis=0)
        rough += 10 * (columns["parent hearst"] + columns["parent compound"])
        if parent is None:  # A first-layer topic is a broad term, and no kind of a seed.
            rough += 2 * self.breadth - 20 * columns["examples compound"]
        rough[[*parents, *examples]] = -np.inf
        count = min(SHORTLIST, len(rough) - len(parents) - len(examples))
        terms = np.sort(np.argpartition(-rough, count - 1)[:count])

        columns = {
            name: values[terms] if np.ndim(values) else values for name, values in columns.items()
        }
        if self.head is not None:
            columns |= self._by_head(query, terms)
        return terms, columns

    def _against(self, terms: list[int]) -> Columns:
        """How every term relates to these, on average. With none, every feature is 0."""
        statistics, transposed, count = self.statistics, self._transposed, max(len(terms), 1)
        columns: Columns = {"count": np.log1p(min(len(terms), 3))}
        columns |= {name: values[terms].sum() / count for name, values in self.own.items()}
        for view, vectors in self.views.items():
            if view == "usage":
                cosines = (vectors[terms] @ transposed[view]).toarray()
            else:
                cosines = vectors[terms] @ vectors.T
            mean = cosines.sum(axis=0) / count
            columns[view], columns[f"{view} nearest"] = mean, cosines.max(axis=0, initial=0)
            columns[f"{view} farthest"] = cosines.min(axis=0, initial=1) * (len(terms) > 1)
            columns[f"{view} z"] = (mean - mean.mean()) / (mean.std() or 1)
            columns[f"{view} own"] = (mean[terms].sum() - 1) / max(count - 1, 1) * (count > 1)
        for name, matrix in {"spelling": self.spelling, "words": self.words}.items():
            shared = (matrix[terms] @ transposed[name]).toarray()
            columns[f"shared {name}"] = shared.max(axis=0, initial=0)

        def total(matrix: sparse.csr_array) -> np.ndarray:
            return np.log1p(matrix.sum(axis=0))

        heads = transposed["compounds"][terms]
        columns |= {
            "listed": total(statistics.listed[terms]),
            "hearst": total(statistics.hearst[terms]),
            "hearst reversed": total(transposed["hearst"][terms]),
            "hearst sibling": total(transposed["hearst"][terms].sign() @ statistics.hearst.sign()),
            "compound": total(statistics.compounds[terms]),
            "compound reversed": total(heads),
            "compound sibling": total(heads @ statistics.compounds),
        }
        shared = (statistics.documents[terms] @ transposed["documents"]).toarray()
        sizes, own = self._sizes, self._sizes[terms][:, None]
        chance = own * sizes / statistics.documents.shape[1]
        return columns | {
            "documents of candidate": np.sqrt(shared / (sizes + 1)).sum(axis=0) / count,
            "documents of these": np.sqrt(shared / (own + 1)).sum(axis=0) / count,
            "pmi": np.log((shared + 1) / (chance + 1)).sum(axis=0) / count,
        }

    @torch.no_grad()
    def _by_head(self, query: Query, terms: np.ndarray) -> Columns:
        """The head's logits, and how each pair compares with the seeds' pairs inside the head."""
        assert self.head is not None
        names = ["head below", "head above", "head same"]
        extra = ["head examples", "head like examples"]
        if query.parent is None:
            return dict.fromkeys(names + extra, 0.0)
        second = self.encoded[[*terms, *query.examples]]
        hidden = self.head.hidden(self.encoded[query.parent].expand_as(second), second)
        logits, size = self.head.relations(hidden).cpu().numpy(), len(terms)
        columns = dict(zip(names, logits[:size].T, strict=False)) | dict.fromkeys(extra, 0.0)
        if query.examples:
            states = normalize((hidden[0] - hidden[0].mean(0)).cpu().numpy())
            columns["head examples"] = logits[size:, 0].mean()
            columns["head like examples"] = states[:size] @ states[size:].mean(axis=0)
        return columns

    @torch.no_grad()
    def same_by_head(self, first: int, second: int) -> float:
        """The head's probability that two terms are synonyms; 0 without a head."""
        if self.head is None:
            return 0
        hidden = self.head.hidden(self.encoded[[first]], self.encoded[[second]])
        return float(self.head.relations(hidden).softmax(1)[0, 2])

    def context(self, terms: np.ndarray, logits: np.ndarray) -> Columns:
        """For a second pass: how the first scored each term, its neighbours and its head noun."""
        everywhere = np.full(len(self.names), np.quantile(logits, 0.1))
        everywhere[terms] = logits
        columns = {"first": logits, "first head noun": everywhere[self.head_nouns[terms]] - logits}
        for view, nearest in self.neighbours.items():
            columns[f"first by {view}"] = everywhere[nearest[terms]].mean(axis=1)
            columns[f"first by {view}, best"] = everywhere[nearest[terms]].max(axis=1)
        weights = 1 / (1 + np.exp(-logits))
        for view in ("name", "embedding"):  # The likely children stand in for more examples.
            vectors = self.views[view][terms]
            centre = weights**2 @ vectors
            columns[f"first centroid {view}"] = (vectors @ centre - weights**2) / (
                weights @ weights + 1
            )
        listed = self.statistics.listed[terms].sign()
        found = listed[:, terms] @ weights
        columns["first listed"] = found / (listed.sum(axis=1) + 1)
        columns["first hearst"] = np.log1p(
            self._transposed["hearst"][terms][:, terms].sign() @ weights
        )
        columns["first rank"] = np.log1p(np.argsort(np.argsort(-logits)))
        return columns | {"first total": np.log1p(weights.sum())}
