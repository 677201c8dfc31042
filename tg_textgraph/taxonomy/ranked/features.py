"""The evidence that some terms stand to a parent as the seed children stand to theirs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from sklearn.preprocessing import normalize

from tg_textgraph.nn.hypernymy import HypernymyHead
from tg_textgraph.taxonomy.ranked.network import Columns
from tg_textgraph.taxonomy.ranked.views import TermViews, standard_scores

#: How many terms the ranker reads for one parent.
SHORTLIST = 400
# The features of an edge that tell one relation from another.
_OF_AN_EDGE = (
    "parent name", "parent embedding", "parent usage", "parent hearst", "parent listed",
    "parent compound", "parent documents of candidate", "parent documents of these", "parent pmi",
    "candidate frequency", "candidate capitalised", "candidate words", "candidate concept", "rarer",
)  # fmt: skip
_OF_AN_EDGE_IN_THE_HEAD = ("parent role", "head below", "head same")


class Family(NamedTuple):
    """A seed with its seed children."""

    parent: int
    children: tuple[int, ...]


class Query(NamedTuple):
    """A parent whose children are sought.

    The first layer is sought with the parent ``None``, and the seed topics as its examples.

    Attributes:
        examples: The parent's own seed children.
        others: Other seed families, whose edges show the relation too.
        depth: How many levels the parent lies below the seed families' parents.
    """

    parent: int | None
    examples: tuple[int, ...] = ()
    others: tuple[Family, ...] = ()
    depth: int = 0

    @property
    def families(self) -> tuple[Family, ...]:
        """The families that show the relation best: the parent's own, or else the others."""
        if self.parent is not None and self.examples:
            return (Family(self.parent, self.examples),)
        return self.others


