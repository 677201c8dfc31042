"""Which nodes of a large tree are considered as the parent of a given term."""

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from tg_textgraph.taxonomy import read_tree
from tg_textgraph.taxonomy.ranked.placement import Placement


def encode(names):
    return HashingVectorizer(n_features=64, analyzer="char").transform(names).toarray()


def test_a_promising_parent_joins_the_shortlist_that_the_names_left_it_out_of():
    tree = read_tree({f"topic {number}": [f"part {number}"] for number in range(60)})
    placement = Placement(tree, ["topic"], encode)
    by_names = placement.candidates(0).nodes
    left_out = np.setdiff1d(np.arange(len(placement.nodes)), by_names)
    promise = np.zeros(len(placement.nodes))
    promise[left_out[-1]] = 100
    nodes = placement.candidates(0, promise).nodes
    assert left_out[-1] in nodes
    assert len(nodes) == len(by_names)
