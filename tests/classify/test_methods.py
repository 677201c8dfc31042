"""The classifier's parts, each against a slow or independent way to the same result."""

import numpy as np
import pytest
import torch
from scipy import special
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify.calibration import Calibration, calibration_error
from tg_textgraph.classify.evaluation import baseline
from tg_textgraph.classify.gcn.architecture import Architecture
from tg_textgraph.classify.gcn.frozen import FrozenGCN, WithHead
from tg_textgraph.classify.linear import solver
from tg_textgraph.classify.linear.pseudo_labels import confident, match_shares, same_distribution
from tg_textgraph.classify.linear.tuning import coordinate_search, draw_folds
from tg_textgraph.graph import TextGraphBuilder, WordGraph, counts
from tg_textgraph.graph.targets import Targets
from tg_textgraph.ops import csr, product
from tg_textgraph.text import Corpus


def dense(data, *edge_type):
    source, _, target = edge_type
    rows = len(data[target].x if target == "document" else data[target].n_id)
    edges = data[edge_type]
    matrix = torch.zeros(rows, len(data[source].n_id), dtype=torch.float64)
    return matrix.index_put_(tuple(edges.edge_index.flip(0)), edges.edge_weight, accumulate=True)


def test_the_solver_finds_liblinears_optimum_on_explicit_features(train, device, monkeypatch):
    monkeypatch.setattr(solver, "_GAP", 1e-8)
    graph = WordGraph().fit(train[0])
    data, y = graph.attach(train[0]), np.unique(train[1], return_inverse=True)[1]
    members = torch.eye(4)[y].to(device)
    problem = solver.Problem(data, graph.sizes, 4, device)
    scales = problem.nb_scales(members)
    variances = {f"convs.{kind}.weight": scale for kind, scale in scales.items()}
    variances |= {"weight": torch.tensor(0.5), "bias": torch.tensor(1.0)}
    scores = problem.solve(2 * members - 1, 2 * torch.ones_like(members), variances, lambda _: None)
    torch.testing.assert_close(problem.whole_model().cpu()(data), scores.cpu(), atol=1e-4, rtol=0)

    routes = {kind: dense(data, kind, "in", "document") for kind in ("word", "phrase")}
    routes["piece"] = dense(data, "word", "spells", "document") @ dense(data, "piece", "in", "word")
    seen = (routes["word"] > 0).T.float() @ members.cpu()
    torch.testing.assert_close(scales["word"].cpu(), solver.nb_scale(seen, graph.sizes["word"]))
    for column in range(4):
        scaled = [x * scales[kind][:, column].sqrt().cpu() for kind, x in routes.items()]
        x = torch.cat([*scaled, data["document"].x * 0.5**0.5], dim=1)
        expected = LinearSVC(C=2, tol=1e-8, max_iter=10**5).fit(x, y == column).decision_function(x)
        np.testing.assert_allclose(scores[:, column].cpu(), expected, atol=2e-3)


@pytest.mark.parametrize("encoded", [0, 5])
@pytest.mark.parametrize(
    "shape",
    [Architecture(num_layers=1), Architecture(num_layers=3), Architecture("gated-gcn", gate="gtu")],
)
def test_a_frozen_model_equals_the_whole_graph_with_one_way_edges(sample, shape, encoded):
    (data, builder), texts = sample, ["The team won the match", "fresh garlic", "zzyzx team"]
    size, words = data.num_nodes, builder.nodes_.slice("word")
    edge_index, edge_weight = builder.connect(texts)
    data.edge_index = torch.cat([data.edge_index, edge_index + torch.tensor([[0], [size]])], dim=1)
    data.edge_weight = torch.cat([data.edge_weight, edge_weight])
    data.x = torch.randn(size + 3, encoded) if encoded else torch.arange(size + 3)[:, None]
    model = shape.create(encoded or size + 1, 4).eval().requires_grad_(False)
    if encoded:
        model = WithHead(model, encoded, 4).eval().requires_grad_(False)
        model.head.normal_()
        data.x[words] = 0
    else:
        data.x[size:] = size

    count = len(builder.nodes_.words)
    frozen = FrozenGCN(shape.create(encoded or count + 1, 4, normalize=False), count, encoded)
    embeddings, scores = frozen.freeze(model, data, words)
    edge_index[0] -= words.start
    x = data.x[size:, :encoded].double()
    found = frozen(x, edge_index, *frozen.normalize(edge_index, edge_weight.double(), 3))
    torch.testing.assert_close([t.float() for t in found], [embeddings[size:], scores[size:]])


def test_validation_rows_stay_out_of_the_graph_that_they_judge(monkeypatch):
    texts = ["red apple", "fast car", "green apple", "old car", "apple quince", "car zeppelin"]
    corpus = Corpus(texts, list("fvfvfv"), ["train"] * 4 + ["val"] * 2)
    built, build = [], TextGraphBuilder.build_edges
    monkeypatch.setattr(TextGraphBuilder, "build_edges", lambda *a: built.append(a[1]) or build(*a))
    TextGraphClassifier("text-gcn").fit(corpus)
    assert [inner.texts for inner in built] == [texts[:4], texts]  # They train last.

    seen, fit = [], WordGraph.fit
    monkeypatch.setattr(WordGraph, "fit", lambda self, t: seen.append(t.words) or fit(self, t))
    classifier = TextGraphClassifier().fit(corpus)
    assert ["quince" in words for words in seen] == [True, False]
    assert dict(classifier.explain("zeppelin", "v").words)["zeppelin"] > 0  # They train last.


