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
    """Shares from 0 to 1, over ``(parent, child)`` edges and ``(ancestor, descendant)`` pairs.

    Names match in any letter case. The root is no node, so first-layer topics have no edge.
    A name with several parents has an edge to each.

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
        """Each is a :class:`Taxonomy`, a file, or seeds in any other form."""
        scores, trees = [], (_paths(predicted), _paths(gold))
        for start in (-2, 0):
            found, true = ({(a, p[-1]) for p in paths for a in p[start:-1]} for paths in trees)
            right = len(found & true)
            scores += [right / max(len(found), 1), right / max(len(true), 1)]
            scores.append(2 * right / max(len(found) + len(true), 1))
        return cls(*scores)


@dataclass(frozen=True)
class PlacementScores:
    """Means from 0 to 1 over the placed terms. Of several gold parents, the best match counts.

    Attributes:
        top_1: Whether the first parent is the gold's.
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
        """``parents`` is as :meth:`CoRel.rank_parents` gives it, and ``gold`` holds its terms."""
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


def _wu_palmer(first: tuple[str, ...], second: tuple[str, ...]) -> float:
    shared = sum(
        first[:depth] == second[:depth] for depth in range(min(len(first), len(second)) + 1)
    )
    return 2 * shared / (len(first) + len(second) + 2)
