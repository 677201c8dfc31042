"""Short texts, abstention, suspect labels, several text columns, and copies of a text."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import toy
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Evaluation, suspect_labels
from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.text import Corpus

TEXTS, OTHERS, KINDS = toy.documents(120)[::2], toy.documents(120)[1::2], list(toy.KINDS) * 30


@pytest.mark.parametrize(
    "pair",
    [
        ("how are you", "who are you"),
        ("I code in C++", "I code in C#"),
        ("so ❤️", "so 😡"),
        ("really?", "really!"),
    ],
)
def test_stop_words_symbols_and_punctuation_are_evidence(pair):
    classifier = TextGraphClassifier(val_size=0).fit([*pair] * 3, [0, 1] * 3)
    assert classifier.predict(pair).tolist() == [0, 1]


def test_texts_of_no_class_get_no_label():
    classifier = TextGraphClassifier().fit(TEXTS[:100], KINDS[:100])
    assert set(classifier.predict(OTHERS, abstain=True)) == {None}
    assert (classifier.predict(TEXTS[100:], abstain=True) == KINDS[100:]).mean() >= 0.85
    classifier.fit(TEXTS[:100], KINDS[:100], out_of_scope=OTHERS[:20])
    assert (
        classifier.predict(TEXTS[100:] + OTHERS[20:30], abstain=True).tolist()
        == KINDS[100:] + [None] * 10
    )
    with pytest.raises(InputError, match="between 0 and 1"):
        classifier.predict(TEXTS, abstain=98)


@given(st.integers(0, 99), st.sampled_from([0.8, 0.9]))
def test_a_target_precision_holds_on_new_rows(seed, target):
    random = np.random.default_rng(seed)
    confidence = random.uniform(0.3, 1, (2, 5000))
    right, best = random.random((2, 5000)) < confidence, np.zeros(5000)
    kept = Abstention.of(best, confidence[0], right[0]).answers(best, confidence[1], target)
    assert right[1][kept].mean() == pytest.approx(target, abs=0.04)


def test_flipped_labels_are_the_top_suspects():
    flipped = [KINDS[row + 1] if row in (5, 50, 99) else kind for row, kind in enumerate(KINDS)]
    found = suspect_labels(TextGraphClassifier(), Corpus(TEXTS, flipped))[:3]
    assert {(one.id, one.suggested) for one in found} == {(str(i), KINDS[i]) for i in (5, 50, 99)}


def test_a_data_frame_is_read_by_the_names_of_its_columns():
    table = pd.DataFrame({"title": ["red", "fast"] * 3, "body": ["apple", "car"] * 3})
    classifier = TextGraphClassifier().fit(table, ["fruit", "vehicle"] * 3)
    new = pd.DataFrame({"other": ["fast car"] * 2, "body": ["apple", "red"], "title": ["", None]})
    assert classifier.predict(new).tolist() == ["fruit", "fruit"]
    with pytest.raises(InputError, match="title"):
        classifier.predict(new[["body"]])


def test_a_drawn_split_keeps_copies_together_and_a_given_one_is_counted():
    texts, labels = TEXTS[:40] * 2, KINDS[:40] * 2
    splits = Evaluation.run(TextGraphClassifier(), Corpus(texts, labels)).corpus.splits
    assert splits[:40] == splits[40:]
    with pytest.warns(UserWarning, match="40 of"):
        Evaluation.run(TextGraphClassifier(), Corpus(texts, labels, ["train"] * 40 + ["test"] * 40))


def test_scikit_learns_mark_for_no_label_does_not_become_a_class():
    labels = [-1, 0, 1, 2]
    with pytest.raises(InputError, match="'-1' could be a class"):
        TextGraphClassifier(val_size=0).fit(TEXTS[:40], labels * 10)
