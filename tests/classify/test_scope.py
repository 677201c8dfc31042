"""A filing's model gives no topic to a text that is unlike its corpus and its names."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.scope import Scope
from tg_textgraph.taxonomy import assign
from tg_textgraph.text import sample_corpus

STRAYS = ["qqq zzkj wvvx", "The dentist moved my appointment", "A lullaby for the baby"]
ON_TOPIC = ["The striker scored twice in the cup final", "Simmer the soup with garlic and thyme"]


def near(axes, rows, random):
    return normalize(np.eye(40)[random.choice(axes, rows)] + random.normal(0, 0.1, (rows, 40)))


def test_new_texts_of_the_same_kind_or_near_a_name_are_in_scope():
    random = np.random.default_rng(0)
    scope = Scope.fit(near([0, 1, 2], 300, random), np.eye(40)[:4], seed=0)
    assert np.mean(scope.chance(near([0, 1, 2], 1000, random)) > 0.5) > 0.985
    assert np.mean(scope.chance(near([8, 9], 1000, random)) > 0.5) == 0
    assert scope.chance(np.eye(40)[3:4]) > 0.99


def test_copies_do_not_narrow_the_scope():
    random = np.random.default_rng(0)
    documents = near([0, 1], 100, random)
    once, often = (Scope.fit(np.tile(documents, (n, 1)), np.eye(40)[:2], 0) for n in (1, 20))
    assert often.floor == once.floor
    assert Scope.fit(np.tile(documents[:9], (20, 1)), np.eye(40)[:2], seed=0) is None


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0, 3))
def test_centring_can_be_undone(seed, shift):
    encoded = normalize(np.random.default_rng(seed).normal(shift, 1, (30, 8)))
    features, centred = Features.fit(None, encoded)
    np.testing.assert_allclose(features.uncentred(centred), encoded, atol=1e-9)


def test_a_saved_filing_gives_strays_no_topic(pretrained, tmp_path):
    texts = sample_corpus().texts
    names = ["sport", "food", "business", "science"]
    assign(texts, names, encoder_options=pretrained).classifier.save(tmp_path)
    found = TextGraphClassifier.load(tmp_path).predict([*STRAYS, *ON_TOPIC])
    assert found.tolist() == [None, None, None, "sport", "food"]
    lenient = assign(texts, names, encoder_options=pretrained, min_fit=0).classifier
    assert None not in lenient.predict(STRAYS)

    state = json.loads((tmp_path / "model.json").read_text())
    state["scope"]["floor"] = 2
    (tmp_path / "model.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match="damaged"):
        TextGraphClassifier.load(tmp_path)
