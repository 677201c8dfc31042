"""The classifier's parts, each against a slow or independent way to the same result."""

import numpy as np
import pytest
import torch
from scipy import special
from sklearn.svm import LinearSVC

from benchmarks import peers
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify.evaluation import baseline
from tg_textgraph.classify.gnn.architecture import Architecture
from tg_textgraph.classify.gnn.frozen import FrozenGCN, WithHead
from tg_textgraph.graph import TextGraphBuilder, WordGraph, counts
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear import naive_bayes
from tg_textgraph.linear.calibration import Calibration, HeldOut, calibration_error
from tg_textgraph.linear.conjugate import descend
from tg_textgraph.linear.device_matrix import DeviceMatrix, as_tensors
from tg_textgraph.linear.matrix import FeatureMatrix
from tg_textgraph.linear.problem import Problem
from tg_textgraph.linear.softmax import softmax_regression
from tg_textgraph.linear.tuning import coordinate_search, draw_folds
from tg_textgraph.nn import SkipGCN
from tg_textgraph.ops import csr, product
from tg_textgraph.text import Corpus


def dense(data, *edge_type):
    source, _, target = edge_type
    rows = len(data[target].x if target == "document" else data[target].n_id)
    edges = data[edge_type]
    matrix = torch.zeros(rows, len(data[source].n_id), dtype=torch.float64)
    return matrix.index_put_(tuple(edges.edge_index.flip(0)), edges.edge_weight, accumulate=True)


def skip_gcn(graph, weights):
    """Return the torch module that has the same weights."""
    model = SkipGCN(graph.sizes, *weights["dense"].shape).double().requires_grad_(False)
    state = {f"convs.{kind}.weight": weights[kind] for kind in graph.sizes}
    state |= {"weight": weights["dense"], "bias": weights["bias"]}
    model.load_state_dict({name: torch.tensor(block) for name, block in state.items()})
    return model


@pytest.mark.parametrize("method", ["coordinates", "gradients"])
def test_each_solver_finds_liblinears_optimum_on_explicit_features(
    train, device, method, monkeypatch
):
    if method == "gradients":
        monkeypatch.setattr(Problem, "_by_coordinates", Problem._by_gradients)
    graph = WordGraph().fit(train[0])
    data, matrix = graph.attach(train[0]), FeatureMatrix.of(graph, train[0])
    y = np.arange(92) % 30  # With so many classes, the sweep takes each of its paths.
    members, known = y[:, None] == np.arange(30), np.arange(92) < 80
    random = np.random.default_rng(0)
    variances = {kind: random.random((len(nodes), 30)) for kind, nodes in matrix.nodes.items()}
    variances |= {"dense": np.full((matrix.dense.shape[1], 1), 0.5), "bias": np.array(1.0)}
    problem, costs = Problem(matrix, device), 2.0 * np.where(members, 1, -1) * known[:, None]
    coefficients, scores = problem.solve(costs, variances, np.zeros((92, 30)), 1e-9)
    weights = problem.weights(coefficients, variances, graph.sizes)
    np.testing.assert_allclose(skip_gcn(graph, weights)(data), scores, atol=2e-3)

    routes = {kind: dense(data, kind, "in", "document") for kind in ("word", "phrase")}
    routes["piece"] = dense(data, "word", "spells", "document") @ dense(data, "piece", "in", "word")
    seen = (routes["word"] > 0).T.numpy() @ members.astype(float)
    np.testing.assert_array_equal(naive_bayes.class_counts(matrix, members)["word"], seen)
    for c in (0, 17, 29):
        scaled = [x.numpy() * variances[kind][:, c] ** 0.5 for kind, x in routes.items()]
        x = np.hstack([*scaled, matrix.dense * 0.5**0.5])
        svm = LinearSVC(C=2, tol=1e-8, max_iter=10**5).fit(x[known], y[known] == c)
        np.testing.assert_allclose(scores[:, c], svm.decision_function(x), atol=5e-3)


