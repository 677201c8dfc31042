import numpy as np
import pytest
import torch
from scipy import sparse, special
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from torch_geometric.transforms import AddSelfLoops

from tests import reference
from tg_textgraph import InputError
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.graph import LSAFeatures, TextGraphBuilder, ToHeteroData, graph_counts
from tg_textgraph.graph.topics import lda as lda_fit
from tg_textgraph.storage.migrate import BUILDER, migrate
from tg_textgraph.text import sample_corpus


def planted(topics, documents=120, length=40):
    """Each document draws on one of several disjoint sets of eight words."""
    random = np.random.default_rng(0)
    return [
        [f"t{row % topics}w{word}" for word in random.integers(8, size=length)]
        for row in range(documents)
    ]


def blocks(texts, **options):
    builder = TextGraphBuilder(**options)
    data = builder.build(texts)
    matrix = reference.dense(data.edge_index, data.edge_weight, data.size())
    assert torch.equal(matrix, matrix.T)
    return matrix.numpy(), *map(builder.nodes_.slice, ["document", "word", "topic"]), builder


def test_the_papers_weights_are_scikit_learns_probabilities():
    texts = planted(3)
    matrix, documents, words, topics, builder = blocks(
        texts, topics=3, topic_scaling="probability", topic_method="online"
    )
    counts = CountVectorizer(analyzer=list, vocabulary=builder.nodes_.words).transform(texts)
    lda = LatentDirichletAllocation(
        3, doc_topic_prior=1 / 3, topic_word_prior=1 / 3,
        learning_method="online", learning_offset=50, random_state=0,
    ).fit(counts)  # fmt: skip
    np.testing.assert_allclose(matrix[documents, topics], lda.transform(counts), rtol=1e-5)
    expected = lda.components_ / lda.components_.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(matrix[topics, words], expected, rtol=1e-5)


def test_degree_scaling_gives_topics_a_fixed_part_of_every_nodes_degree():
    matrix, _, words, topics, builder = blocks(
        planted(3), topics=3, topic_weight=2.5, topic_scaling="degree"
    )
    others = slice(topics.start)
    to_topics, to_others = matrix[others, topics].sum(1), matrix[others, others].sum(1)
    np.testing.assert_allclose(to_topics, to_others / 4, rtol=1e-4)
    counts, edges = builder.topic_model_.pseudo_counts, matrix[topics, words]
    np.testing.assert_allclose(edges / edges.sum(0), counts / counts.sum(0), rtol=1e-4)


def test_pruning_keeps_the_likeliest_and_topics_can_be_read():
    full, documents, words, topics, _ = blocks(planted(2), topics=2)
    pruned, *_, builder = blocks(planted(2), topics=2, topics_per_document=1, words_per_topic=8)
    assert np.array_equal(pruned[documents, topics].sum(1), full[documents, topics].max(1))
    linked = [set(np.array(builder.nodes_.words)[row > 0]) for row in pruned[topics, words]]
    assert linked == [set(words) for words in builder.topic_model_.top_words(8)]
    assert sorted(sorted({word[:2] for word in topic}) for topic in linked) == [["t0"], ["t1"]]


@pytest.mark.parametrize("scaling", ["degree", "probability"])
def test_new_documents_get_the_edges_of_their_twins_after_a_cache_round_trip(tmp_path, scaling):
    options = {"topics": 4, "topic_scaling": scaling, "topics_per_document": 2}
    TextGraphDataset(tmp_path, sample_corpus(), **options)
    dataset = TextGraphDataset(tmp_path, sample_corpus(), **options)
    data, texts = dataset[0], dataset.corpus.texts
    with pytest.warns(UserWarning, match="1 of 3 documents"):
        edges = dataset.builder.connect([texts[7], "zzz", f"{texts[2]} zzz"])
    new = reference.dense(*edges, (3, data.num_nodes))
    old = reference.dense(data.edge_index, data.edge_weight, data.size())
    torch.testing.assert_close(new, torch.stack([old[7], 0 * old[0], old[2]]))
    assert new[0, dataset.nodes.slice("topic")].count_nonzero() == 2


