"""Which terms a reader would file under a node, and which are other names for the node itself."""

import re
from typing import NamedTuple

import numpy as np
from scipy import special

from tg_textgraph.taxonomy.ranked.features import Features, select
from tg_textgraph.taxonomy.ranked.network import Columns, Network
from tg_textgraph.taxonomy.ranked.ranker import BELOW, SAME
from tg_textgraph.taxonomy.ranked.spellings import are_alike, spelling_features

CANDIDATES = 24


class Members(NamedTuple):
    """A node's candidate terms, with the probabilities that each fits it and is its synonym."""

    terms: np.ndarray
    fits: np.ndarray
    same: np.ndarray


class Clusters:
    """Scores the terms around a node.

    Args:
        network: Gives the logits of "unrelated", "member" and "synonym".
        spellings: Gives the log odds that two like names are spellings of one.
    """

    def __init__(self, features: Features, network: Network, spellings: Network) -> None:
        self.features = features
        self.network = network
        self.spellings = spellings
        self._members: dict[tuple[int, int | None], Members] = {}

    def __call__(self, node: int, parent: int | None) -> Members:
        """Return the members of a node that stands under a parent, or in the first layer."""
        if (node, parent) not in self._members:
            terms, columns = cluster_features(self.features, self.spellings, node, parent)
            chances = special.softmax(self.network(columns), axis=1)
            fits = chances[:, BELOW] + chances[:, SAME]
            self._members[node, parent] = Members(terms, fits, chances[:, SAME])
        return self._members[node, parent]


def cluster_features(
    features: Features, spellings: Network, node: int, parent: int | None
) -> tuple[np.ndarray, Columns]:
    """Return the terms that are nearest to a node in name and in use, and their features."""
    views = features.views
    columns = {f"node {name}": values for name, values in views.compare([node]).items()}
    rough = columns["node name z"] + columns["node embedding z"] / 2
    rough += 6 * columns["node documents of candidate"] + 4 * columns["node shared words"]
    rough[node] = -np.inf
    terms = np.argsort(-rough, kind="stable")[: min(CANDIDATES, len(rough) - 1)]
    columns = select(columns | views.own | {"concept": features.concept}, terms)
    columns["node concept"] = features.concept[node]

    names = views.index.names
    above = "" if parent is None else names[parent]
    rows = [_words_in_common(names[node], names[term], above) for term in terms]
    columns |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    pairs = [(names[node], names[term]) for term in terms]
    spelled_alike = special.expit(spellings(spelling_features(pairs, columns["node name"]))[:, 0])
    columns["spelling"] = np.where([are_alike(*pair) for pair in pairs], spelled_alike, 0)
    # A term that is as near to its own neighbours as to the node is one of many siblings.
    neighbours = views.names[views.neighbours["name"][terms]]
    to_neighbours = np.einsum("tnd,td->tn", neighbours, views.names[terms])
    columns["behind nearest name"] = to_neighbours.max(axis=1) - columns["node name"]
    if features.head is not None:
        logits, _ = features.read_pairs([(node, term) for term in terms.tolist()])
        columns |= dict(zip(("head below", "head above", "head same"), logits.T, strict=False))
    return terms, columns


def is_longer_form(first: str, second: str, parent: str) -> bool:
    """Return whether two names differ by the parent's alone, as "Brie" and "Brie cheese" do."""
    of_parent = set(_stems(parent))
    own = [[stem for stem in _stems(name) if stem not in of_parent] for name in (first, second)]
    return bool(own[0]) and own[0] == own[1]


def _words_in_common(node: str, term: str, parent: str) -> dict[str, float]:
    own = _stems(node)
    other = _stems(term)
    initials = ["".join(stem[0] for stem in stems) for stems in (own, other)]
    return {
        "holds the node": set(own) <= set(other),
        "starts with the node": other[: len(own)] == own,
        "ends with the node": other[-len(own) :] == own,
        "is held by the node": set(other) <= set(own),
        "same words": set(own) == set(other),
        "same first word": own[:1] == other[:1],
        "same last word": own[-1:] == other[-1:],
        "holds the letters": "".join(own) in "".join(other),
        "initials": node.lower() == initials[1] or term.lower() == initials[0],
        "longer form": is_longer_form(node, term, parent),
    }


def _stems(name: str) -> list[str]:
    words = re.findall(r"[^\W_]+", name)
    # Only a lower-case ending is cut, since HTTPS is no plural of HTTP.
    return [re.sub(r"(?<=\w\w)(ies|es|s|e|y)$", "", word).lower() for word in words]
