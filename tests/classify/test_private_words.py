"""A saved model spells out no word that only one text has, and answers as it did."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import TextGraphClassifier
from tg_textgraph.taxonomy import assign
from tg_textgraph.text import Corpus, sample_corpus
from tg_textgraph.text.hashed_words import hide, spell_out

PRIVATE = "Zorvath has the password hunter2xq. The market knows of Zorvath and hunter2xq7."
SAMPLE = sample_corpus()
NEW = ["zorvath", "Is hunter2xq the password", "hunter2 team", *SAMPLE.texts[:5]]
QUICK = {"graph_options": {"min_count": 1}, "model_options": {"max_epochs": 2}, "val_size": 0}


def stored(folder):
    content = b"".join(path.read_bytes() for path in folder.iterdir())
    return [part for part in (b"zorv", b"vath", b"r2xq", b"hunter") if part in content]


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"topics": 2, "val_size": 0},
        {"model": "text-gcn", "topics": 30, **QUICK},
        {"model": "wide-mlp", **QUICK},
        {"model": "texting", **QUICK},
    ],
)
def test_the_words_of_one_text_are_hashed_and_still_count(tmp_path, options, copies):
    texts = [*SAMPLE.texts[:40], *[PRIVATE] * copies]
    labels = [*SAMPLE.labels[:40], *["business"] * copies]
    fitted = TextGraphClassifier(**options, device="cpu").fit(texts, labels)
    fitted.save(tmp_path)
    loaded = TextGraphClassifier.load(tmp_path, device="cpu")
    assert stored(tmp_path) == []
    np.testing.assert_array_equal(loaded.predict_proba(NEW), fitted.predict_proba(NEW))
    found, expected = loaded.explain(PRIVATE), fitted.explain(PRIVATE)
    assert "zorvath" in dict(found.words)
    assert (found.words, found.phrases) == (expected.words, expected.phrases)


def test_a_stream_hashes_them_in_its_checkpoint_too(tmp_path):
    corpus = Corpus([*SAMPLE.texts, PRIVATE], [*SAMPLE.labels, "business"])
    plan = {"checkpoint": tmp_path, "epochs": 1}
    first = TextGraphClassifier(val_size=0).fit_stream([corpus], **plan)
    assert "zorvath" in first.model_.scorer.graph.words_
    assert stored(tmp_path) == []
    assert "team" in json.loads((tmp_path / "model.json").read_text())["graph"]["words"]
    resumed = TextGraphClassifier(val_size=0).fit_stream([corpus], **plan)
    np.testing.assert_allclose(resumed.predict_proba(NEW), first.predict_proba(NEW), atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("multi_label", [False, True])
def test_filing_hashes_a_word_that_two_sentences_of_one_text_have(tmp_path, multi_label):
    options = {"encoder": None, "min_fit": 0, "graph_options": {"min_count": 1}}
    texts = [*SAMPLE.texts, PRIVATE, PRIVATE]
    filing = assign(texts, ["team match", "market"], multi_label=multi_label, **options)
    filing.classifier.save(tmp_path)
    assert "zorvath" in filing.classifier.model_.scorer.graph.words_
    assert stored(tmp_path) == []
    found = TextGraphClassifier.load(tmp_path).predict_proba(NEW)
    np.testing.assert_array_equal(found, filing.classifier.predict_proba(NEW))


@given(st.dictionaries(st.text(), st.booleans()))
def test_the_words_themselves_undo_the_hashes(marked):
    names, salt = hide(list(marked), marked.values())
    assert [name not in marked for name in names] == list(marked.values())
    assert spell_out(names, marked, salt) == list(marked)
