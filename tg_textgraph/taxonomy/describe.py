"""Giving each node its term cluster and the sentences that support it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.tree import Evidence, Node, name_key
from tg_textgraph.text.terms.index import TermIndex

_FEWEST_TERMS = 3
_CLUSTER_SIZE = 10
SENTENCES = 3
LONGEST_QUOTE = 600


class Procedure(Protocol):
    def closeness(self, parents: dict[int, int | None]) -> np.ndarray:
        """Return ``[nodes, terms]``: how well each term fits each node, and 0 if it does not."""


def describe(draft: Draft, procedure: Procedure, documents: Sequence[str]) -> None:
    """Give a cluster and evidence to each node that has none. An earlier result keeps its own.

    A cluster holds the node's own names, and then the free terms that fit it better than any other.
    A short cluster also gets phrases around the node's name that are too rare to be terms.
    """
    index = draft.index
    edges = [(parent, node) for parent, node in draft.taxonomy.edges() if draft.terms([node])]
    new = [node for _, node in edges if not node.terms]
    parents = draft.parents()
    rejected = set(map(name_key, draft.taxonomy.rejected))
    closeness = procedure.closeness({term: parents[term] for term in draft.terms(new)})
    closeness[:, ~draft.free | draft.stored] = 0
    owners = closeness.argmax(axis=0) if new else None
    for row, node in enumerate(new):
        fit = np.where(owners == row, closeness[row], 0)
        cluster = draft.clusters[draft.term(node)]
        best = np.argsort(-fit, kind="stable")[: max(_CLUSTER_SIZE - len(cluster), 0)]
        node.terms = [index.names[term] for term in (*cluster, *best[fit[best] > 0])]
        if len(node.terms) < _FEWEST_TERMS:
            phrases = index.longer_phrases(draft.term(node))
            node.terms += [p for p in phrases if name_key(p) not in rejected][:_FEWEST_TERMS]
    for parent, node in edges:
        context = _context(draft, parent, node)
        node.evidence = node.evidence or _evidence(index, draft.term(node), context, documents)


def _context(draft: Draft, parent: Node, node: Node) -> list[int]:
    return draft.terms(
        [parent, *(child for child in parent.children if child.seed and child is not node)]
    )


def _evidence(
    index: TermIndex, term: int, context: list[int], documents: Sequence[str]
) -> list[Evidence]:
    """Return a few sentences that mention a term, first those with a term of ``context``."""
    groups = [
        list(pair) for other in context for pair in index.cooccurrences(term, other, SENTENCES)
    ]
    groups += [[mention] for mention in index.mentions(term, SENTENCES)]
    found: dict[int, Evidence] = {}
    for mentions in groups:
        sentence = index.mention_sentences[mentions[0]]
        if len(found) < SENTENCES and sentence not in found:
            spans = sorted(index.quote(mention)[1] for mention in mentions)
            start = max(0, min(spans[0][0] - 100, spans[-1][1] - LONGEST_QUOTE))
            text = index.sentences.texts[sentence][start : max(start + LONGEST_QUOTE, spans[-1][1])]
            document = documents[index.sentences.documents[sentence]]
            found[sentence] = Evidence(text, document, [[a - start, b - start] for a, b in spans])
    return list(found.values())
