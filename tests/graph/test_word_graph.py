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
from tg_textgraph.graph.ngrams import char_ngrams, hash_ngrams, hash_word_ngrams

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

    def expected(terms_of, fewest):
        holders = Counter(term for words in documents for term in set(terms_of(words)))
        counts = Counter()
        for place, term in enumerate(terms_of(new)):
            counts[term] += 1 + 6 * math.exp(-place / 16)
        return unit({
            term: math.log1p(count) * (1 + math.log((1 + len(documents)) / (1 + holders[term])))
            for term, count in counts.items()
            if holders[term] >= fewest
        })  # fmt: skip

    words = expected(list, 1)
    assert received("word", graph.words_.__getitem__) == pytest.approx(words)
    assert received("phrase", graph.phrase) == pytest.approx(expected(pairwise, 2))
    rows = zip(graph.vector_rows(list(words)), words.values(), strict=True)
    total = sum((graph.vectors_[row] * w for row, w in rows if row >= 0), graph.vectors_[0] * 0.0)
    if np.linalg.norm(total) > 1e-4:
        np.testing.assert_allclose(data["document"].x[1], total / np.linalg.norm(total), atol=1e-3)


def test_an_unknown_word_is_heard_through_its_pieces():
    data = WordGraph().fit(["apple pie", "apple tart"]).attach(["applet"])
    assert data["word", "in", "document"].edge_weight.tolist() == [0]
    pieces = data["piece", "in", "word"].edge_weight  # " app", "appl" and "pple"
    assert len(pieces) == 3
    assert float((pieces * data["word", "spells", "document"].edge_weight).norm()) == pytest.approx(
        1
    )


def test_factors_span_the_leading_eigenvectors():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.normal(size=(80, 80)))[0]
    values = np.array([50, -40, 30, *random.random(77)])
    factors = factorise(sparse.csr_array((basis * values @ basis.T).astype(np.float32)), 3, seed=0)
    np.testing.assert_allclose(abs(factors), abs(basis[:, :3] * abs(values[:3]) ** 0.5), atol=1e-3)


@given(st.lists(st.text(st.characters(), max_size=30), max_size=5))
def test_pieces_in_bulk_are_the_pieces_of_each_word(words):
    pairs = [(row, piece) for row, word in enumerate(words) for piece in char_ngrams(word)]
    owners, keys = hash_word_ngrams(words)
    assert owners.tolist() == [row for row, _ in pairs]
    assert keys.tolist() == hash_ngrams([piece for _, piece in pairs]).tolist()
    assert len(set(keys)) == len({piece for _, piece in pairs})


def test_a_restored_graph_lists_its_node_types_in_the_same_order():
    """A model sums its routes in that order, so another would round differently."""
    graph, restored = WordGraph().fit(["red apple"] * 2), WordGraph()
    state = graph.state_dict()
    restored.load_state_dict(state | {"holders": dict(reversed(state["holders"].items()))})
    assert list(restored.sizes) == list(graph.sizes) == ["word", "phrase", "piece"]
