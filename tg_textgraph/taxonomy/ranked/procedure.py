"""The default procedure: it turns the ranker's probabilities for single edges into one tree.

Parents compete for each term, a term waits for the next level if a more specific parent will take
it, and a synonym joins its node's cluster.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from tg_textgraph._progress import progress_bar
from tg_textgraph.taxonomy.draft import Draft, Proposal
from tg_textgraph.taxonomy.ranked.features import Query
from tg_textgraph.taxonomy.ranked.ranker import Ranker
from tg_textgraph.taxonomy.ranked.spellings import are_alike, spelling_features
from tg_textgraph.taxonomy.tree import Node

_LIKELY = 0.5
_MOST_EXAMPLES = 8
_MOST_ROOTS = 3
# If a term and its head noun are both below one parent, the chance that it is below the head noun.
# Among MEDLINE's terms, MeSH agrees in more than nine cases of ten.
_BELOW_HEAD_NOUN = 0.9
# So many of a term's nearest names are read as possible synonyms.
_NEAREST = 3
# For each first-layer topic that may be added, so many candidates are read.
_READ_PER_TOPIC = 8
# A first-layer topic has at least so many likely children that no other topic has.
_FEWEST_CHILDREN = 3
_LEAST_STAND_IN_COSINE = 0.7


class Ranking:
    def __init__(self, draft: Draft, ranker: Ranker, min_score: float) -> None:
        self.draft, self.index, self.ranker, self.min_score = draft, draft.index, ranker, min_score
        self.features, self.is_concept = ranker.features, ranker.is_concept

    def gathered(self) -> list[list[int]]:
        return []

    def meanings(self) -> np.ndarray:
        return self.features.names

    def find_stand_ins(self, encode: Callable[[list[str]], np.ndarray]) -> None:
        """For each seed that the corpus never names, the term nearest to its own texts."""
        draft = self.draft
        if not (nodes := [node for node in draft.absent if not draft.terms([node])]):
            return
        names = encode([node.name for node in nodes])
        described = encode([node.description or node.name for node in nodes])
        for node, vector in zip(nodes, normalize(names + described), strict=True):
            cosines = (self.features.names @ vector) * (draft.free & self.is_concept)
            if cosines.max() >= _LEAST_STAND_IN_COSINE:
                draft.stand_in(node, int(cosines.argmax()))

    def merge_synonyms(self) -> None:
        """The nodes' other spellings and synonyms join their clusters, and cannot become nodes."""
        draft, names = self.draft, self.features.names
        for term, cluster in draft.clusters.items():
            for other in np.argsort(-names @ names[term], kind="stable")[: _NEAREST + 1].tolist():
                if draft.free[other] and self._synonym(other, [term]) is not None:
                    cluster += [other] * (other not in cluster)
                    draft.free[other] = False

    @cached_property
    def roots(self) -> list[int]:
        """Terms that the text, or else the ranker, puts above most of the first-layer seeds."""
        topics, statistics = self.draft.first_layer()[:_MOST_EXAMPLES], self.features.statistics
        if not topics:
            return []
        stated = (statistics.hearst + statistics.compounds)[:, topics].sign().sum(axis=1)
        candidates = _best(stated * self.draft.free, 4 * _MOST_ROOTS)
        scores = np.array([self.ranker.estimate(Query(t)).below[topics].mean() for t in candidates])
        scores = np.maximum(scores, (stated[candidates] - 0.5) / len(topics) * (len(topics) > 1))
        return [candidates[i] for i in _best(scores * (scores >= _LIKELY), _MOST_ROOTS)]

    def topics(self, width: int) -> list[Proposal]:
        """Peers of the first-layer seeds, by how many terms each would add to the tree."""
        draft, estimate = self.draft, self.ranker.estimate
        if not draft.first_layer():
            return []
        placed = draft.terms(draft.taxonomy)
        scores = self.ranker(Query(None, tuple(draft.first_layer()[:_MOST_EXAMPLES]))).below
        taken = np.max([estimate(query).below for query in self._queries(draft.taxonomy)], axis=0)
        allowed = draft.free & self.is_concept & (scores >= self.min_score) & (taken < _LIKELY)
        # "Disease" is above "heart disease", however unsure the ranker is of so vague a parent.
        allowed &= self.features.statistics.compounds[:, placed].sum(axis=1) == 0
        candidates = _best(scores * allowed * self.features.breadth, _READ_PER_TOPIC * width)
        below = {term: estimate(Query(term)).below for term in candidates}
        below = {t: found for t, found in below.items() if found[placed].max() < _LIKELY}

        chosen: list[Proposal] = []
        while below and len(chosen) < width:
            open_ = draft.free & self.is_concept & (taken < _LIKELY)
            gains = {term: (found[open_] >= _LIKELY).sum() for term, found in below.items()}
            found = below.pop(term := max(gains, key=gains.__getitem__))
            if gains[term] < _FEWEST_CHILDREN:
                break
            peers = [proposal.cluster[0] for proposal in chosen]
            distinct = taken[term] < _LIKELY and found[peers].max(initial=0) < _LIKELY
            if distinct and self._synonym(term, placed + peers) is None:
                chosen.append(Proposal(draft.taxonomy.root, [term], scores[term]))
                taken = np.maximum(taken, found)
        return chosen

    def subtopics(self, parents: Sequence[Node], width: int, last: bool) -> Iterator[Proposal]:
        """Unless this is the ``last`` level, a term is left for a child that would take it."""
        draft, queries = self.draft, self._queries(parents)
        above: dict[int | None, Query] = {
            child: query
            for node in draft.taxonomy
            for query in self._queries([node])
            for child in draft.terms(node.children)
        }
        steps = progress_bar("Ranking terms" if len(queries) > 3 else "", "parent", queries)
        scores = np.array([self._below(query, above.get(query.parent)) for query in steps])
        best = scores.max(axis=0) * (draft.free & self.is_concept)
        accepted = np.flatnonzero((best >= self.min_score) & (best > 0))
        owners = dict(zip(accepted.tolist(), scores[:, accepted].argmax(axis=0), strict=True))
        children = [] if last else self._queries(c for parent in parents for c in parent.children)
        clusters, room = dict(draft.clusters), np.full(len(parents), width)

        for term in self._general_first(owners, best, width):
            if (
                synonym := self._synonym(term, list(clusters), queries[owners[term]].parent)
            ) is not None:
                clusters[synonym] += [term] * (term not in clusters[synonym])
                draft.free[term] = False
            elif room[owners[term]] and not any(self._takes(c, above, term) for c in children):
                if self._is_above(term, queries[owners[term]]):
                    continue
                room[owners[term]] -= 1
                clusters[term], above[term] = [term], queries[owners[term]]
                children += [] if last else [Query(term)]
                yield Proposal(parents[owners[term]], clusters[term], best[term])

    def _general_first(self, owners: dict[int, int], scores: np.ndarray, width: int) -> list[int]:
        """By how many of the other terms each is above; and then the likeliest first."""
        terms = sorted(owners, key=lambda term: -scores[term])
        if len(terms) > width:  # The cap on width keeps the likeliest, so order matters less.
            rank = {owner: iter(range(len(terms))) for owner in owners.values()}
            terms = [term for term in terms if next(rank[owners[term]]) < 4 * width]
        score = self.ranker if self.ranker.judge else self.ranker.estimate
        below = np.array([score(Query(term)).below[terms] for term in terms])
        below = below.reshape(len(terms), len(terms))
        above = ((below >= _LIKELY) & (below > below.T)).sum(axis=1)
        return [terms[i] for i in np.argsort(-above, kind="stable")]

    def _below(self, parent: Query, above: Query | None) -> np.ndarray:
        """A compound of the parent is likelier below it if it is below the grandparent too."""
        below = self.ranker(parent).below
        if above is None or self.ranker.judge:
            return below
        compounds = self.features.statistics.compounds[[parent.parent]].toarray()[0]
        return np.maximum(below, _BELOW_HEAD_NOUN * compounds * self.ranker(above).below)

    def _takes(self, parent: Query, above: dict[int | None, Query], term: int) -> bool:
        if self._below(parent, above.get(parent.parent))[term] < self.min_score:
            return False
        return not self._is_above(term, parent)

    def _is_above(self, term: int, parent: Query) -> bool:
        """Whether the reverse edge is the likelier one. A user's judge is not second-guessed."""
        estimate = self.ranker.estimate
        reverse = estimate(Query(term)).below[parent.parent]
        return self.ranker.judge is None and reverse > estimate(parent).below[term]

    def _synonym(self, term: int, others: list[int], parent: int | None = None) -> int | None:
        """The one of ``others`` that is likely the same concept, by its meaning or its spelling.

        Synonyms pass for children, so for the term's ``parent`` the head's own answer counts too.
        """
        names, cosines = self.index.names, self.features.names[others] @ self.features.names[term]
        nearest = [others[i] for i in np.argsort(-cosines, kind="stable")[:_NEAREST]]
        same = {other: self.ranker.estimate(Query(other)).same[term] for other in nearest}
        for other in (other for other in nearest if are_alike(names[term], names[other])):
            columns = spelling_features(
                [(names[term], names[other])], cosines[[others.index(other)]]
            )
            same[other] = max(
                same[other], special.expit(self.ranker.networks["spellings"](columns).item())
            )
        if parent is not None and not self.features.statistics.compounds[parent, term]:
            same[parent] = max(same.get(parent, 0), self.features.same_by_head(parent, term))
        return max(same, key=same.__getitem__) if max(same.values()) >= _LIKELY else None

    def _queries(self, nodes: Iterable[Node]) -> list[Query]:
        draft = self.draft
        tied = (node for node in nodes if draft.terms([node]))
        return [Query(draft.term(n), tuple(draft.examples(n)[:_MOST_EXAMPLES])) for n in tied]


def _best(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the highest positive scores, highest first."""
    return [i for i in np.argsort(-scores, kind="stable")[:count].tolist() if scores[i] > 0]
