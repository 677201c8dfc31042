import re

import numpy as np
import pytest

from tg_textgraph import InputError, TextGraphClassifier


def test_contributions_add_up_to_the_score(fitted, test):
    bases = []
    for text in test[0][:6]:
        why = fitted.explain(text, "food")
        parts = sum(value for _, value in [*why.words, *why.topics]) + why.encoder
        bases.append(why.score - parts)
        scores = fitted.model_.predict([text]).scores[0]
        assert why.score == pytest.approx(scores[fitted.classes_ == "food"][0] - scores.mean())
        assert "".join(part for part, _ in why.passages) == text
        assert sum(v for _, v in why.passages) == pytest.approx(sum(v for _, v in why.words))
    if fitted.model in (None, "text-gcn", "gated-gcn"):
        # Were any contribution wrong, the remainder would vary with the text.
        assert np.ptp(bases) < 1e-5
    else:
        whole, part = (fitted.explain(text, "food") for text in ("garlic and team", "and team"))
        assert dict(whole.words)["garlic"] == pytest.approx(whole.score - part.score, abs=1e-3)


def test_deleting_the_top_words_hurts_far_more_than_deleting_others(fitted, test):
    def without(why, words):
        kept = [part for part, _ in why.passages if part.lower().strip(".,") not in words]
        probabilities = fitted.predict_proba(["".join(kept)])[0]
        return np.log(probabilities[fitted.classes_ == why.label][0]) - np.log(probabilities).mean()

    drops = []
    for why in map(fitted.explain, test[0]):
        if len(words := [word for word, _ in why.words]) > 3:
            drops.append(
                [without(why, []) - without(why, chosen) for chosen in (words[:1], words[-1:])]
            )
    top, bottom = np.mean(drops, axis=0)
    assert top > max(0, bottom) * 3


def test_neighbours_are_the_closest_embeddings(fitted, train, test):
    names, vectors = fitted.embeddings("document")
    similarity = vectors @ fitted.embed(test[0][:1])[0] / np.linalg.norm(vectors, axis=1)
    found = fitted.explain(test[0][0], neighbours=3).neighbours
    assert [n.id for n in found] == [names[row] for row in np.argsort(-similarity)[:3]]
    assert [n.label for n in found] == [train[1][int(n.id)] for n in found]


def test_top_words_belong_to_their_class_and_embeddings_share_a_space(fitted, train):
    for label, words in fitted.top_words(2).items():
        own = " ".join(text.lower() for text, name in zip(*train, strict=True) if name == label)
        assert len(words) == 2
        # Beside a random encoder, the papers' models learn nothing of single words.
        if not (fitted.encoder and fitted.model):
            assert set(words) <= set(re.findall(r"\w+", own))
    found = [fitted.embeddings(kind) for kind in ("document", "word", "topic")]
    assert [len(names) for names, _ in found] == [len(vectors) for _, vectors in found]
    assert (len(found[2].names), len({vectors.shape[1] for _, vectors in found})) == (
        fitted.topics,
        1,
    )


def test_a_phrase_carries_word_order():
    texts = ["good not bad", "bad not good"] * 4
    classifier = TextGraphClassifier().fit(texts, [1, 0] * 4)
    assert dict(classifier.explain("it is not bad", 1).phrases)["not bad"] > 0
    assert "for " in str(classifier.explain("not bad"))
    with pytest.raises(InputError, match="label must be"):
        classifier.explain("good", 2)


def test_a_wordless_document_has_nothing_to_show(fitted):
    why = fitted.explain("")
    assert (why.words, why.neighbours, why.encoder, why.probability) == ([], [], 0, 0.25)


@pytest.mark.parametrize("model", ["ssgc", "texting"])
def test_rounding_is_no_contribution(model, train, monkeypatch):
    """A GPU can give equal texts in one batch scores that differ in their last bits."""
    fitted = TextGraphClassifier(model, device="cpu").fit(*train)
    text = "Fans zorbled the stadium"
    exact = dict(fitted.explain(text).words)
    scorer = type(fitted._model.scorer)
    score, random = scorer.score, np.random.default_rng(0)

    def rounded_otherwise(*arguments):
        found = score(*arguments)
        noise = random.uniform(-5e-7, 5e-7, found.scores.shape)
        return found._replace(scores=found.scores * (1 + noise))

    monkeypatch.setattr(scorer, "score", rounded_otherwise)
    explanation = fitted.explain(text)
    assert set(exact) == {"fans", "the", "stadium"}
    assert dict(explanation.words) == pytest.approx(exact, abs=1e-3)
    assert explanation.encoder == 0
