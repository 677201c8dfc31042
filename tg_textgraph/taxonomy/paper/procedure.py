"""The paper's procedure: the relation classifier's votes choose roots, topics and subtopics."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tg_textgraph.taxonomy.concepts import ConceptSpace
from tg_textgraph.taxonomy.draft import Draft, Proposal
from tg_textgraph.taxonomy.paper.coclustering import subtopic_groups
from tg_textgraph.taxonomy.paper.votes import CHILD, PARENT, Pair, SentenceVotes
from tg_textgraph.taxonomy.patterns import usage_vectors
from tg_textgraph.taxonomy.tree import Node

_THRESHOLD = 0.7
_MOST_ROOTS = 3
# BERT reads tens of statements a second on a CPU, so one step may look at this many pairs.
_PAIRS_PER_STEP = 500
_MENTIONS_PER_TYPE = 3
# A cluster's term shares so many documents with its node, and this share of its own documents.
_FEWEST_SHARED = 3
_LEAST_SHARE = 0.25
_LEAST_COSINE = 0.4
_GATHERED_FACTOR = 1.25


class Voting:
    def __init__(self, draft: Draft, votes: SentenceVotes, seed: int) -> None:
        self.draft, self.index, self.votes, self.seed = draft, draft.index, votes, seed
        self._usage = usage_vectors(self.index)

    @cached_property
    def space(self) -> ConceptSpace:
        """Learned when it is first needed, which is once the first layer is complete."""
        return ConceptSpace(self.index, self.draft.terms(self.draft.taxonomy), self.seed).fit()

    @cached_property
    def roots(self) -> list[int]:
        """The terms that most first-layer seeds call their parent, by how many do."""
        topics = self.draft.first_layer()
        scores = self._scores(topics, CHILD, _PAIRS_PER_STEP // 2)
        support = (scores > _THRESHOLD).sum(axis=0)
        common = np.flatnonzero(support == max(support.max(), 1))
        return common[:_MOST_ROOTS].tolist()

    def topics(self, width: int) -> list[Proposal]:
        if not self.roots:
            return []
        scores = self._scores(self.roots, PARENT, _PAIRS_PER_STEP).mean(axis=0)
        best = np.argsort(-scores, kind="stable")[:width].tolist()
        root = self.draft.taxonomy.root
        return [Proposal(root, [term], scores[term]) for term in best if scores[term] > _THRESHOLD]

    def subtopics(self, parents: Sequence[Node], width: int, last: bool) -> Iterator[Proposal]:
        scores = self._scores(self.draft.terms(parents), PARENT, _PAIRS_PER_STEP)
        owners = scores.argmax(axis=0)
        for row, parent in enumerate(parents):
            candidates = np.flatnonzero(
                (scores[row] > _THRESHOLD) & (owners == row) & self.draft.available(parent)
            )
            if not len(candidates):
                continue
            groups = subtopic_groups(
                self.space.terms[candidates], self._types(candidates), self.seed
            )
            found = []
            for group in (candidates[positions] for positions in groups):
                # The term nearest to the group's centre names it.
                centrality = self.space.terms[group] @ self.space.terms[group].sum(axis=0)
                cluster = group[np.argsort(-centrality, kind="stable")].tolist()
                found.append(Proposal(parent, cluster, scores[row, group].mean()))
            found.sort(key=lambda proposal: -proposal.score)
            yield from found[: self.draft.room(parent, width)]

    def closeness(self, parents: dict[int, int | None]) -> np.ndarray:
        """Return the cosines of the terms that are near each node, and seldom occur without it.

        The terms that concept learning gathered around the node are preferred.
        """
        terms = list(parents)
        in_documents = self.index.in_documents()
        shared = (in_documents.T.tocsr()[terms] @ in_documents).toarray()
        share = shared / np.maximum(in_documents.sum(axis=0), 1)
        cosines = self.space.terms[terms] @ self.space.terms.T
        fits = (shared >= _FEWEST_SHARED) & (share >= _LEAST_SHARE) & (cosines >= _LEAST_COSINE)
        closeness = np.where(fits, cosines * np.log1p(shared) * np.sqrt(share), 0)
        for first, *gathered in self.space.clusters:
            if first in parents:
                closeness[terms.index(first), gathered] *= _GATHERED_FACTOR
        return closeness

    def pairs(self, terms: Sequence[int], budget: int) -> list[Pair]:
        """Return about ``budget`` pairs of a term and a free term that shares a sentence with it.

        Candidates are ranked by how similar their contexts are to those of the term and its seed
        children, because the terms that it meets most often are seldom its children.
        """
        pairs, families = [], self.draft.seed_pairs()
        for term in terms:
            family = [term, *(child for parent, child in families if parent == term)]
            others = np.flatnonzero(self.index.companions(term) * self.draft.free)
            alike = self._usage[others] @ self._usage[family].sum(axis=0)
            closest = others[np.argsort(-alike, kind="stable")[: max(budget // len(terms), 1)]]
            pairs += [(term, other) for other in closest.tolist()]
        return pairs

    def _scores(self, terms: Sequence[int], side: int, budget: int) -> np.ndarray:
        """Return a ``[terms, all terms]`` array of each pair's vote for ``side``, 0 if unread."""
        pairs, scores = self.pairs(terms, budget), np.zeros((len(terms), len(self.index)))
        rows = [terms.index(term) for term, _ in pairs]
        scores[rows, [other for _, other in pairs]] = self.votes(pairs)[:, side]
        return scores

    def _types(self, terms: np.ndarray) -> np.ndarray:
        """Return each term's BERT vector, averaged over a few of its mentions."""
        encoder, texts, sizes = self.votes.classifier.encoder, [], []
        for term in terms:
            sizes.append(len(mentions := self.index.mentions(term, _MENTIONS_PER_TYPE)))
            texts += [
                encoder.tokenize(text, [span]) for text, span in map(self.index.quote, mentions)
            ]
        vectors = self.votes.vectors(texts, "Reading types")
        return np.array([part.mean(axis=0) for part in np.split(vectors, np.cumsum(sizes)[:-1])])
