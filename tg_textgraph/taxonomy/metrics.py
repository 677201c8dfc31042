"""The usual scores of a taxonomy, and of placed terms, against a gold tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from tg_textgraph._errors import InputError, listing
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import ROOT, name_key, path_key


@dataclass(frozen=True)
class TaxonomyScores:
    """Precision, recall and F1 of a tree's edges and ancestor pairs, each from 0 to 1.

    Names match in any letter case. The root does not count as a node, so first-layer topics have no
    edge. A name with several parents has an edge to each.

    Example:
        >>> scores = TaxonomyScores.of({"animal": ["fish", "tuna"]}, {"animal": {"fish": "tuna"}})
        >>> scores.edge_precision, scores.ancestor_precision
        (0.5, 1.0)
    """

    edge_precision: float
    edge_recall: float
    edge_f1: float
    ancestor_precision: float
    ancestor_recall: float
    ancestor_f1: float

    @classmethod
    def of(cls, predicted: SeedSource, gold: SeedSource) -> Self:
        """Return the scores of a predicted tree against a gold one.

        Each tree is a :class:`Taxonomy`, a file, or seeds in any other form.
        """
        found = _paths(predicted)
        true = _paths(gold)
        edge_precision, edge_recall, edge_f1 = _agreement(_edges(found), _edges(true))
        precision, recall, f1 = _agreement(_ancestor_pairs(found), _ancestor_pairs(true))
        return cls(
            edge_precision=edge_precision,
            edge_recall=edge_recall,
            edge_f1=edge_f1,
            ancestor_precision=precision,
            ancestor_recall=recall,
            ancestor_f1=f1,
        )


@dataclass(frozen=True)
class PlacementScores:
    """Scores of ranked parents against a gold tree, as means from 0 to 1 over the terms.

    If a term has several gold parents, the best match counts.

    Attributes:
        top_1: The share of terms whose first parent is the gold one.
        mrr: The reciprocal of the gold parent's rank, or 0 if it is not listed.
        wu_palmer: Twice the depth of the deepest node above both the first parent and the
            gold's, over the sum of their depths. The root has depth 1.

    Example:
        >>> gold = {"animal": {"fish": "tuna"}}
        >>> PlacementScores.of({"tuna": [("animal", 0.6), ("fish", 0.4)]}, gold)
        PlacementScores(top_1=0.0, mrr=0.5, wu_palmer=0.8)
    """

    top_1: float
    mrr: float
    wu_palmer: float

    @classmethod
    def of(cls, parents: Mapping[str, Sequence[tuple[str, float]]], gold: SeedSource) -> Self:
        """Return the scores of the parents that :meth:`CoRel.rank_parents` gave.

        ``gold`` is a tree that contains the ranked terms.
        """
        if not parents or not all(parents.values()):
            raise InputError("Give one or more terms, each with one or more parents.")
        places: dict[str, list[tuple[str, ...]]] = {ROOT: [()]}
        for path in _paths(gold):
            for start in range(len(path)):
                places.setdefault(path_key(path[start:]), []).append(path)

        def paths_of(name: str) -> list[tuple[str, ...]]:
            return places.get(name if name == ROOT else path_key(name), [])

        named = [name for term, ranked in parents.items() for name in (term, ranked[0][0])]
        if unknown := [name for name in named if not paths_of(name)]:
            raise InputError(f"The gold tree lacks {listing(dict.fromkeys(unknown))}.")
        ranks = []
        similarities = []
        for term, ranked in parents.items():
            true = {path[:-1] for path in paths_of(term)}
            right = [not true.isdisjoint(paths_of(name)) for name, _ in ranked]
            ranks.append(1 / (1 + right.index(True)) if any(right) else 0)
            similarities.append(max(_wu_palmer(a, b) for a in true for b in paths_of(ranked[0][0])))
        return cls(fmean(rank == 1 for rank in ranks), fmean(ranks), fmean(similarities))


def _paths(source: SeedSource) -> list[tuple[str, ...]]:
    """Return, for each node, the names from a first-layer topic down to it."""
    return [tuple(map(name_key, path)) for path, _ in read_tree(source).paths()]


def _edges(paths: list[tuple[str, ...]]) -> set[tuple[str, str]]:
    return {(path[-2], path[-1]) for path in paths if len(path) > 1}


def _ancestor_pairs(paths: list[tuple[str, ...]]) -> set[tuple[str, str]]:
    return {(ancestor, path[-1]) for path in paths for ancestor in path[:-1]}


def _agreement(
    found: set[tuple[str, str]], true: set[tuple[str, str]]
) -> tuple[float, float, float]:
    """Return the precision, the recall and the F1 of the pairs that were found."""
    right = len(found & true)
    precision = right / max(len(found), 1)
    recall = right / max(len(true), 1)
    return precision, recall, 2 * right / max(len(found) + len(true), 1)


def _wu_palmer(first: tuple[str, ...], second: tuple[str, ...]) -> float:
    shared = sum(
        first[:depth] == second[:depth] for depth in range(min(len(first), len(second)) + 1)
    )
    return 2 * shared / (len(first) + len(second) + 2)
