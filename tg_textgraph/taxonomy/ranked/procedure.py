"""The default procedure: it turns the ranker's probabilities for single edges into one tree.

Parents compete for each term, a term waits for the next level if a more specific parent will take
it, and a synonym joins its node's cluster.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from sklearn.preprocessing import normalize

from tg_textgraph._progress import progress_bar
from tg_textgraph.taxonomy.draft import Draft, Proposal
from tg_textgraph.taxonomy.ranked.clusters import Clusters, is_longer_form
from tg_textgraph.taxonomy.ranked.features import Family, Query
from tg_textgraph.taxonomy.ranked.judge import JudgedRanker
from tg_textgraph.taxonomy.ranked.ranker import Ranker
from tg_textgraph.taxonomy.tree import Node

_LIKELY = 0.5
_MOST_EXAMPLES = 8
_MOST_OTHERS = 3
_MOST_ROOTS = 3
# If a term and its head noun are both below one parent, the chance that it is below the head noun.
# Among MEDLINE's terms, MeSH agrees in more than nine cases of ten.
_BELOW_HEAD_NOUN = 0.9
# For each first-layer topic that may be added, so many candidates are read.
_READ_PER_TOPIC = 4
# A first-layer topic has at least so many likely children that no other topic has.
_FEWEST_CHILDREN = 3
# Those children are evidence too, so the topic's own score may lie this far below ``min_score``.
_FIRST_LAYER_ALLOWANCE = 0.1
_LEAST_STAND_IN_COSINE = 0.7


class Ranking:
    """Proposes the topics, subtopics and clusters of a draft."""

    def __init__(self, draft: Draft, ranker: Ranker, clusters: Clusters, min_score: float) -> None:
        self.draft = draft
        self.ranker = ranker
        self.clusters = clusters
        self.min_score = min_score
        self.views = ranker.features.views
        self.names = draft.index.names
        self._is_judged = isinstance(ranker, JudgedRanker)
        # For each node's term, the query of the node's parent.
        self._above: dict[int | None, Query] = {}
        self._scores: dict[Query, np.ndarray] = {}

    def find_stand_ins(self, encode: Callable[[list[str]], np.ndarray]) -> None:
        """Tie each seed that the corpus never names to the term nearest to its own texts."""
        draft = self.draft
        nodes = [node for node in draft.absent if not draft.terms([node])]
        if not nodes:
            return
        names = encode([node.name for node in nodes])
        described = encode([node.description or node.name for node in nodes])
        is_concept = self.ranker.features.concept > 0
        for node, vector in zip(nodes, normalize(names + described), strict=True):
            cosines = np.where(draft.free & is_concept, self.views.names @ vector, 0)
            if cosines.max() >= _LEAST_STAND_IN_COSINE:
                draft.stand_in(node, int(cosines.argmax()))

    def merge_synonyms(self) -> None:
        """Put the seeds' synonyms into their clusters, so that those cannot become nodes."""
        for term, parent in self.draft.parents().items():
            self._absorb_synonyms(self.draft.clusters[term], parent)

    @cached_property
    def roots(self) -> list[int]:
        """The terms that the text, or else the ranker, puts above most of the first-layer seeds."""
        topics = self.draft.first_layer()[:_MOST_EXAMPLES]
        if not topics:
            return []
        statistics = self.views.statistics
        stated = (statistics.hearst + statistics.compounds)[:, topics].sign().sum(axis=1)
        candidates = _best(np.where(self.draft.free, stated, 0), 4 * _MOST_ROOTS)
        scores = np.array([self.ranker.estimate(Query(t)).below[topics].mean() for t in candidates])
        if len(topics) > 1:
            scores = np.maximum(scores, (stated[candidates] - 0.5) / len(topics))
        return [candidates[i] for i in _best(np.where(scores >= _LIKELY, scores, 0), _MOST_ROOTS)]

    def topics(self, width: int) -> list[Proposal]:
        """Return peers of the first-layer seeds that have children of their own."""
        draft = self.draft
        if not draft.first_layer():
            return []
        placed = draft.terms(draft.taxonomy)
        scores = self.ranker(Query(None, tuple(draft.first_layer()[:_MOST_EXAMPLES]))).below
        queries = self._queries(draft.taxonomy.level(1))
        self.ranker.prepare(queries)
        taken = np.max([self.ranker(query).below for query in queries], axis=0)
        allowed = draft.available(draft.taxonomy.root) & (taken < _LIKELY)
        allowed &= scores >= self.min_score - _FIRST_LAYER_ALLOWANCE
        # "Disease" is above "heart disease", however unsure the ranker is of so vague a parent.
        allowed &= self.views.statistics.compounds[:, placed].sum(axis=1) == 0
        candidates = _best(np.where(allowed, scores, 0), _READ_PER_TOPIC * width)
        below = {term: self.ranker.estimate(self._query(term, 1)).below for term in candidates}
        below = {term: found for term, found in below.items() if found[placed].max() < _LIKELY}

        chosen: list[Proposal] = []
        while below and len(chosen) < width:
            is_open = draft.free & (taken < _LIKELY)
            gains = {t: np.count_nonzero(found[is_open] >= _LIKELY) for t, found in below.items()}
            term = max(gains, key=lambda t: scores[t] * np.log1p(gains[t]))
            del below[term]
            if not gains[term] or not is_open[term]:
                continue
            found = self.ranker(self._query(term, 1)).below
            peers = [proposal.cluster[0] for proposal in chosen]
            is_above_a_node = found[placed + peers].max() >= _LIKELY
            has_children = np.count_nonzero(found[is_open] >= _LIKELY) >= _FEWEST_CHILDREN
            if has_children and not is_above_a_node and not self._is_synonym(term, None, peers):
                chosen.append(Proposal(draft.taxonomy.root, [term], scores[term]))
                self._absorb_synonyms(chosen[-1].cluster, None)
                taken = np.maximum(taken, found)
        return chosen

    def subtopics(self, parents: Sequence[Node], width: int, last: bool) -> Iterator[Proposal]:
        """Yield the parents' new children.

        Unless this is the ``last`` level, a term is left for a child that would take it.
        """
        draft = self.draft
        queries = self._queries(parents)
        level = draft.level(parents[0]) + 1
        for query in progress_bar("Ranking terms" if len(queries) > 3 else "", "parent", queries):
            self.ranker.estimate(query)
        self.ranker.prepare(queries)
        scores = np.array([self._below(query) for query in queries])
        scores[~np.array([draft.available(parent) for parent in parents])] = 0
        best = scores.max(axis=0)
        owners = scores.argmax(axis=0)
        room = [draft.room(parent, width) for parent in parents]
        likely = (term for term in _best(best, len(best)) if best[term] >= self.min_score)
        accepted = [term for term in likely if room[owners[term]]]
        siblings = [draft.terms(parent.children) for parent in parents]
        children = [] if last else self._queries([c for p in parents for c in p.children])
        for query, terms in zip(queries, siblings, strict=True):
            self._above |= dict.fromkeys(terms, query)
        if not last:
            accepted = self._general_first(accepted, owners, width, level)
            self.ranker.prepare([*children, *(self._query(term, level) for term in accepted)])

        for term in accepted:
            owner = owners[term]
            parent = queries[owner]
            if not draft.free[term] or not room[owner]:
                continue
            if self._is_synonym(term, parent.parent, siblings[owner]):
                continue
            if any(self._takes(child, term, best[term], level + 1) for child in children):
                continue
            if self._is_above(term, parent, level):
                continue
            room[owner] -= 1
            siblings[owner].append(term)
            self._above[term] = parent
            if not last:
                children.append(self._query(term, level))
            proposal = Proposal(parents[owner], [term], best[term])
            self._absorb_synonyms(proposal.cluster, parent.parent)
            yield proposal

    def closeness(self, parents: dict[int, int | None]) -> np.ndarray:
        """Return, for each node's term, the probability of the terms that likely fit under it."""
        found = np.zeros((len(parents), len(self.names)), np.float32)
        for row, (term, parent) in zip(found, parents.items(), strict=True):
            members = self.clusters(term, parent)
            row[members.terms] = np.where(members.fits >= _LIKELY, members.fits, 0)
        return found

    def _general_first(
        self, terms: list[int], owners: np.ndarray, width: int, level: int
    ) -> list[int]:
        """Return the likeliest terms, with those first that are above the most others."""
        counts = np.zeros(owners.max() + 1, int)
        kept = []
        for term in terms:  # The cap on width keeps only the likeliest, so the rest are not read.
            counts[owners[term]] += 1
            if counts[owners[term]] <= 2 * width:
                kept.append(term)
        score = self.ranker if self._is_judged else self.ranker.estimate
        below = np.array([score(self._query(term, level)).below[kept] for term in kept])
        below = below.reshape(len(kept), len(kept))
        above = ((below >= _LIKELY) & (below > below.T)).sum(axis=1)
        return [kept[i] for i in np.argsort(-above, kind="stable")]

    def _below(self, parent: Query) -> np.ndarray:
        """Return the terms' scores under a parent.

        A compound of the parent's name may inherit its score under the grandparent. One that is no
        concept, as "remaining cheese" is, gets 0. A judge's scores stay as they are.
        """
        if parent not in self._scores:
            below = self._scores[parent] = self.ranker(parent).below.copy()
            if not self._is_judged:
                compounds = self.views.statistics.compounds[[parent.parent]].indices
                if above := self._above.get(parent.parent):
                    inherited = _BELOW_HEAD_NOUN * self._below(above)[compounds]
                    below[compounds] = np.maximum(below[compounds], inherited)
                below[compounds[self.ranker.features.concept[compounds] < 0]] = 0
        return self._scores[parent]

    def _takes(self, parent: Query, term: int, offered: float, level: int) -> bool:
        """Return whether a deeper parent gets a term that a higher one has ``offered`` to take.

        Siblings pass for children, so it must be as likely, unless its name ends the term's.
        """
        score = self._below(parent)[term]
        if score < self.min_score:
            return False
        is_compound = self.views.statistics.compounds[parent.parent, term]
        if score < offered and not is_compound and not self._is_judged:
            return False
        return not self._is_above(term, parent, level)

    def _is_above(self, term: int, parent: Query, level: int) -> bool:
        """Return whether the reverse edge is the likelier one. A judge is not second-guessed."""
        if self._is_judged:
            return False
        reverse = self.ranker.estimate(self._query(term, level)).below[parent.parent]
        return bool(reverse > max(self.ranker.estimate(parent).below[term], _LIKELY))

    def _synonyms(self, term: int, parent: int | None) -> list[int]:
        members = self.clusters(term, parent)
        return members.terms[members.same >= _LIKELY].tolist()

    def _absorb_synonyms(self, cluster: list[int], parent: int | None) -> None:
        """Add a node's free synonyms to its cluster, and take them out of the free terms."""
        cluster += [term for term in self._synonyms(cluster[0], parent) if self.draft.free[term]]
        self.draft.free[cluster] = False

    def _is_synonym(self, term: int, parent: int | None, siblings: list[int]) -> bool:
        """Return whether a term is another name for its would-be parent or for a sibling."""
        above = "" if parent is None else self.names[parent]
        if any(is_longer_form(self.names[term], self.names[other], above) for other in siblings):
            return True
        return not {parent, *siblings}.isdisjoint(self._synonyms(term, parent))

    def _queries(self, nodes: Sequence[Node]) -> list[Query]:
        draft = self.draft
        return [
            self._query(draft.term(node), draft.level(node), draft.examples(node))
            for node in nodes
            if draft.terms([node])
        ]

    def _query(self, term: int, level: int, examples: Sequence[int] = ()) -> Query:
        """Return the query for a term at a level. The seed families nearest in level show how."""
        families = self._families
        others = sorted(
            (f for f in families if f.parent != term), key=lambda f: abs(families[f] - level)
        )
        depth = max(level - max(families.values(), default=1), 0)
        return Query(
            term, tuple(examples[:_MOST_EXAMPLES]), tuple(others[:_MOST_OTHERS]), min(depth, 1)
        )

    @cached_property
    def _families(self) -> dict[Family, int]:
        """The seed families, each with its parent's level."""
        draft = self.draft
        return {
            Family(draft.term(node), tuple(draft.examples(node)[:_MOST_OTHERS])): draft.level(node)
            for node in draft.taxonomy
            if draft.terms([node]) and draft.examples(node)
        }


def _best(scores: np.ndarray, count: int) -> list[int]:
    """Return the positions of the highest positive scores, highest first."""
    return [i for i in np.argsort(-scores, kind="stable")[:count].tolist() if scores[i] > 0]