def test_the_seed_of_a_topic_model_is_part_of_the_cache_key(tmp_path):
    a, b = (TextGraphDataset(tmp_path, sample_corpus(), topics=3, seed=s)[0] for s in (0, 1))
    assert not torch.equal(a.edge_weight, b.edge_weight)


@pytest.mark.parametrize("topics", [1, 20, "auto"])
def test_more_topics_than_documents(topics):
    data = TextGraphBuilder(topics=topics).build(["red apple", "fast car", "red car"])
    assert graph_counts(data)["topics"] == (10 if topics == "auto" else topics)
    assert data.edge_weight.isfinite().all()


def test_auto_chooses_more_topics_for_a_corpus_that_has_more():
    few, many = (blocks(planted(k), topics="auto")[-1].topic_model_ for k in (2, 30))
    assert len(few) == 10
    assert len(many) >= 20


@pytest.mark.parametrize(
    "options", [{"topics": -1}, {"topics": "many"}, {"topics": 10**6}, {"topic_weight": 0}]
)
def test_bad_topic_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        TextGraphBuilder(**options).build(["some text"])


@pytest.mark.parametrize("word_edges", [True, False])
def test_heterogeneous_views_keep_every_edge(word_edges):
    data = TextGraphBuilder(topics=2, word_edges=word_edges).build(sample_corpus())
    assert data.to_heterogeneous().num_edges == data.num_edges
    data = AddSelfLoops("edge_weight")(data)
    hetero = ToHeteroData()(data)
    assert hetero.node_types == ["document", "word", "topic"]
    rebuilt = torch.zeros(data.size())
    for (source, _, target), store in hetero.edge_items():
        ends = hetero[target].x[store.edge_index[1], 0], hetero[source].x[store.edge_index[0], 0]
        rebuilt[ends] = store.edge_weight
    assert torch.equal(rebuilt, reference.dense(data.edge_index, data.edge_weight, data.size()))
    assert "edge_type" in data


def test_lsa_features_of_full_rank_keep_the_cosines_of_tf_idf():
    data = TextGraphBuilder(topics=2).build(["red apple", "fast car", "red red car"])
    x = LSAFeatures(8)(data).x
    matrix = reference.dense(data.edge_index, data.edge_weight, data.size())
    tf_idf = torch.nn.functional.normalize(matrix[:3, data.node_type == 1])
    assert x.shape == (data.num_nodes, 8)
    torch.testing.assert_close(x[:3] @ x[:3].T, tf_idf @ tf_idf.T)


def test_the_batch_fit_equals_its_formulas_on_dense_matrices():
    counts = np.random.default_rng(1).poisson(0.7, (30, 12))
    random = np.random.default_rng(0)
    documents, words = (random.gamma(10, size=(size, 3)) for size in counts.shape)
    for step in range(lda_fit._EM_STEPS + lda_fit._VARIATIONAL_STEPS):
        weigh = np.asarray if step < lda_fit._EM_STEPS else lambda x: np.exp(special.psi(x))
        theta = weigh(documents) / weigh(documents.sum(1, keepdims=True))
        beta = weigh(words) / weigh(words.sum(0))
        shares = theta[:, None] * beta
        assigned = counts[:, :, None] * shares / shares.sum(2, keepdims=True)
        documents, words = 1 / 3 + assigned.sum(1), 1 / 3 + assigned.sum(0)
    found = lda_fit.fit_lda(sparse.csr_array(counts), 3, seed=0)
    np.testing.assert_allclose(found[0], documents, rtol=1e-3)
    np.testing.assert_allclose(found[1], words.T, rtol=1e-3)


def test_a_state_of_release_0_1_keeps_its_default_scaling():
    texts, old = sample_corpus().texts, TextGraphBuilder(topics=3, topic_scaling="degree")
    old.build(texts)
    state = {k: v for k, v in old.state_dict().items() if k not in ("conventions", "options")}
    state = migrate(BUILDER, state | {"format_version": 1}, "The state")
    (restored := TextGraphBuilder(topics=3)).load_state_dict(state)
    (new := TextGraphBuilder(topics=3)).build(texts)
    edges = [builder.document_edges(texts[:3]).toarray() for builder in (old, restored, new)]
    np.testing.assert_array_equal(edges[0], edges[1])
    np.testing.assert_allclose(edges[2][:, -3:].sum(axis=1), 1, rtol=1e-5)
