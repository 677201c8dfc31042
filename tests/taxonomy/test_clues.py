"""Filing's clues and rounds, against the plain computations that they stand for."""

from collections import Counter

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import Ridge

from tests import toy
from tg_textgraph.graph import WordGraph
from tg_textgraph.linear.matrix import BIAS, DENSE
from tg_textgraph.taxonomy import assign, read_tree
from tg_textgraph.taxonomy.filing.assignment import GRAPH_OPTIONS
from tg_textgraph.taxonomy.filing.neighbours import Neighbours
from tg_textgraph.taxonomy.filing.one_topic import prepare
from tg_textgraph.taxonomy.filing.self_training import Rule
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.text import sample_corpus

TEXTS = toy.documents(120)[::2]
KINDS = list(toy.KINDS) * 30
SAMPLE = sample_corpus()


@pytest.fixture
def training():
    topics = Topics(read_tree({"living": ["animal", "fruit"], "made": ["tool", "vehicle"]}))
    graph = TopicGraph(topics, WordGraph(**GRAPH_OPTIONS, pieces=False).fit(TEXTS), None)
    vectors = graph.vectors(TEXTS)
    return prepare(graph, vectors, vectors.graph, topics.members([None] * len(TEXTS)), min_fit=0)


def standard(scores):
    centred = scores - scores.mean(axis=1, keepdims=True)
    return centred / centred.std()


@pytest.mark.parametrize("seed", range(3))
def test_each_clue_scores_the_documents_as_its_plain_version_does(training, seed):
    space = training.space
    features = space.vectors.graph - space.vectors.graph.mean(axis=0)
    shares = special.softmax(np.random.default_rng(seed).normal(size=(120, 6)), axis=1)
    below = space.graph.topics.below.toarray()
    with_ones = np.hstack([features, np.ones((120, 1))])
    ridge = Ridge(10, fit_intercept=False).fit(with_ones, shares @ below.T)
    plain = {
        "centred_graph_name": features @ space.graph.topic_vectors.graph.T,
        "centroid": features @ unit(shares.T @ features).T,
        "ancestors_regression": ridge.predict(with_ones) @ (below - np.eye(6)),
    }
    clues = space.given() | space.learned(shares.astype(np.float32))
    for name, scores in plain.items():
        np.testing.assert_allclose(space.x @ clues[name], standard(scores), atol=5e-3)


def test_a_models_weights_give_the_same_scores_from_the_features(training):
    space = training.space
    weights = np.random.default_rng(0).normal(size=(space.x.shape[1], 6))
    model = space.as_model(weights)
    scores = space.vectors.graph @ model[DENSE] + model[BIAS]
    np.testing.assert_allclose(scores, space.x @ weights, atol=1e-4)


def test_a_document_hears_its_nearest_others_and_never_itself():
    points = unit(np.random.default_rng(0).normal(size=(40, 5)))
    edges = Neighbours.of(Vectors(points, points[:, :0])).others(3).toarray()
    nearest = np.argsort(-points @ points.T, axis=1)[:, 1:4]
    assert np.array_equal(np.argsort(-edges, axis=1)[:, :3], nearest)
    assert (np.count_nonzero(edges, axis=1) == 3).all()
    np.testing.assert_allclose(edges.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("accuracy", [0.6, 0.8])
def test_the_mean_confidence_is_the_estimated_accuracy(training, accuracy):
    rule = Rule.shipped(has_encoder=False)
    signs = dict.fromkeys(rule.accuracy, 0.0) | {"constant": special.logit(accuracy)}
    weights = training.fit(rule._replace(accuracy=signs))
    logits = training.space.vectors.graph @ weights[DENSE] + weights[BIAS]
    confidence = special.softmax(logits, axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(accuracy, abs=0.01)


def test_a_large_topic_keeps_its_documents_beside_small_ones():
    texts = toy.documents(400)[::2]
    quotas = dict(zip(toy.KINDS, (100, 20, 10, 5), strict=True))
    rows = [row for row in range(400) if row // 4 < quotas[KINDS[row % 4]]]
    filing = assign([texts[row] for row in rows], list(toy.KINDS), encoder=None, min_fit=0)
    assert Counter(place.label for place in filing.assignments) == quotas


def test_copies_of_one_document_do_not_outweigh_a_small_corpus(pretrained):
    rows = [row for row, label in enumerate(SAMPLE.labels) if label in ("food", "sport")][:10]
    rows += [rows[0]] * 50
    filing = assign([SAMPLE.texts[row] for row in rows], ["food", "sport"], min_fit=0)
    assert [place.label for place in filing.assignments] == [SAMPLE.labels[row] for row in rows]


def test_topics_that_no_document_is_about_stay_empty(pretrained):
    texts = [
        text for text, label in zip(SAMPLE.texts, SAMPLE.labels, strict=True) if label == "food"
    ]
    filing = assign(texts, ["food", "sport", "politics", "travel"], min_fit=0)
    assert sum(place.label != "food" for place in filing.assignments) <= 2
