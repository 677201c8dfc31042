"""Evidence about terms from word order alone: lists, Hearst patterns, compounds and usage."""

from itertools import combinations

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from tg_textgraph.text.terms.index import TermIndex

_LIST, _PARENT_FIRST, _PARENT_LAST = range(3)
# The kind of link that the words between two mentions make, ignoring commas, stops and brackets.
_LINKS = {
    **dict.fromkeys(["", "and", "or", "as well as"], _LIST),
    **dict.fromkeys(
        ["such as", "including", "like", "especially", "particularly", "e g", "for example"],
        _PARENT_FIRST,
    ),
    **dict.fromkeys(["and other", "or other", "is a", "is an", "are a"], _PARENT_LAST),
}
_LONGEST_LINK = 6
_LONGEST_LIST = 20


class Patterns:
    """Counts of the patterns that relate two terms, as sparse ``[terms, terms]`` matrices.

    Attributes:
        listed: How often two terms stand in one list, as in "A, B and C".
        hearst: How often a pattern such as "A such as B" makes the row the column's parent.
        compounds: 1 where the column's name ends with the row's, as "lung cancer" with "cancer".
    """

    def __init__(self, index: TermIndex) -> None:
        listed, hearst = _read_links(index)
        self.listed = _count(listed + [pair[::-1] for pair in listed], len(index))
        self.hearst = _count(hearst, len(index))
        self.compounds = _count(_compounds(index), len(index)).sign()


def usage_vectors(index: TermIndex) -> sparse.csr_array:
    """Return a unit vector for each term of the words just around it, weighted by positive PMI.

    Terms of one kind fill the same slots ("patients with _", "the task of _"), whatever
    their subject.
    """
    ids = index.words.ids.astype(np.int64)
    size = len(index.words.keys)
    left = ids[index.starts - 1]
    right = ids[index.stops]
    further_left = ids[index.starts - 2]
    further_right = ids.take(index.stops + 1, mode="clip")
    blocks = []
    for slot in (left, right, further_left * size + left, right * size + further_right):
        columns = np.unique(slot, return_inverse=True)[1]
        entries = np.ones(len(slot)), (index.terms, columns)
        block = sparse.csr_array(entries, shape=(len(index), columns.max() + 1)).tocoo()
        chance = index.counts[block.row] * np.bincount(columns)[block.col] / len(slot)
        weights = np.maximum(np.log(block.data / chance), 0) * np.log1p(block.data)
        weights[np.bincount(block.col)[block.col] < 5] = 0  # Too few terms have this context.
        blocks.append(sparse.csr_array((weights, block.coords), block.shape))
    return normalize(sparse.hstack(blocks, format="csr"))


def _read_links(index: TermIndex) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    terms = index.terms.tolist()
    closed = index.words.closed[index.stops - 1]
    gaps = index.starts[1:] - index.stops[:-1]
    near = (gaps > 0) & (gaps <= _LONGEST_LINK) & (np.diff(index.mention_sentences) == 0)
    links = {}
    for mention in np.flatnonzero(near & closed[1:]).tolist():
        between = index.sentences.spell(index.stops[mention], index.starts[mention + 1])
        links[mention] = _LINKS.get(" ".join(t for t in between if t not in ",.()").lower())

    def list_from(mention: int, step: int) -> list[int]:
        members = [terms[mention]]
        while links.get(min(mention, mention + step)) == _LIST and len(members) < _LONGEST_LIST:
            mention += step
            members.append(terms[mention])
        return list(dict.fromkeys(members))

    listed: list[tuple[int, int]] = []
    hearst: list[tuple[int, int]] = []
    for mention, link in links.items():
        if link == _LIST and links.get(mention - 1) != _LIST:
            listed += combinations(list_from(mention, 1), 2)
        elif link == _PARENT_FIRST:
            hearst += [(terms[mention], child) for child in list_from(mention + 1, 1)]
        elif link == _PARENT_LAST:
            hearst += [(terms[mention + 1], child) for child in list_from(mention, -1)]
    return listed, [(parent, child) for parent, child in hearst if parent != child]


def _compounds(index: TermIndex) -> list[tuple[int, int]]:
    return [
        (head, term)
        for term, name in enumerate(index.names)
        for cut in range(1, name.count(" ") + 1)
        if (head := index.find(name.split(" ", cut)[-1])) not in (None, term)
    ]


def _count(pairs: list[tuple[int, int]], size: int) -> sparse.csr_array:
    rows, columns = np.array(pairs, int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), (rows, columns)), shape=(size, size))
