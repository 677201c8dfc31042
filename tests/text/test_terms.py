import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import toy
from tg_textgraph.text import TermIndex
from tg_textgraph.text.terms.abbreviations import long_form_length
from tg_textgraph.text.terms.sentences import Sentences

pytest.importorskip("nltk")

CLINIC = [
    "It was seen in patients with heart failure. The risk of tumours was low.",
    "Patients with a myocardial infarction (MI) were treated. The size of the tumour was known.",
    "Patients with MI, and those with heart failure, were treated with pre-training.",
    "The effect of pretraining on myocardial infarctions was studied in the United States.",
    "A dose of pre-training was given to patients with a tumour, or with AIDS.",
] * 4


@pytest.fixture(scope="module")
def clinic():
    return TermIndex(CLINIC, include=["United_States", "risk of tumour"])


def test_sentences_survive_abbreviations_and_pdf_debris():
    text = "Smith et al. saw the piri(cid:173) form cortex (cid:3), e.g. Area 3.5."
    sentences = Sentences.from_documents(["", f"{text}\n\nA title\n\nIt ends."])
    first = "Smith et al. saw the piriform cortex , e.g. Area 3.5."
    assert sentences.texts == [first, "A title", "It ends."]
    assert sentences.documents.tolist() == [1, 1, 1]


def test_terms_are_whole_noun_phrases():
    names = {name.lower() for name in TermIndex(CLINIC).names}
    assert {"heart failure", "myocardial infarction", "patients", "aids"} <= names
    assert not names & {"patients with", "heart", "failure", "myocardial", "treated", "studied"}


@pytest.mark.parametrize(
    ("spellings", "mentions"),
    [
        (["myocardial infarction", "Myocardial_Infarctions", "MI", "mi"], 16),
        (["pre-training", "pretraining", "pre training"], 12),
        (["United_States", "united states"], 4),
        (["tumour", "Tumours"], 8),
        (["risk of tumour"], 4),
    ],
)
def test_variants_are_one_term(clinic, spellings, mentions):
    (term,) = set(map(clinic.find, spellings))
    assert clinic.counts[term] == mentions


def test_an_ambiguous_abbreviation_follows_its_own_document():
    texts = [
        "Those with a pulmonary embolism (PE) were seen. The risk of PE was low.",
        "Those with a pleural effusion (PE) were seen. The risk of PE was low. The end of PE.",
        "The risk of PE was low.",
    ] * 4
    index = TermIndex(texts)
    counts = [index.counts[index.find(name)] for name in ("pulmonary embolism", "pleural effusion")]
    assert counts == [12, 16]


@pytest.mark.parametrize(
    ("short", "before", "length"),
    [("ALL", "with acute lymphatic leukaemia", 3), ("TB", "of tuberculosis", 1), ("XY", "a b", 0)],
)
def test_long_forms(short, before, length):
    assert long_form_length(short, before.split()) == length


def test_a_seed_that_occurs_only_inside_a_longer_term_still_gets_mentions():
    index = TermIndex(CLINIC, include=["failure"])
    assert index.counts[index.find("failure")] == 8


def test_sentence_counts_and_statements_agree_with_reading_the_text():
    index = TermIndex(toy.documents(60))
    pear, plum = index.find("pear"), index.find("plum")
    both = [text for text in index.sentences.texts if "pear" in text and "plum" in text]
    statements = index.statements(pear, plum, 1000)
    assert index.companions(pear)[plum] == len(both) > 0
    assert sorted(statement.text for statement in statements) == sorted(both)
    assert {(text[slice(*a)], text[slice(*b)]) for text, a, b in statements} == {("pear", "plum")}


pieces = st.sampled_from(
    ["the", "of", "red fox", "fox", "foxes", "RF", "(", ")", ".", "é", "-", "\n"]
)


@given(st.lists(st.lists(pieces, max_size=30).map(" ".join), min_size=1, max_size=6))
def test_mentions_never_overlap_and_spell_their_term(texts):
    index = TermIndex(texts, min_count=2, include=["fox", "absent one", "("])
    assert (index.starts[1:] >= index.stops[:-1]).all()
    for mention in np.flatnonzero(~index.words.is_abbreviation[index.starts]):
        text, span = index.quote(mention)
        assert index.find(text[slice(*span)]) == index.terms[mention]


def test_a_seed_never_matches_function_words():
    index = TermIndex(["The IT is big. We saw it. Dogs are a joy."], include=["IT", "area"])
    assert index.counts[index.find("IT")] == 1
    assert index.find("area") is None


def test_a_given_singular_matches_plurals_though_the_corpus_uses_it_only_as_a_modifier():
    texts = ["Heat the vegetable oil.", "Chop the vegetables."] * 12
    index = TermIndex(texts, include=["vegetable"])
    assert index.names[index.find("vegetable")] == "vegetables"


def test_an_index_restored_from_its_state_is_the_same():
    index = TermIndex(["We saw heart attacks (HA) in the ward.", "The HA was in a ward."] * 4)
    restored = TermIndex.from_state(index.state_dict())
    first, second = restored.find("HA"), restored.find("wards")
    assert (first, second) == (index.find("HA"), index.find("ward"))
    assert restored.statements(first, second, 9) == index.statements(first, second, 9) != []


def test_a_rare_longer_phrase_needs_two_documents():
    texts = ["We ate the mussels."] * 9 + ["I had the garlic mussels."] * 2
    index = TermIndex([*texts, "I had the Smith mussels. Try the Smith mussels."], min_count=3)
    assert index.longer_phrases(index.find("mussels")) == ["garlic mussels"]


def test_an_acronym_is_a_term_without_an_article():
    assert TermIndex(["It is slow, but TCP is safe."] * 5).find("TCP") is not None
