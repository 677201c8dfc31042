import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.taxonomy import TaxonomyDataset

TREE = {
    "fish": {"shark": ["mako", "tope"], "cod": [], "other": []},
    "bird": ["owl", "jay", "wren", "other"],
    "tool": ["saw", "awl", "axe", "hoe"],
}


@given(st.floats(0, 0.5), st.floats(0, 0.5), st.integers(0, 99))
def test_held_out_leaves_keep_their_target_and_lose_every_edge(val, test, seed):
    dataset = TaxonomyDataset(TREE, val=val, test=test, seed=seed)
    data = dataset[0]
    masks = data.train_mask.int() + data.val_mask + data.test_mask
    assert masks.tolist() == [0] + [1] * len(dataset.gold)
    assert int(data.test_mask.sum()) == round(test * 10)
    edges = [(data.name[a], data.name[b]) for a, b in data.edge_index.T]
    assert edges == [(parent.name, child.name) for parent, child in dataset.taxonomy.edges()]
    targets = {(data.name[data.y[node]], data.name[node]) for node in range(1, data.num_nodes)}
    assert targets == {(parent.name, child.name) for parent, child in dataset.gold.edges()}
    held_out = {*dataset.terms("val"), *dataset.terms("test")}
    assert held_out == {
        name for name, kept in zip(data.name[1:], data.train_mask[1:], strict=True) if not kept
    }
    assert held_out.isdisjoint(node.name for node in dataset.taxonomy)


def test_an_encoder_gives_the_features():
    dataset = TaxonomyDataset(TREE, encoder=lambda texts: np.array([[len(t), 0.0] for t in texts]))
    assert dataset[0].x[:3].tolist() == [[4, 0], [4, 0], [5, 0]]


def test_shares_above_one_are_refused():
    with pytest.raises(InputError, match="at most 1"):
        TaxonomyDataset(TREE, val=0.6, test=0.6)
