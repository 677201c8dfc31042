"""The default model's graph of documents, its self-training, and the choice of their shares."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.linear import convolution, mixture
from tg_textgraph.linear.calibration import Calibration, HeldOut
from tg_textgraph.linear.documents import DocumentGraph
from tg_textgraph.linear.pseudo_labels import confident, of_known_classes
from tg_textgraph.text import Corpus

WORDS_ALONE = {"self_training": False, "propagation": False}


def subjects(rows, seed=0):
    """Short texts on three subjects of 60 words each, so that a few labels see few of the words."""
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(240)]
    y = np.arange(rows) % 3
    texts = [
        " ".join(words[k] for k in [*random.integers(60, size=3) + 60 * c, 180 + row % 59])
        for row, c in enumerate(y)
    ]
    return texts, y


TEXTS, Y = subjects(700)
FEW = Corpus(TEXTS[:600], [*Y[:9].tolist(), *[None] * 591], ids=[f"d{row}" for row in range(600)])


@pytest.fixture(scope="module")
def fitted():
    return TextGraphClassifier(transductive=True, device="cpu").fit(FEW)


def test_messages_alone_beat_the_words_on_new_documents(device):
    def accuracy(options):
        classifier = TextGraphClassifier(model_options=options, device=device.type)
        return classifier.fit(FEW).score(TEXTS[600:], Y[600:])

    assert accuracy({"self_training": False}) > accuracy(WORDS_ALONE) + 0.02


def test_a_document_scores_the_same_inside_the_graph_and_as_a_new_one(fitted):
    inside = fitted.model_.transduction.probabilities
    np.testing.assert_allclose(fitted.predict_proba(FEW.texts), inside, atol=2e-3)


def test_a_prediction_does_not_depend_on_its_batch(fitted):
    alone = np.vstack([fitted.predict_proba([text]) for text in TEXTS[600:610]])
    np.testing.assert_allclose(fitted.predict_proba(TEXTS[600:])[:10], alone, atol=1e-9)


def test_a_saved_model_keeps_its_graph_of_documents(fitted, tmp_path):
    fitted.save(tmp_path)
    loaded = TextGraphClassifier.load(tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(TEXTS[600:]), fitted.predict_proba(TEXTS[600:]))
    assert loaded.explain(TEXTS[600]).messages == fitted.explain(TEXTS[600]).messages != []

    state = json.loads((tmp_path / "model.json").read_text())
    state["learner"]["documents"]["ids"].pop()
    (tmp_path / "model.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match="damaged"):
        TextGraphClassifier.load(tmp_path)


def test_an_explanation_names_the_neighbours_and_leaves_only_the_bias(fitted):
    explanations = [fitted.explain(text, label=0) for text in TEXTS[600:606]]
    assert np.ptp([explanation.base for explanation in explanations]) < 1e-5
    name, contribution = explanations[0].messages[0]
    assert Y[int(name[1:])] == Y[600] == 0
    assert contribution > 0
    assert f"messages {name} +" in str(explanations[0])


def test_the_exported_convolution_includes_the_messages(fitted):
    data = fitted.graph_
    scores = fitted.module_(data.x, data.edge_index, data.edge_weight)[:600].detach()
    assert "d20" in data.name[600:]
    np.testing.assert_allclose(scores, fitted.model_.transduction.scores, atol=1e-4)


def test_without_propagation_no_document_is_stored_and_links_are_refused():
    classifier = TextGraphClassifier(model_options={"propagation": False})
    assert "documents" not in classifier.fit(FEW).model_.scorer.state_dict()
    with pytest.raises(InputError, match="propagation"):
        classifier.fit(Corpus(TEXTS[:9], Y[:9], edge_index=[[0], [1]]))


def test_a_large_corpus_keeps_a_bounded_number_of_documents(monkeypatch):
    monkeypatch.setattr(convolution, "_MOST_ANCHORS", 200)
    classifier = TextGraphClassifier(transductive=True).fit(FEW)
    ids = classifier.model_.scorer.model.documents.ids
    assert len(ids) == 200
    assert ids[:9] == FEW.ids[:9]
    inside = classifier.model_.transduction.probabilities
    np.testing.assert_allclose(classifier.predict_proba(FEW.texts), inside, atol=2e-3)
    assert classifier.score(TEXTS[600:], Y[600:]) > 0.9


def test_links_count_by_how_alike_their_ends_are():
    random = np.random.default_rng(0)
    rows = np.arange(600)
    targets = {
        "alike": (rows + 3 * random.integers(1, 100, 600)) % 600,
        "random": random.permutation(600),
        "unlike": (rows + 1) % 600,
    }
    links = {name: [[f"d{row}"] for row in column] for name, column in targets.items()}
    nodes = {"pairs": [[f"n{number}"] for number in random.permutation(600) // 2]}
    labels = [*Y[:90].tolist(), *[None] * 510]
    corpus = Corpus(FEW.texts, labels, ids=FEW.ids, links=links, nodes=nodes)
    strengths = TextGraphClassifier().fit(corpus).model_.scorer.model.documents.strengths
    assert strengths["links to (alike)"] > 0.5
    assert strengths["links to (random)"] < 0.02
    assert strengths["shares (pairs)"] < 0.02
    assert strengths["links to (unlike)"] == 0


def test_links_help_documents_with_several_labels():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{k}" for k in random.integers(12, size=6)) for _ in range(240)]
    labels = [[["a"], ["b"], ["a", "c"]][row % 3] for row in range(240)]
    sources = np.repeat(np.arange(240), 4)
    edges = [sources, (sources + 3 * random.integers(1, 70, len(sources))) % 240]
    corpus = Corpus(texts, labels, ["train"] * 200 + ["test"] * 40, edge_index=edges)
    assert TextGraphClassifier().fit(corpus).score(corpus) > 0.9


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 8))
def test_the_nearest_documents_are_those_of_a_full_sort(seed, size, neighbours):
    random = np.random.default_rng(seed)
    stored = normalize(random.normal(size=(size, 6))).astype(np.float16)
    anchors = np.sort(random.permutation(2 * size)[:size])
    graph = DocumentGraph(
        space=None,
        ids=[""] * 2 * size,
        anchors=anchors,
        vectors=stored,
        neighbours=neighbours,
        links=None,
        strengths={},
    )
    unit = normalize(stored.astype(float))
    queries = np.vstack([unit[:1], normalize(random.normal(size=(4, 6)))])
    found = graph.nearest(queries, np.array([True] * 4 + [False])).toarray()
    assert not found[4].any()
    for query, row in zip(queries[:4], found, strict=False):
        cosines = np.where(unit @ query > 0.9999, -1, unit @ query)
        floor = max(sorted(cosines, reverse=True)[: neighbours + 1][-1], 0)
        expected = np.zeros(2 * size)
        expected[anchors] = np.maximum(cosines - floor, 0)
        np.testing.assert_allclose(row, expected / (expected.sum() or 1), atol=1e-9)


def test_pseudo_labels_are_taken_within_each_class():
    scores = np.array([[9, 0], [8, 0], [0, 1], [0, 2]])
    assert confident(scores, 0.5).tolist() == [0, -1, -1, 1]


def test_rows_of_other_classes_get_no_pseudo_label():
    random = np.random.default_rng(0)

    def draw(classes, rows):
        return normalize(np.eye(30)[np.arange(rows) % classes] + random.normal(0, 0.1, (rows, 30)))

    labelled = draw(5, 50)
    assert of_known_classes(labelled, draw(5, 600), seed=0).all()
    kept = of_known_classes(labelled, draw(30, 600), seed=0)
    is_known = np.arange(600) % 30 < 5
    assert kept[is_known].all()
    assert kept[~is_known].mean() < 0.15


def test_a_pool_that_the_labels_outnumber_is_kept_whole_however_far_it_is():
    random = np.random.default_rng(0)
    labelled = normalize(np.eye(30)[np.arange(200) % 5] + random.normal(0, 0.1, (200, 30)))
    far = normalize(random.normal(size=(1000, 30)))
    assert of_known_classes(labelled, far[:150], seed=0).all()
    assert of_known_classes(labelled, far, seed=0).sum() == 200


@pytest.mark.parametrize(("useful", "expected"), [(0, 0.0), (1, 0.8)])
def test_many_held_out_rows_overrule_the_prior(useful, expected):
    random = np.random.default_rng(0)
    members = np.eye(3, dtype=bool)[random.integers(3, size=4000)]
    scores = random.normal(size=(2, 4000, 3))
    scores[useful] += 1.5 * members
    held_out = HeldOut(scores, members, np.ones((4000, 1)))
    evidence = mixture.Evidence(held_out=held_out, unlabelled_share=0.9, linked_share=0.0)
    losses = evidence.losses(Calibration([], [1.0], False))
    assert mixture.Prior.shipped().convolution_share(evidence, losses) == expected


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(mixture.SHARES), st.floats(0, 1))
def test_self_training_takes_no_share_from_the_links(share, linked_share):
    shares = mixture.Prior.shipped().after_self_training(share, linked_share)
    assert sum(shares) == pytest.approx(1)
    assert min(shares) >= 0
    assert share * linked_share <= shares.convolution <= share + 1e-12


def test_pseudo_labels_give_no_confidence_in_labels_that_are_random():
    random = np.random.default_rng(0)
    labels = [*random.integers(3, size=300).tolist(), *[None] * 300]
    classifier = TextGraphClassifier().fit(Corpus(FEW.texts, labels))
    assert classifier.predict_proba(TEXTS[600:]).max(axis=1).mean() < 0.45
