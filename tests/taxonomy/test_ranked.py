"""The parts of the default procedure that need no model."""

import numpy as np
import pytest

from tg_textgraph.taxonomy.ranked.clusters import is_longer_form
from tg_textgraph.taxonomy.ranked.features import Family, Query
from tg_textgraph.taxonomy.ranked.lists import continuations, prompt, reverse_prompt
from tg_textgraph.taxonomy.ranked.ranker import held_out

NAMES = ["dessert", "cake", "pudding", "seafood", "oysters", "crabs", "salad"]
DESSERT, SEAFOOD = Family(0, (1, 2)), Family(3, (4, 5))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (Query(3, (4, 5), (DESSERT,)), "dessert: cake, pudding\nseafood: oysters, crabs,"),
        (Query(6, (), (DESSERT,)), "dessert: cake, pudding\nsalad:"),
        (Query(None, (0, 3)), "topics: dessert, seafood,"),
    ],
)
def test_the_parents_own_line_is_last_and_open(query, expected):
    assert prompt(query, NAMES) == expected


def test_each_query_gets_its_own_terms_scores_less_half_of_their_usual_ones():
    def model(pairs):
        return np.array([[-len(text), -len(name)] for text, name in pairs])

    wanted = [(Query(6, (1,)), np.array([2, 4])), (Query(0, (5,)), np.array([1]))]
    first, second = continuations(model, NAMES, wanted)
    usual = first["model name anyway"][0]
    assert first["model score"].tolist() == [-12 - 7 - (usual - 7) / 2] * 2
    assert second["model score"].tolist() == [-15 - 4 - (usual - 4) / 2]


def test_every_parent_of_a_tree_is_asked_for_after_the_same_lines():
    queries = [
        Query(0, (1, 2), (SEAFOOD,)),
        Query(3, (4, 5), (DESSERT,)),
        Query(6, (), (SEAFOOD, DESSERT)),
    ]
    lines = {reverse_prompt(query, NAMES) for query in queries}
    assert lines == {"oak: tree,\ncake: dessert,\noysters: seafood,\n"}


def test_a_held_out_seed_is_in_no_line_of_its_trial():
    for query, count in [(Query(3, (4, 5), (DESSERT,)), 2), (Query(6, (), (DESSERT, SEAFOOD)), 4)]:
        trials = held_out(query)
        assert len({child for _, child in trials}) == count
        assert not any(NAMES[child] in prompt(trial, NAMES) for trial, child in trials)


@pytest.mark.parametrize(
    ("first", "second", "parent", "expected"),
    [
        ("Gruyere", "Gruyere cheese", "cheeses", True),
        ("River Thames", "Thames", "river", True),
        ("potato", "potatoes", "vegetable", True),
        ("goat cheese", "blue cheese", "cheese", False),
        ("HTTP", "HTTPS", "protocol", False),
        ("crab", "crab cakes", "seafood", False),
        ("cheese", "cheeses", "cheese", False),
    ],
)
def test_a_longer_form_adds_only_the_parents_words(first, second, parent, expected):
    assert is_longer_form(first, second, parent) is expected
    assert is_longer_form(second, first, parent) is expected
