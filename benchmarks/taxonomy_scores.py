"""Scores of a grown taxonomy, of term clusters, and of a relation classifier."""

import random
from itertools import combinations
from statistics import fmean

import numpy as np
import torch
from sklearn.metrics import f1_score

from benchmarks.gold import Gold, normalise
from tg_textgraph.taxonomy import CoRel, Taxonomy
from tg_textgraph.text import TermIndex

CLUSTER_TERMS = 10
PAIRS_PER_CLASS = 150


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def edge_scores(taxonomy: Taxonomy, gold: Gold, terms: TermIndex) -> dict:
    """Recall is over the mined terms that the gold puts below a first-layer seed."""
    added = [(p.name, c.name) for p, c in taxonomy.edges() if not c.seed and p is not taxonomy.root]
    judged = [edge for edge in added if gold.judge(*edge) is not None]
    right = [edge for edge in judged if gold.judge(*edge)]
    direct = sum(gold.term(p) in gold.parents[gold.term(c)] for p, c in right)
    unlike = sum(f" {normalise(p)} " not in f" {normalise(c)} " for p, c in right)

    mined = {gold.term(name) for name in terms.names} - {None}
    mined -= {gold.term(node.name) for node in taxonomy if node.seed}
    wanted = found = 0
    for topic in (topic for topic in taxonomy.level(1) if topic.seed):
        below = {term for term in mined if gold.term(topic.name) in gold.ancestors(term)}
        wanted += len(below)
        found += len(below & {gold.term(node.name) for node in topic.descendants()})
    return {
        "new_topics": sum(not node.seed for node in taxonomy.level(1)),
        "added_nodes": sum(not node.seed for node in taxonomy),
        "third_level": len(taxonomy.level(3)),
        "judged": len(judged),
        "precision": share(len(right), len(judged)),
        "right_without_parents_name": share(unlike, len(right)),
        "direct_precision": share(direct, len(judged)),
        "unjudged": share(len(added) - len(judged), len(added)),
        "recall": share(found, wanted),
    }


def cluster_scores(families: list[list[list[str]]], terms: TermIndex) -> dict:
    """A family is the clusters of one node's children.

    NPMI is the mean over a cluster's pairs of terms, by shared documents; a pair that never
    meets counts -1. Overlap is the mean Jaccard index of sibling clusters.
    """
    in_documents, number = terms.in_documents().tocsc(), {n: i for i, n in enumerate(terms.names)}
    families = [[cluster[:CLUSTER_TERMS] for cluster in family] for family in families]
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


@torch.no_grad()
def relation_scores(corel: CoRel, gold: Gold) -> dict:
    """Macro-F1 on equally many (parent, child), (child, parent) and unrelated gold pairs.

    Every pair shares a sentence, and none was trained on. "Unrelated" pairs are drawn at random
    or, for the harder figure, among siblings.
    """
    terms, classifier = corel.terms_, corel.relation_classifier_
    known = [(t, g) for t, name in enumerate(terms.names) if (g := gold.term(name))]
    seen = {frozenset(pair) for pair in corel.relation_pairs_}
    groups: dict[str, list[tuple[int, int]]] = {"related": [], "random": [], "siblings": []}
    for a, above in known:
        shared = terms.companions(a)
        for b, below in known:
            if not shared[b] or above == below or {terms.names[a], terms.names[b]} in seen:
                continue
            if above in gold.parents[below]:
                groups["related"].append((a, b))
            elif above not in gold.ancestors(below) and below not in gold.ancestors(above):
                groups["random"].append((a, b))
                if gold.parents[above] & gold.parents[below]:
                    groups["siblings"].append((a, b))
    size = min(PAIRS_PER_CLASS, *map(len, groups.values()))
    groups = {name: random.Random(1).sample(pairs, size) for name, pairs in groups.items()}
    groups["reversed"] = [(b, a) for a, b in groups["related"]]

    said = {
        name: classifier([terms.statements(*pair, 1)[0] for pair in pairs]).argmax(1).tolist()
        for name, pairs in groups.items()
    }
    truth = np.repeat([0, 1, 2], size)
    return {"pairs_per_class": size} | {
        f"macro_f1_{others}": float(
            f1_score(truth, said["related"] + said["reversed"] + said[others], average="macro")
        )
        for others in ("random", "siblings")
    }
