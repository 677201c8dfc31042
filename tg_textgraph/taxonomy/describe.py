"""Giving each node its term cluster and the sentences that support it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.tree import Evidence, Node
from tg_textgraph.text.terms.index import TermIndex

_CLUSTER_SIZE = 10
_LEAST_SHARE, _LEAST_COSINE = 0.25, 0.4
_SENTENCES = 3
_LONGEST_QUOTE = 600


class Procedure(Protocol):
    #: The terms that may join a cluster.
    is_concept: np.ndarray

    def meanings(self) -> np.ndarray:
        """A unit vector for each term."""

    def gathered(self) -> list[list[int]]:
        """The clusters of concept learning, whose terms are preferred."""


def describe(draft: Draft, procedure: Procedure, documents: Sequence[str]) -> None:
    """Set clusters and evidence.

    A cluster holds the node's synonyms and stored terms. Then come concepts that are nearer to it
    than to any other node, that seldom occur without it, and that occur with each other.
    """
    index, meanings = draft.index, procedure.meanings()
    edges = [(parent, node) for parent, node in draft.taxonomy.edges() if draft.terms([node])]
    terms = draft.terms(node for _, node in edges)
    in_documents = index.in_documents()
    of_terms = in_documents.T.tocsr()
    shared = (of_terms[terms] @ in_documents).toarray()
    free = draft.free & procedure.is_concept
    free[[member for cluster in draft.clusters.values() for member in cluster]] = False
    # The share of a term's documents that also hold the node, trusted as their number grows.
    share = shared / np.maximum(in_documents.sum(axis=0), 1)
    cosines = meanings[terms] @ meanings.T
    closeness = cosines * np.log1p(shared) * np.sqrt(share)
    closeness *= free & (shared >= 3) & (share >= _LEAST_SHARE) & (cosines >= _LEAST_COSINE)
    for first, *gathered in procedure.gathered():
        closeness[terms.index(first), gathered] *= 1.25
    closeness *= closeness.argmax(axis=0) == np.arange(len(terms))[:, None]

    for (parent, node), term, row in zip(edges, terms, closeness, strict=True):
        nearest = [i for i in np.argsort(-row, kind="stable")[: 3 * _CLUSTER_SIZE] if row[i] > 0]
        meet, chosen = (of_terms[nearest] @ of_terms[nearest].T).toarray() > 0, list[int]()
        for position in range(len(nearest)):
            chosen += [position] * bool(meet[position, chosen].all())
        cluster = [*draft.clusters[term], *(nearest[position] for position in chosen)]
        size = max(_CLUSTER_SIZE, len(draft.clusters[term]))
        node.terms = [index.names[member] for member in cluster[:size]]
        node.evidence = _evidence(index, term, _context(draft, parent, node), documents)


def _context(draft: Draft, parent: Node, node: Node) -> list[int]:
    return draft.terms(
        [parent, *(child for child in parent.children if child.seed and child is not node)]
    )


def _evidence(
    index: TermIndex, term: int, context: list[int], documents: Sequence[str]
) -> list[Evidence]:
    """Sentences with the parent, then with seed siblings, then with the term alone."""
    groups = [
        list(pair) for other in context for pair in index.cooccurrences(term, other, _SENTENCES)
    ]
    groups += [[mention] for mention in index.mentions(term, _SENTENCES)]
    found: dict[int, Evidence] = {}
    for mentions in groups:
        sentence = index.mention_sentences[mentions[0]]
        if len(found) < _SENTENCES and sentence not in found:
            spans = sorted(index.quote(mention)[1] for mention in mentions)
            start = max(0, min(spans[0][0] - 100, spans[-1][1] - _LONGEST_QUOTE))
            text = index.sentences.texts[sentence][
                start : max(start + _LONGEST_QUOTE, spans[-1][1])
            ]
            document = documents[index.sentences.documents[sentence]]
            found[sentence] = Evidence(text, document, [[a - start, b - start] for a, b in spans])
    return list(found.values())
