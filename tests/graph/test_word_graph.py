import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.factorise import factorise
from tg_textgraph.graph.ngrams import commonest_ngrams, hash_ngrams, hash_word_ngrams
from tg_textgraph.linear.matrix import FeatureMatrix

WORDS = st.sampled_from(["apple", "apples", "grapple", "car", "cart", "x"])
DOCUMENTS = st.lists(st.lists(WORDS, max_size=8), min_size=1, max_size=6)


def unit(weights):
    length = math.hypot(*weights.values())
    return {key: value / length for key, value in weights.items()}


@given(DOCUMENTS, st.lists(WORDS | st.just("applet"), max_size=30))
def test_attached_edges_equal_the_formulas(documents, new):
    documents = [*documents, ["car"]]
    graph = WordGraph().fit(documents)
    data = graph.attach([["cart"], new])

    def received(kind, name):
        if kind not in graph.sizes:
            return {}
        edges = data[kind, "in", "document"]
        entries = zip(*edges.edge_index.tolist(), edges.edge_weight.tolist(), strict=True)
        return {name(int(data[kind].n_id[s])): w for s, t, w in entries if t == 1 and w}

    def expected(terms_of, fewest, power=0.5):
        holders = Counter(term for words in documents for term, _ in set(terms_of(words, True)))
        counts, bonus = Counter(), 6 * (1 - math.exp(-((len(new) / 60) ** 2)))
        for term, place in terms_of(new, False):
            counts[term] += 1 + bonus * math.exp(-place / 16)
        idf = {
            term: 1 + math.log((1 + len(documents)) / (1 + max(holders[term], 1)))
            for term in counts
        }
        weights = unit({term: math.log1p(n) * idf[term] ** power for term, n in counts.items()})
        return {term: weight for term, weight in weights.items() if holders[term] >= fewest}

    def known(words, placeless):
        return [(w, 0 if placeless else i) for i, w in enumerate(words) if w in graph.words_]

    def phrases(words, placeless):
        pairs = enumerate(pairwise(["<start>", *words, "<end>"]) if words else [], -1)
        nodes = {*graph.words_, "<start>", "<end>"}
        return [(p, 0 if placeless else max(i, 0)) for i, p in pairs if nodes.issuperset(p)]

    assert received("word", graph.words_.__getitem__) == pytest.approx(expected(known, 1))
    assert received("phrase", graph.phrase) == pytest.approx(expected(phrases, 2))
    words = expected(known, 1, power=1)
    rows = zip(graph.vector_rows(list(words)), words.values(), strict=True)
    total = sum((graph.vectors_[row] * w for row, w in rows if row >= 0), graph.vectors_[0] * 0.0)
    if np.linalg.norm(total) > 1e-4:
        np.testing.assert_allclose(data["document"].x[1], total / np.linalg.norm(total), atol=1e-3)


def test_an_unknown_word_is_read_by_its_pieces():
    data = WordGraph().fit(["apple pie", "apple tart"]).attach(["applet"])
    assert data["word", "in", "document"].edge_weight.tolist() == [0]
    graph = WordGraph().fit(["apple pie", "apple tart"])
    assert {" app", "ppl", "le", "a"} <= {
        graph.name("piece", node) for node in data["piece"].n_id.tolist()
    }
    assert data["document"].usable.tolist() == [True]
    assert np.linalg.norm(
        FeatureMatrix.of(graph, ["applet"]).block("piece").toarray()
    ) == pytest.approx(1)


def test_factors_span_the_leading_eigenvectors():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.normal(size=(80, 80)))[0]
    values = np.array([50, -40, 30, *random.random(77)])
    factors = factorise(sparse.csr_array((basis * values @ basis.T).astype(np.float32)), 3, seed=0)
    np.testing.assert_allclose(abs(factors), abs(basis[:, :3] * abs(values[:3]) ** 0.5), atol=1e-3)


@given(st.lists(st.text(st.characters(), max_size=30), max_size=5))
def test_pieces_in_bulk_are_the_pieces_of_each_word(words):
    pairs = [
        (row, marked[i : i + n])
        for row, marked in enumerate(f" {word[:24]} " for word in words)
        for i in range(len(marked))
        for n in (1, 2, 4)
        if i + n <= len(marked)
    ]
    repeated = {piece: n for piece, n in Counter(piece for _, piece in pairs).items() if n > 1}
    if words:
        assert (
            dict(zip(*commonest_ngrams(words, np.ones(len(words)), (1, 2, 4)), strict=True))
            == repeated
        )
    owners, keys = hash_word_ngrams(words, (1, 2, 4))
    assert owners.tolist() == [row for row, _ in pairs]
    assert keys.tolist() == hash_ngrams([piece for _, piece in pairs]).tolist()
    assert len(set(keys)) == len({piece for _, piece in pairs})


def test_a_restored_graph_lists_its_node_types_in_the_same_order():
    """A model sums its routes in that order, so another would round differently."""
    graph, restored = WordGraph().fit(["red apple"] * 2), WordGraph()
    state = graph.state_dict()
    state["document_frequency"] = dict(reversed(state["document_frequency"].items()))
    restored.load_state_dict(state)
    assert list(restored.sizes) == list(graph.sizes) == ["word", "phrase", "piece"]