def test_folds_are_disjoint_and_spare_a_class_with_one_row():
    targets = Targets.from_corpus(Corpus([""] * 24, [0, *[1] * 20, 2, 2, None]), 0, 0, 0)
    folds = draw_folds(targets, 0.2, seed=0)
    assert sorted(np.concatenate(folds)) == list(range(1, 23))
    assert [np.sum(targets.y[fold] == 1) for fold in folds] == [4] * 5


def test_coordinate_search_reaches_the_nearest_step_to_the_best():
    def loss(settings):
        return 100 + 10 * np.log(settings["a"] / 12) ** 2 + 10 * np.log(settings["b"] / 0.3) ** 2

    assert coordinate_search({"a": 1, "b": 1, "c": 1}, list("abc"), loss) == {
        "a": 16,
        "b": 0.25,
        "c": 1,
    }


@pytest.mark.parametrize("multi_label", [False, True])
def test_calibration_recovers_the_true_slope(multi_label):
    random = np.random.default_rng(0)
    scores = random.normal(size=(20000, 3))
    truth = Calibration([0.5], [2.5, 1.0], multi_label, -1.0 * multi_label)
    assert truth.logits(np.array([0, 0.5, 1.5])) - truth.intercept == pytest.approx(
        [-0.75, 0.5, 1.5]
    )
    shares = truth.probabilities(scores)
    members = random.random(shares.shape) < shares if multi_label else random.multinomial(1, shares)
    found = Calibration([0.5], [1, 1], multi_label).fit(scores, members, np.ones((20000, 1)))
    assert [*found.slopes, found.intercept] == pytest.approx(
        [*truth.slopes, truth.intercept], abs=0.1
    )


def test_calibration_error_by_hand():
    error = calibration_error(np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, True]))
    assert error == (1 + 1) / 4


def test_pseudo_labels_are_taken_within_each_class_and_at_the_given_shares():
    scores = np.array([[9, 0], [8, 0], [0, 1], [0, 2]])
    assert confident(scores, 0.5).tolist() == [0, -1, -1, 1]
    matched = match_shares(np.random.default_rng(0).normal(size=(99, 2)), np.array([0.9, 0.1]))
    assert special.softmax(matched, axis=1).mean(axis=0) == pytest.approx([0.9, 0.1], abs=1e-3)


def test_a_balanced_pick_from_a_skewed_pool_is_noticed():
    random = np.random.default_rng(0)

    def draw(first, second):
        return np.eye(20)[[0] * first + [1] * second] + random.normal(0, 0.2, (first + second, 20))

    assert same_distribution(draw(18, 2), draw(900, 100), seed=0)
    assert not same_distribution(draw(10, 10), draw(900, 100), seed=0)


def test_prediction_in_scipy_equals_the_model(train, test):
    learner = TextGraphClassifier(topics=3, device="cpu").fit(*train).fitted.learner
    found = learner.predict(test[0], np.zeros((len(test[0]), 0))).scores
    np.testing.assert_allclose(found, learner.model(learner.graph.attach(test[0])), atol=1e-12)


def test_a_batch_is_solved_without_reading_a_value_back(train, monkeypatch):
    """On a GPU, each such read would make the host wait."""
    monkeypatch.setattr(product, "_backend", lambda _: csr)
    graph, signs = WordGraph().fit(train[0]), torch.randn(92, 4).sign()
    problem = solver.Problem(graph.attach(train[0]), graph.sizes, 4, torch.device("cpu"))
    variances = {name: torch.tensor(1.0) for name, _ in problem.model.named_parameters()}
    problem.coefficients(signs, signs.abs(), variances, 0 * signs, steps=1)
    with torch.profiler.profile() as profile:
        problem.coefficients(signs, signs.abs(), variances, 0 * signs, steps=3)
    called = {event.key for event in profile.key_averages()}
    assert "tg_textgraph::product" in called
    assert not called & {"aten::item", "aten::nonzero", "aten::equal", "aten::_unique2"}


@pytest.mark.parametrize("bigrams", [False, True])
def test_the_svms_features_are_tf_idf_fitted_to_the_known_rows_alone(train, bigrams):
    rows = np.arange(len(train[0]))
    task = baseline._Task.of(baseline._counts(train[0])[bigrams], rows[:60], rows[60:])
    stock = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 1 + bigrams), sublinear_tf=True)
    known, new = stock.fit_transform(train[0][:60]), stock.transform(train[0][60:])
    np.testing.assert_allclose((task.new @ task.known.T).toarray(), (new @ known.T).toarray())


def test_a_fold_that_cannot_fit_in_memory_is_not_swapped_for_the_whole_graph(train, monkeypatch):
    def refuse_all_but_the_first(tokens, *_):
        if len(tokens) < len(train[0]):
            raise InputError("It needs more memory.")

    monkeypatch.setattr(counts, "check_build", refuse_all_but_the_first)
    with pytest.raises(InputError, match="more memory"):
        TextGraphClassifier().fit(*train)
