"""An encoder reads across a long document, and is chosen by the corpus's language."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.encoders import load_encoder
from tg_textgraph.encoders.choice import ENGLISH, MULTILINGUAL, encoder_for
from tg_textgraph.encoders.excerpts import excerpts
from tg_textgraph.text import sample_corpus

NOTICE = "the horse in the barn " * 10
TEXTS = [NOTICE + "apple " * 200, NOTICE + "hammer " * 200]
OPTIONS = {"cache": False, "max_length": 16}


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(60, 2000), st.integers(60, 200))
def test_excerpts_are_bounded_and_reach_the_end(words, opening):
    text = " ".join(f"w{number:04}" for number in range(words))
    found = excerpts(text, opening)
    assert len(found) <= opening + 3
    assert any(f"w{number:04}" in found for number in range(words - 3, words))
    assert not any(f"w{number:04}" in found for number in range(opening // 6))


def test_a_text_that_fits_is_read_once(tiny_bert):
    short = ["a horse in the barn", "the apple"]
    with_excerpts = load_encoder(tiny_bert, excerpts=True, **OPTIONS)(short)
    np.testing.assert_allclose(with_excerpts, load_encoder(tiny_bert, **OPTIONS)(short), atol=1e-6)


def test_what_follows_a_shared_opening_counts(tiny_bert):
    plain = load_encoder(tiny_bert, **OPTIONS)
    np.testing.assert_allclose(*plain(TEXTS), atol=1e-6)
    found = load_encoder(tiny_bert, excerpts=True, **OPTIONS)(TEXTS)
    later = normalize(plain(["apple " * 9, "hammer " * 9]) - plain(TEXTS))
    assert (found @ later.T).argmax(axis=0).tolist() == [0, 1]
    assert np.abs(found[0] - found[1]).max() > 1e-3


@pytest.mark.parametrize("given_options", [{}, {"excerpts": False}])
def test_a_saved_classifier_reads_as_it_did_in_training(tiny_bert, tmp_path, given_options):
    classifier = TextGraphClassifier(encoder=tiny_bert, encoder_options=OPTIONS | given_options)
    classifier.fit(TEXTS * 3, ["fruit", "tool"] * 3).save(tmp_path)
    vectors = TextGraphClassifier.load(tmp_path).model_.features.encoder(TEXTS)
    assert np.allclose(*vectors, atol=1e-5) == bool(given_options)


def test_fine_tuning_refuses_excerpts(tiny_bert):
    options = {"excerpts": True}
    classifier = TextGraphClassifier(encoder=tiny_bert, fine_tune=True, encoder_options=options)
    with pytest.raises(InputError, match="no excerpts"):
        classifier.fit(TEXTS, ["fruit", "tool"])


def test_the_encoder_is_chosen_by_the_corpus_language():
    english = sample_corpus().texts
    german = ["Der Zug nach Hamburg fällt heute wegen eines Sturms leider aus."] * 60
    assert encoder_for(english) == ENGLISH
    assert encoder_for(german) == MULTILINGUAL
    assert encoder_for(["今天的足球比赛非常精彩，主队在最后一分钟进球获胜"] * 5) == MULTILINGUAL
    assert encoder_for([*english, *german]) == MULTILINGUAL