class Features:
    """Compares each candidate with the parent, with the seed children, and with the seed edges.

    Args:
        concept: For each term, the log odds that it names a concept.
        head: The relation classifier's head, adapted to the seeds.
    """

    def __init__(self, views: TermViews, concept: np.ndarray, head: HypernymyHead | None) -> None:
        self.views = views
        self.concept = concept
        self.head = head
        own = views.own | {"concept": concept}
        self._own = {f"candidate {name}": values for name, values in own.items()}
        self._no_terms = views.compare([])
        self._edges: dict[Family, Columns] = {}
        self._cousins: dict[tuple[Family, ...], Columns] = {}

    def __call__(self, query: Query, include: Sequence[int] = ()) -> tuple[np.ndarray, Columns]:
        """Return a sorted shortlist of terms that holds ``include``, and their features."""
        parents = [] if query.parent is None else [query.parent]
        columns = self._own | self._compare("parent", parents)
        columns |= self._compare("examples", list(query.examples))
        columns |= self._like_cousins(query.others)
        if query.parent is not None:  # A parent that is like the seed children is likely a leaf.
            likeness = self._like_cousins(query.others)
            columns |= {f"parent {name}": values[query.parent] for name, values in likeness.items()}
        terms = self._shortlist(query, columns, include)
        columns = select(columns, terms)
        if query.parent is not None:
            columns["depth"] = min(query.depth, 1)
            columns["rarer"] = columns["parent frequency"] - columns["candidate frequency"]
            columns |= self._by_head(query.parent, terms, query.families)
            columns |= self._like_seed_edges(query, columns)
        return terms, columns

    def context(self, terms: np.ndarray, logits: np.ndarray) -> Columns:
        """Return how a first pass scored each term, its neighbours and its head noun."""
        views = self.views
        everywhere = np.full(len(views.names), np.quantile(logits, 0.1))
        everywhere[terms] = logits
        columns = {"first": logits, "first head noun": everywhere[views.head_nouns[terms]] - logits}
        for view, nearest in views.neighbours.items():
            columns[f"first by {view}"] = everywhere[nearest[terms]].mean(axis=1)
            columns[f"first by {view}, best"] = everywhere[nearest[terms]].max(axis=1)
        weights = special.expit(logits)
        for view in ("name", "embedding"):  # The likely children stand in for more examples.
            vectors = views.vectors[view][terms]
            to_the_rest = vectors @ (weights**2 @ vectors) - weights**2
            columns[f"first centroid {view}"] = to_the_rest / (weights @ weights + 1)
        chances = np.zeros(len(views.names))
        chances[terms] = weights
        listed = views.statistics.listed[terms].sign()
        columns["first listed"] = listed @ chances / (listed.sum(axis=1) + 1)
        columns["first hearst"] = np.log1p(views.transposed["hearst"][terms].sign() @ chances)
        columns["first rank"] = np.log1p(np.argsort(np.argsort(-logits)))
        columns["first total"] = np.log1p(weights.sum())
        return columns

    def _compare(self, role: str, terms: list[int]) -> Columns:
        columns = self.views.compare(terms) if terms else self._no_terms
        return {f"{role} {name}": values for name, values in columns.items()}

    def _shortlist(self, query: Query, columns: Columns, include: Sequence[int]) -> np.ndarray:
        """Return the terms with the best rough scores. Any one strong sign is enough to be read."""
        roles = ("parent", "examples")
        signs = [columns[f"{role} {view} z"] for role in roles for view in self.views.vectors]
        rough = np.sum(signs, axis=0)
        if query.parent is not None and query.examples:
            rough /= 2
        rough += np.max(signs, axis=0) + columns["candidate frequency"]
        rough += columns["parent association z"] + 4 * columns["examples listed"]
        rough += 10 * (columns["parent hearst"] + columns["parent compound"])
        if query.parent is None:  # A first-layer topic is a broad term, and no kind of a seed.
            rough += self.views.breadth - 20 * columns["examples compound"]
        rough[list(include)] = np.inf
        given = {query.parent, *query.examples} - {None}
        rough[list(given)] = -np.inf
        count = min(SHORTLIST, len(rough) - len(given))
        return np.sort(np.argpartition(-rough, count - 1)[:count])

    def _like_cousins(self, others: tuple[Family, ...]) -> Columns:
        """Return each term's likeness to the other families' children, and to their parents."""
        if others not in self._cousins:
            columns = self._cousins[others] = {}
            children = [child for family in others for child in family.children]
            for view in self.views.vectors:
                cosines = self.views.similarities(view, children)
                columns[f"cousins {view} z"] = standard_scores(cosines.sum(axis=0))
                columns[f"cousins {view} nearest"] = cosines.max(axis=0, initial=0)
                cosines = self.views.similarities(view, [family.parent for family in others])
                columns[f"aunts {view} nearest"] = cosines.max(axis=0, initial=0)
        return self._cousins[others]

    def _like_seed_edges(self, query: Query, candidates: Columns) -> Columns:
        """Return the seed edges' mean features, and how far each candidate edge is from them."""
        assert query.parent is not None
        names = _OF_AN_EDGE + (_OF_AN_EDGE_IN_THE_HEAD if self.head else ())
        edges = [self._seed_edges(family) for family in query.families]
        columns: Columns = {"has seed edges": bool(edges), "has other families": bool(query.others)}
        for name in names:
            mean = np.concatenate([edge[name] for edge in edges]).mean() if edges else 0.0
            columns[f"seeds {name}"] = mean
            columns[f"from seeds {name}"] = np.abs(candidates[name] - mean) if edges else 0.0
        return columns

    def _seed_edges(self, family: Family) -> Columns:
        if family not in self._edges:
            children = np.array(family.children)
            columns = select(self._own | self._compare("parent", [family.parent]), children)
            columns["rarer"] = columns["parent frequency"] - columns["candidate frequency"]
            self._edges[family] = columns | self._by_head(family.parent, children, ())
        return self._edges[family]

    def _by_head(self, parent: int, terms: np.ndarray, families: tuple[Family, ...]) -> Columns:
        """Return the head's logits, and each pair's likeness to the seed edges inside the head."""
        if self.head is None:
            return {}
        pairs = [(parent, term) for term in terms.tolist()]
        pairs += [(family.parent, child) for family in families for child in family.children]
        logits, states = self.read_pairs(pairs)
        size = len(terms)
        states = normalize(states - states.mean(axis=0))
        return {
            "head below": logits[:size, 0],
            "head above": logits[:size, 1],
            "head same": logits[:size, 2],
            "head like seeds": states[:size] @ states[size:].mean(axis=0) if families else 0.0,
        }

    @torch.no_grad()
    def read_pairs(self, pairs: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the head's four logits for each ``(parent, child)``, and its hidden state."""
        assert self.head is not None
        assert self.views.encoded is not None
        first, second = self.views.encoded[torch.tensor(pairs).T]
        hidden = self.head.hidden(first, second)
        return self.head.relations(hidden).cpu().numpy(), hidden[0].cpu().numpy()


def select(columns: Columns, rows: np.ndarray) -> Columns:
    """Return some rows of each feature. One that is the same for all rows stays a number."""
    return {name: values[rows] if np.ndim(values) else values for name, values in columns.items()}
