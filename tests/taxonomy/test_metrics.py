import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.taxonomy import Node, PlacementScores, Taxonomy, TaxonomyScores

GOLD = {"animal": {"fish": ["tuna", "cod"], "bird": "crow"}, "tool": "saw"}
#: Node i's parent is an earlier node, or the root at 0.
PARENTS = st.tuples(*(st.integers(0, i) for i in range(7)))


def tree(parents):
    nodes = [Node("ROOT"), *(Node(f"n{i}") for i in range(1, 8))]
    for child, parent in enumerate(parents, 1):
        nodes[parent].children.append(nodes[child])
    return Taxonomy(nodes[0])


def test_edges_and_ancestors_by_hand():
    scores = TaxonomyScores.of({"Animal": ["Tuna", {"fish": "cod"}], "tool": "crow"}, GOLD)
    assert list(vars(scores).values()) == pytest.approx([2 / 4, 2 / 6, 0.4, 4 / 5, 4 / 9, 8 / 14])


@given(PARENTS, PARENTS)
def test_ancestor_scores_are_those_of_the_listed_pairs(first, second):
    found, true = (
        {(node.name, below.name) for node in tree(parents) for below in node.descendants()}
        for parents in (first, second)
    )
    scores = TaxonomyScores.of(tree(first), tree(second))
    assert scores.ancestor_precision * len(found) == pytest.approx(len(found & true))
    assert scores.ancestor_recall * len(true) == pytest.approx(len(found & true))


def test_placement_by_hand():
    ranked = {
        "tuna": [("fish", 1.0)],
        "cod": [("bird", 0.6), ("tool", 0.3), ("Fish", 0.1)],
        "saw": [("ROOT", 1.0)],
    }
    scores = PlacementScores.of(ranked, GOLD)
    assert list(vars(scores).values()) == pytest.approx([1 / 3, 4 / 9, (1 + 4 / 6 + 2 / 3) / 3])
    with pytest.raises(InputError, match="lacks 'eel'"):
        PlacementScores.of({"eel": [("fish", 1.0)]}, GOLD)


def test_every_gold_parent_counts():
    gold = {"cake": ["flour", "egg"], "bread": ["flour", "yeast"]}
    for parent in gold:
        scores = TaxonomyScores.of({parent: ["flour"]}, gold)
        assert (scores.edge_precision, scores.edge_recall) == (1, 0.25)
        assert PlacementScores.of({"flour": [(parent, 1.0)]}, gold) == PlacementScores(1, 1, 1)
    assert TaxonomyScores.of(gold, {"cake": "flour"}).edge_precision == 0.25


def test_a_parent_that_stands_in_two_places_is_found_by_name_or_path():
    gold = {"a": {"other": "x"}, "b": {"other": "y"}}
    assert PlacementScores.of({"x": [("other", 1.0)], "y": [("b > other", 1.0)]}, gold).top_1 == 1
    assert PlacementScores.of({"x": [("b > other", 1.0)]}, gold) == PlacementScores(0, 0, 1 / 3)
