"""The scoring rule of the taxonomy benchmark."""

import pytest

pytest.importorskip("inflect")

from benchmarks import gold


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Hypertension, Pulmonary", "pulmonary_hypertension"),
        ("Breast Neoplasms", "breast cancers"),
        ("Kidney Diseases", "renal disease"),
        ("Abscess", "abscesses"),
    ],
)
def test_names_that_the_rule_equates(a, b):
    assert gold.normalise(a) == gold.normalise(b)


def test_an_edge_is_right_at_any_distance_and_cycles_end():
    answers = gold.Gold([("a", "b"), ("b", "c"), ("c", "b")], {"sea": "c"})
    edges = [("a", "c"), ("a", "sea"), ("c", "a"), ("b", "b"), ("a", "zebra")]
    assert [answers.judge(*edge) for edge in edges] == [True, True, False, False, None]


def test_mesh_counts_infections_of_every_branch(shared):
    mesh = gold.load("medline", shared / "taxonomy")
    assert [mesh.judge("infection", name) for name in ("measles", "pneumonia", "asthma")] == [
        True,
        True,
        False,
    ]


def test_in_wordnet_a_name_has_the_ancestors_of_all_its_senses(shared):
    wordnet = gold.load("recipes", shared / "taxonomy")
    edges = [("fish", "tuna"), ("cactus", "tuna"), ("tuna", "fish"), ("sauce", "soy sauce")]
    assert [wordnet.judge(*edge) for edge in edges] == [True, True, False, None]
