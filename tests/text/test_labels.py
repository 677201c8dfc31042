"""Label cells as people and tools write them: one reading is taken, and two are refused."""

import csv
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Evaluation
from tg_textgraph.text import Corpus, read_corpus, sample_corpus, stream_corpus


def table(folder, labels):
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *(("words", x) for x in labels)])
    return folder / "a.csv"


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["spam ", " spam", "ham\xa0", "ham"], ["spam", "spam", "ham", "ham"]),
        (["Yes", "yes", "yes", "NO"], ["yes", "yes", "yes", "NO"]),
        (["1", "1.0", "01", "1.10", "1.1"], ["1", "1", "01", "1.10", "1.1"]),
        (["a b", "a  b", "a b", "c\u200b", "c"], ["a b", "a b", "a b", "c", "c"]),
        (["ab", "NaN", "#N/A", "#DIV/0!", "<NA>", "\\N", "unlabeled"], ["ab", *[None] * 6]),
        (["('a', 'b')", "{'b'}", 'c("a", "c")'], [{"a", "b"}, {"b"}, {"a", "c"}]),
        (['{"choices": ["a", "b"]}', "b"], [{"a", "b"}, {"b"}]),
        (['{"a": 1.0, "b": 0.0}', "{'a': False, 'b': False}"], [{"a"}, set()]),
        (['[["a", "b"]]', "[['c']]"], ["a > b", "c"]),
        (["['a', 'b']", "['a']", "['b']", "[]"], [{"a", "b"}, {"a"}, {"b"}, set()]),
    ],
)
def test_the_only_sensible_reading_is_taken(tmp_path, cells, labels):
    assert read_corpus(table(tmp_path, cells)).labels == labels


@pytest.mark.parametrize(
    "cells",
    [
        ["C#", "C", "F#", "C++", "Java"],
        ["Food, Drink", "Food", "Sport"],
        ["FOOD#PRICE", "FOOD#QUALITY", "DRINK#PRICE"],
        ["1", "01", "NA", "None"],
        ["NA", "EU", "AS"],
        ["none", "mild", "severe", "unknown"],
        ["+", "-", "0", "++"],
        ["-1", "1"],
        ["-2", "-1", "0", "1"],
        ["science fiction", "science", "fiction"],
        ["[deleted]", "[0, 10)", "(1, 2)"],
    ],
)
@pytest.mark.filterwarnings("error")
def test_real_labels_stay_as_they_are(tmp_path, cells):
    assert read_corpus(table(tmp_path, cells)).labels == cells


@pytest.mark.parametrize("mark", ["NA", "None", "n/a", "?", "-", "TBD", "-1", "-1.0"])
def test_a_placeholder_is_a_class_or_no_label_as_the_user_says(tmp_path, mark):
    path = table(tmp_path, ["ham", "spam", mark])
    with pytest.raises(InputError, match=r"--unlabelled.*--exact-labels"):
        read_corpus(path)
    assert read_corpus(path, unlabelled=mark).labels == ["ham", "spam", None]
    assert read_corpus(path, exact_labels=True).labels == ["ham", "spam", mark]


def test_none_is_a_class_where_blank_cells_mean_no_label(tmp_path):
    assert read_corpus(table(tmp_path, ["mild", "bad", "None", ""])).labels[2:] == ["None", None]


@pytest.mark.parametrize("separator", ["#", ",", ", ", "|", ";", "\n", " ", "/"])
def test_joined_labels_are_refused_with_their_separator(tmp_path, separator):
    sets = [["ab"], ["cd"], ["ef"], ["ab", "cd"], ["cd", "ef"], ["ab", "ef"]]
    path = table(tmp_path, cells := [separator.join(names) for names in sets])
    with pytest.raises(InputError, match=re.escape(f"--label-separator {separator[0]!r}")):
        read_corpus(path)
    assert read_corpus(path, label_separator=separator[0]).labels == list(map(set, sets))
    assert read_corpus(path, exact_labels=True).labels == cells


def test_a_separator_respects_quotes_and_brackets(tmp_path):
    path = table(tmp_path, ['"Food, Drink",Sport', "[Sport, Art]"])
    labels = read_corpus(path, label_separator=",").labels
    assert labels == [{"Food, Drink", "Sport"}, {"Sport", "Art"}]


@pytest.mark.parametrize("between", [" ", ", ", ","])
def test_fasttext_labels_may_have_commas_between_them(tmp_path, between):
    (tmp_path / "a.txt").write_text(f"__label__a{between}__label__C# x, y\n__label__a z\n")
    corpus = read_corpus(tmp_path / "a.txt")
    assert (corpus.texts, corpus.labels) == (["x, y", "z"], [{"a", "C#"}, {"a"}])


def test_a_half_finished_export_asks_what_its_empty_lists_mean(tmp_path):
    lines = [json.dumps({"text": "x", "label": own}) for own in (["a"], ["b"], [], [], [])]
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r"3 of 5 rows.*--unlabelled '\[\]'.*--exact-labels"):
        read_corpus(path)
    assert read_corpus(path, unlabelled="[]").labels == ["a", "b", None, None, None]
    assert read_corpus(path, exact_labels=True).labels[1:3] == [{"b"}, set()]


@pytest.mark.parametrize(
    "labels", [["A", "a", "b"], [0, 1, 2, -1], ["a", "b", "a|b"], [["a"], ["b"], [], [], []]]
)
def test_python_labels_in_doubt_are_refused_unless_exact(labels):
    texts = ["x"] * len(labels)
    with pytest.raises(InputError, match="exact_labels=True"):
        Corpus(texts, labels)
    corpus = Corpus(texts, labels, exact_labels=True)
    assert corpus.select(range(len(labels))).labels == corpus.labels


def test_python_labels_keep_their_type():
    assert Corpus(["a", "b", "c"], np.array([-1, 0, 1])).labels == [-1, 0, 1]
    assert Corpus(["a", "b", "c"], ["None", "x ", "y"]).labels == ["None", "x ", "y"]


@given(
    st.lists(st.sampled_from(["yes", "Yes", "no ", "NO", "nan", ""]), min_size=1), st.integers(1, 4)
)
def test_every_part_of_a_stream_spells_a_class_alike(tmp_path_factory, cells, size):
    parts = stream_corpus(table(tmp_path_factory.mktemp("parts"), cells), size)
    labels = [label for part in parts for label in part.labels]
    plain = [None if cell in ("nan", "") else cell.strip().lower() for cell in cells]
    assert [label and label.lower() for label in labels] == plain
    assert len(set(labels)) == len(set(plain))


def test_spellings_cost_no_accuracy_in_training_or_scoring():
    sample = sample_corpus()
    typed = [f"{x.title()} " if i % 3 == 0 else x for i, x in enumerate(sample.labels)]
    with pytest.warns(UserWarning, match="'Sport ' as 'sport'"):
        classifier = TextGraphClassifier().fit(sample.texts, typed)
    assert classifier.classes_.tolist() == sorted(set(sample.labels))
    clean = classifier.score(sample.texts, sample.labels)
    shouted = Corpus(sample.texts, [x.upper() for x in sample.labels], ["test"] * len(sample))
    assert (
        classifier.score(shouted) == Evaluation(classifier, shouted).scores.accuracy == clean > 0.9
    )
