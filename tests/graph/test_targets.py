import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text import Corpus


def targets(labels, splits=None, val_size=0.1, test_size=0.0, seed=0):
    corpus = Corpus([f"text {row}" for row in range(len(labels))], labels, splits)
    return Targets.from_corpus(corpus, val_size, test_size, seed)


def never_called(text):
    raise AssertionError("The input should have been refused before tokenising.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"] * 100, [0, 1] * 49 + [0]), "100 texts but 99 labels"),
        (("one string",), "not one string"),
        ((["a", "b"], "xy"), "not one string"),
        (({"text": ["a", "b"]},), "not a dict"),
        (([],), "no documents"),
        ((["a", 5],), "Text 1 is 5"),
        ((["a", "b"], [0, 1], ["test", "test"]), "no training rows"),
        ((["a", "b", "c"], ["x", "x", "y"], ["train", "train", "test"]), "one class only"),
        ((["a", "b"], [0, 1], ["train", "holdout"]), "'holdout'"),
        ((["a", "b"], [{"x": "y"}, ["x"]]), "one label"),
    ],
)
def test_bad_input_is_refused_before_the_graph_is_built(arguments, message):
    with pytest.raises(InputError, match=message):
        TextGraphBuilder(tokenizer=never_called).build(*arguments)


@given(
    st.lists(st.integers(1, 12), min_size=2, max_size=6),
    st.sampled_from([0, 0.1, 0.9]),
    st.sampled_from([0, 0.2, 0.9]),
    st.integers(0, 99),
)
def test_every_class_keeps_a_training_row(sizes, val_size, test_size, seed):
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]
    drawn = targets(labels, None, val_size, test_size, seed)
    assert set(drawn.y[drawn.splits == "train"]) == set(labels)


def test_drawn_splits_have_their_size_and_follow_the_seed():
    labels = ["a"] * 80 + ["b"] * 20
    drawn = targets(labels, test_size=0.2)
    assert Counter(drawn.splits) == {"train": 72, "val": 8, "test": 20}
    assert Counter(drawn.y[drawn.splits == "test"]) == {0: 16, 1: 4}
    assert (drawn.splits == targets(labels, test_size=0.2).splits).all()
    assert (drawn.splits != targets(labels, test_size=0.2, seed=1).splits).any()


def test_given_splits_are_kept():
    drawn = targets([0, 1] * 3, ["Train", "training", "dev", " TEST ", "train", "train"], 0.9, 0.9)
    assert drawn.splits.tolist() == ["train", "train", "val", "test", "train", "train"]


def test_rows_without_a_label_are_in_no_split():
    drawn = targets(["a", None, math.nan, "b", "", pd.NA])
    assert drawn.y.tolist() == [0, -1, -1, 1, -1, -1]
    assert drawn.splits.tolist() == ["train", "", "", "train", "", ""]


def test_python_labels_keep_their_type():
    assert targets([10, 2]).classes == [2, 10]
    assert targets(["1", 2, "NA", "01"]).classes == [2, "01", "1", "NA"]
    assert [type(label) for label in targets(pd.Series([3, 1])).classes] == [int, int]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, "1", "ham"],), "separate classes: 1, '1'"),
        ((["a", "b", "c"], ["train", "train", "test"]), "No training row.*'c'"),
        ((["a", "b", "a"], ["train", None, "test"]), "no split are used for training: 1"),
    ],
)
def test_suspicious_labels_get_a_warning_and_stay_as_given(arguments, message):
    with pytest.warns(UserWarning, match=message):
        assert set(targets(*arguments).classes) == set(arguments[0])


def test_test_rows_without_labels_do_not_stand_in_for_a_scored_split():
    drawn = targets([0, 1] * 10 + [None], ["train"] * 20 + ["test"], test_size=0.2)
    assert Counter(drawn.splits)["test"] == 4


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3)), max_size=90), st.integers(0, 99))
def test_no_draw_parts_copies_or_takes_a_whole_class(rows, seed):
    rows = [*rows, *((number, number % 2) for number in range(30))]
    texts = [f"Text {n}" if i % 2 else f" text  {n}" for i, (n, _) in enumerate(rows)]
    numbers, labels = map(np.array, zip(*rows, strict=True))
    drawn = Targets.from_corpus(Corpus(texts, labels), 0.2, 0.2, seed)
    assert "test" in drawn.splits
    assert len(set(zip(numbers, drawn.splits, strict=True))) == len(set(numbers))
    assert set(labels[drawn.splits == "train"]) == set(labels)
    for fold in Targets.from_corpus(Corpus(texts, labels), 0, 0, 0).folds(
        5, np.random.default_rng(seed)
    ):
        assert not set(numbers[fold]) & set(np.delete(numbers, fold))


@pytest.mark.parametrize("distinct", [4, 12, 40])
@pytest.mark.parametrize("marked", [0, 3])
def test_no_drawn_test_text_is_also_learned_from(distinct, marked):
    texts = [f"text {number}" for number in range(distinct)] * 5
    splits = ["val"] * marked + ["train"] * (len(texts) - marked)
    corpus = Corpus(texts, ["a", "b"] * (len(texts) // 2), splits)
    for seed in range(5):
        is_test = Targets.from_corpus(corpus, 0.1, 0.5, seed).splits == "test"
        assert not set(np.array(texts)[is_test]) & set(np.array(texts)[~is_test])
        assert is_test.any() or distinct == 4