@pytest.mark.parametrize(("taught", "classes"), [(2, 2), (3, 3), (2, 4)])
def test_softmax_regression_zeroes_the_gradient_of_its_objective(taught, classes):
    """The objective has one logit for each class, even for two classes or one with no row."""
    random = np.random.default_rng(0)
    y, weights = np.arange(90) % taught, random.random(90).round(1)
    x = random.normal(size=(90, 5)) + np.eye(5)[y]
    members = y[:, None] == np.arange(classes)
    found = softmax_regression(x, members, weights)
    inputs = np.hstack([x, np.ones((90, 1))])
    errors = special.softmax(inputs @ found, axis=1) - members
    np.testing.assert_allclose(inputs.T @ (weights[:, None] * errors), -found / 50, atol=5e-3)


def test_labels_that_are_never_empty_are_conditioned_on_that():
    scores = np.array([[-2.0, -3.0]])
    a, b = special.expit(scores[0])
    found = Calibration([], [1.0], True, nonempty=True).probabilities(scores)
    np.testing.assert_allclose(found, np.array([[a, b]]) / (a * b + a * (1 - b) + (1 - a) * b))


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
    torch.testing.assert_close(frozen.freeze(model, data, words, True), (embeddings, scores))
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
    found = Calibration([0.5], [1, 1], multi_label).fit(
        HeldOut(scores, members, np.ones((20000, 1)))
    )
    assert [*found.slopes, found.intercept] == pytest.approx(
        [*truth.slopes, truth.intercept], abs=0.1
    )


def test_calibration_error_by_hand():
    error = calibration_error(np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, True]))
    assert error == (1 + 1) / 4


def test_prediction_in_scipy_and_on_a_device_equals_the_module(train, test, device):
    model = TextGraphClassifier(topics=3, device="cpu").fit(*train).model_.scorer.model
    expected = skip_gcn(model.graph, model.weights)(model.graph.attach(test[0]))
    matrix = FeatureMatrix.of(model.graph, test[0])
    np.testing.assert_allclose(matrix.scores(model.weights), expected, atol=1e-12)
    on_device = DeviceMatrix(matrix, device)
    found = on_device.scores(on_device.select(as_tensors(model.weights, device)))
    np.testing.assert_allclose(found.cpu(), expected, atol=1e-5)


def test_a_batch_is_solved_without_reading_a_value_back(train, monkeypatch):
    """On a GPU, each such read would make the host wait."""
    monkeypatch.setattr(product, "_backend", lambda _: csr)
    matrix = FeatureMatrix.of(WordGraph().fit(train[0]), train[0])
    variances = dict.fromkeys([*matrix.factors, "dense", "bias"], torch.tensor(1.0))
    on_device, zeros = DeviceMatrix(matrix, torch.device("cpu")), torch.zeros(92, 4)
    steps = descend(on_device, variances, torch.randn(92, 4).sign(), zeros, base_scores=zeros)
    next(steps)
    with torch.profiler.profile() as profile:
        next(steps)
    called = {event.key for event in profile.key_averages()}
    assert "tg_textgraph::product" in called
    assert not called & {"aten::item", "aten::nonzero", "aten::equal", "aten::_unique2"}


def test_the_svms_features_are_the_peers_fitted_to_the_known_rows_alone(train):
    rows = np.arange(len(train[0]))
    task = baseline._Task.of(baseline._counts(train[0]), rows[:60], rows[60:])
    stock = peers.svm()[0]
    known, new = stock.fit_transform(train[0][:60]), stock.transform(train[0][60:])
    np.testing.assert_allclose((task.new @ task.known.T).toarray(), (new @ known.T).toarray())


def test_a_fold_that_cannot_fit_in_memory_is_not_swapped_for_the_whole_graph(train, monkeypatch):
    def refuse_all_but_the_first(tokens, *_):
        if len(tokens) < len(train[0]):
            raise InputError("It needs more memory.")

    monkeypatch.setattr(counts, "check_build", refuse_all_but_the_first)
    with pytest.raises(InputError, match="more memory"):
        TextGraphClassifier().fit(*train)
