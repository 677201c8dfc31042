"""Scores of a grown taxonomy, and of its term clusters."""

from collections import Counter
from itertools import combinations
from statistics import fmean

import numpy as np

from benchmarks.gold import Gold, normalise
from tg_textgraph.taxonomy import Node, Taxonomy
from tg_textgraph.text import TermIndex

CLUSTER_TERMS = 10


def is_new(parent: Node, child: Node) -> bool:
    """Return whether a child's name contains neither its parent's nor a sibling's."""
    others = [parent, *(sibling for sibling in parent.children if sibling is not child)]
    name = f" {normalise(child.name)} "
    return not any(f" {normalise(other.name)} " in name for other in others)


def edge_counts(taxonomy: Taxonomy, gold: Gold) -> Counter:
    """Return counts of the added nodes, and of the added edges below the first layer."""
    counts = Counter(topics=sum(not node.seed for node in taxonomy.level(1)))
    counts["nodes"] = sum(not node.seed for node in taxonomy)
    for parent, child in taxonomy.edges():
        if child.seed or parent is taxonomy.root:
            continue
        verdict = gold.judge(parent.name, child.name)
        counts["edges"] += 1
        if verdict is not None:
            counts["judged"] += 1
        if verdict:
            counts["right"] += 1
        if verdict and is_new(parent, child):
            counts["new"] += 1
    return counts


def cluster_scores(families: list[list[list[str]]], terms: TermIndex) -> dict:
    """A family is the clusters of one node's children.

    NPMI is the mean over a cluster's pairs of terms, by shared documents; a pair that never
    meets counts -1. Overlap is the mean Jaccard index of sibling clusters.
    """
    in_documents, number = terms.in_documents().tocsc(), {n: i for i, n in enumerate(terms.names)}
    families = [
        [[name for name in cluster[:CLUSTER_TERMS] if name in number] for cluster in family]
        for family in families
    ]
    coherence = []
    for cluster in (cluster for family in families for cluster in family if len(cluster) > 1):
        columns = in_documents[:, [number[name] for name in cluster]]
        joint = (columns.T @ columns).toarray() / in_documents.shape[0]
        pairs = combinations(range(len(cluster)), 2)
        coherence.append(
            fmean(
                np.log(joint[a, a] * joint[b, b]) / np.log(joint[a, b]) - 1 if joint[a, b] else -1
                for a, b in pairs
            )
        )
    siblings = [(set(a), set(b)) for f in families for a, b in combinations(f, 2) if a and b]
    return {
        "npmi": fmean(coherence) if coherence else None,
        "overlap": fmean(len(a & b) / len(a | b) for a, b in siblings) if siblings else None,
    }


def families_of(taxonomy: Taxonomy) -> list[list[list[str]]]:
    return [[child.terms for child in node.children] for node in (taxonomy.root, *taxonomy)]
