import math
import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from tests import reference
from tests.reference import named_edges
from tg_textgraph import InputError
from tg_textgraph.graph import TextGraphBuilder, graph_counts
from tg_textgraph.text import read_corpus, sample_corpus

pytestmark = pytest.mark.filterwarnings("ignore:.*no usable word")

corpora = st.lists(
    st.lists(st.sampled_from("abcdefg"), max_size=14), min_size=1, max_size=8
).filter(any)


def build(documents, **options):
    builder = TextGraphBuilder(**{"stop_words": None, "min_count": 1} | options)
    return builder.build(documents), builder.nodes_


def word_edges(documents, **options):
    return named_edges(*build(documents, **options), "word", "word")


@given(corpora, st.integers(2, 8), st.sampled_from(["windows", "pairs"]))
def test_edges_equal_those_from_listing_every_window(documents, window, counting):
    graph = build(documents, window=window, counting=counting)
    expected = reference.pmi(documents, window, counting)
    assert named_edges(*graph, "word", "word") == pytest.approx(expected)
    assert named_edges(*graph, "document", "word") == pytest.approx(reference.tf_idf(documents))
    assert graph[0].is_coalesced()
    assert graph[0].is_undirected()
    assert not graph[0].has_self_loops()


@pytest.mark.parametrize(("counting", "pmi"), [("windows", math.log(3)), ("pairs", math.log(6))])
def test_the_window_a_b_a(counting, pmi):
    # Three windows, one with a and b: W(a, b) W / (W(a) W(b)) is 1 * 3, or 2 * 3 by pairs.
    edges = word_edges(["a b a", "c", "d"], counting=counting)
    assert edges == pytest.approx({("a", "b"): pmi, ("b", "a"): pmi})


@given(corpora, st.integers(1, 3), st.sampled_from([0.0, 0.3]))
def test_pruning_keeps_each_words_strongest_edges(documents, k, min_pmi):
    data, nodes = build(documents, window=3)
    full = {e: w for e, w in named_edges(data, nodes, "word", "word").items() if w > min_pmi}
    expected = {}
    for word in nodes.words:
        own = sorted((edge for edge in full if edge[0] == word), key=lambda edge: -full[edge])
        for a, b in own[:k]:
            expected[a, b] = expected[b, a] = full[a, b]
    assert word_edges(documents, window=3, top_k=k, min_pmi=min_pmi) == expected


def test_word_edges_can_be_left_out():
    counts = graph_counts(build(["a b", "c d e"], word_edges=False)[0])
    assert (counts["doc_word_edges"], counts["word_word_edges"]) == (5, 0)


def test_the_graph_is_the_same_on_any_number_of_threads(threads):
    random = np.random.default_rng(0)
    documents = [[f"w{i}" for i in random.zipf(1.3, 150) % 900] for _ in range(400)]
    graphs = []
    for count in (1, 4):
        threads(count)
        graphs.append(build(documents, top_k=20)[0].to_dict())
    torch.testing.assert_close(*graphs, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "words", "doc_word", "word_word"),
    [
        ("r8", 7688, 323670, 2841760),
        ("r52", 8892, 406947, 3573664),
        ("ohsumed", 14157, 588958, 6867490),
        ("mr", 18764, 196826, 1504598),
        ("20ng", 42757, 2276720, 22413246),
    ],
)
def test_the_presets_give_the_papers_graphs(shared, name, words, doc_word, word_word):
    builder = TextGraphBuilder.from_preset("paper-mr" if name == "mr" else "paper")
    counts = graph_counts(builder.build(read_corpus(shared / f"classification/{name}.jsonl.gz")))
    found = counts["words"], counts["doc_word_edges"], counts["word_word_edges"]
    assert found == (words, doc_word, word_word)


def test_nodes_can_be_looked_up_both_ways(sample):
    data, nodes = sample[0], sample[1].nodes_
    assert data.x.view(-1).tolist() == list(range(len(nodes)))
    assert nodes[3] == ("document", "3")
    assert nodes[nodes.index("word", "oven")] == ("word", "oven")
    assert (data.node_type[nodes.slice("word")] == 1).all()
    with pytest.raises(KeyError, match="no word 'zebra'"):
        nodes.index("word", "zebra")


def test_edge_type_has_one_id_per_directed_pair_of_node_types(sample):
    data = sample[0]
    triples = torch.cat([data.edge_type[None], data.node_type[data.edge_index]]).unique(dim=1)
    assert triples.T.tolist() == [[0, 0, 1], [1, 1, 0], [2, 1, 1]]


def test_lists_columns_arrays_and_token_lists_give_one_graph():
    texts = ["red apple pie", "green apple", "red car"]
    expected = build(texts)[0].to_dict()
    tokens = [text.split() for text in texts]
    for form in (pd.Series(texts, index=[7, 3, 5]), np.array(texts), iter(texts), tokens):
        torch.testing.assert_close(build(form)[0].to_dict(), expected)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ["x", "y", "w", "z"]),
        ({"min_count": 2}, ["x", "y"]),
        ({"max_words": 3}, ["x", "y", "w"]),
        ({"max_df": 0.5}, ["y", "w", "z"]),
        ({"stop_words": ["X", "z"]}, ["y", "w"]),
        ({"tokenizer": lambda text: [text[0]]}, ["x", "z"]),
    ],
)
def test_vocabulary_limits(options, words):
    assert build(["x y y", "z x w x"], **options)[1].words == words


def test_the_default_min_count_falls_only_where_rare_words_matter():
    assert "rare" in build(["often " * 6, "rare"], min_count=None)[1].words
    assert "rare" not in build(["often " * 600, "rare " * 4], min_count=None)[1].words


def test_equal_spellings_are_one_word():
    composed, decomposed = "café", unicodedata.normalize("NFD", "café")
    assert build([composed.upper(), decomposed, [decomposed]])[1].words == [composed]


@pytest.mark.parametrize(
    "options",
    [
        {"window": 1},
        {"window": 10**6},
        {"window": 2.5},
        {"counting": "both"},
        {"top_k": 0},
        {"min_pmi": -1},
        {"max_df": 5},
        {"min_count": 1000},
        {"tokenizer": "spacy"},
        {"stemmer": "klingon"},
        {"stop_words": "french"},
        {"seed": -1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        TextGraphBuilder(**options).build(sample_corpus())


def test_the_builder_clones_like_an_estimator():
    options = clone(TextGraphBuilder.from_preset("paper", window=5)).get_params()
    assert (options["window"], options["counting"]) == (5, "pairs")
