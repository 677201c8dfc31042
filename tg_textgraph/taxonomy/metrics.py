"""The usual scores of a taxonomy, and of placed terms, against a gold tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from tg_textgraph._errors import InputError, listing
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import ROOT, name_key


@dataclass(frozen=True)
class TaxonomyScores:
    """Shares from 0 to 1, over ``(parent, child)`` edges and ``(ancestor, descendant)`` pairs.

    Names match in any letter case. The root is no node, so first-layer topics have no edge.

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
        scores, trees = [], (_paths(predicted).values(), _paths(gold).values())
        for start in (-2, 0):
            found, true = ({(a, p[-1]) for p in paths for a in p[start:-1]} for paths in trees)
            right = len(found & true)
            scores += [right / max(len(found), 1), right / max(len(true), 1)]
            scores.append(2 * right / max(len(found) + len(true), 1))
        return cls(*scores)


@dataclass(frozen=True)
class PlacementScores:
    """Means from 0 to 1 over the placed terms.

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
        paths, ranks, similarities = _paths(gold), [], []
        if not parents or not all(parents.values()):
            raise InputError("Give one or more terms, each with one or more parents.")
        named = [name for term, ranked in parents.items() for name in (term, ranked[0][0])]
        if unknown := [name for name in named if name != ROOT and name_key(name) not in paths]:
            raise InputError(f"The gold tree lacks {listing(dict.fromkeys(unknown))}.")
        for term, ranked in parents.items():
            true = paths[name_key(term)][:-1]
            found = [() if name == ROOT else paths.get(name_key(name), ("",)) for name, _ in ranked]
            ranks.append(1 / (1 + found.index(true)) if true in found else 0)
            shared = 1 + len({*true} & {*found[0]})
            similarities.append(2 * shared / (len(true) + len(found[0]) + 2))
        return cls(fmean(rank == 1 for rank in ranks), fmean(ranks), fmean(similarities))


def _paths(source: SeedSource) -> dict[str, tuple[str, ...]]:
    """By name, the names from a first-layer topic down to it."""
    tree = read_tree(source)
    paths: dict[int, tuple[str, ...]] = {id(tree.root): ()}
    for parent, child in tree.edges():
        paths[id(child)] = (*paths[id(parent)], name_key(child.name))
    return {path[-1]: path for path in paths.values() if path}
