"""A user's factory, the baselines, and the module and graph that a classifier shows."""

import json

import numpy as np
import pytest
import torch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import SGConv

from tests import own_models
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify.gnn import inputs
from tg_textgraph.classify.gnn.convex import feature_maxima
from tg_textgraph.encoders import load_encoder
from tg_textgraph.graph import Relation, edge_type_ids
from tg_textgraph.nn import SSGC, TextGCN

QUICK = {"max_epochs": 40}


def same_start(first, second):
    return np.array([w[:5] for w in first])[:, None] == np.array([w[:5] for w in second])


@pytest.mark.parametrize("transductive", [False, True])
@pytest.mark.parametrize("model", [own_models.Unweighted, own_models.Relational, "sgc", "wide-mlp"])
def test_it_labels_new_documents_also_once_saved(
    model, transductive, train, test, tmp_path, device
):
    options = {"model_options": {"hidden_channels": 64}} if model == "wide-mlp" else {}
    classifier = TextGraphClassifier(
        model, transductive=transductive, device=str(device), **options
    )
    assert classifier.fit(*train).score(*test) > 0.85
    classifier.save(tmp_path)
    loaded = TextGraphClassifier.load(tmp_path, **{"model": model} if callable(model) else {})
    np.testing.assert_allclose(*(c.predict_proba(test[0]) for c in (loaded, classifier)), atol=1e-4)


def test_the_module_on_its_graph_gives_the_classifiers_scores(fitted, train, test):
    for texts, graph in ((train[0], fitted.graph_), (test[0], fitted.graph_of(test[0]))):
        scores = inputs.logits(fitted.module_, graph)[: len(texts)].detach().numpy()
        if texts is test[0] or fitted.encoder is None:
            np.testing.assert_allclose(scores, fitted.model_.predict(texts).scores, atol=2e-3)
        assert len(graph.name) == graph.num_nodes


def test_pygs_explainer_finds_a_new_documents_own_words(fitted):
    graph = fitted.graph_of(["The striker scored a goal"])
    level = "graph" if fitted.model == "texting" else "node"
    config = {"mode": "multiclass_classification", "task_level": level, "return_type": "raw"}
    explainer = Explainer(fitted.module_, GNNExplainer(3), "model", config, edge_mask_type="object")
    mask = explainer(graph.x, graph.edge_index, edge_weight=graph.edge_weight, index=0).edge_mask
    reaches = (mask > 0) & ((graph.edge_index[1] == 0) | (level == "graph"))
    assert {"scored", "goal"} <= {graph.name[node] for node in graph.edge_index[0, reaches]}


def test_a_factory_gets_ids_below_num_nodes_and_its_own_options(train, test):
    seen = []

    def make(num_nodes, num_classes, width, multi_label):
        model = own_models.StockLayers(num_nodes, num_classes, width)
        model.register_forward_pre_hook(lambda _, given: seen.append((given[0], num_nodes)))
        assert (width, multi_label) == (8, False)
        return model

    classifier = TextGraphClassifier(make, topics=2, model_options={"width": 8, "max_epochs": 2})
    classifier.fit(*train).predict(test[0])
    assert all(x.shape[1] == 1 and not x.is_floating_point() and x.max() < n for x, n in seen)
    assert len(seen[-1][0]) == classifier.graph_.num_nodes + len(test[0])


def test_an_encoders_vectors_go_to_a_module_that_asks_for_them_or_else_to_a_head(train, tiny_bert):
    class Asks(torch.nn.Module):
        def __init__(self, _, num_classes, num_features):
            super().__init__()
            self.linear = torch.nn.Linear(num_features, num_classes)

        def forward(self, x, edge_index, features):
            return self.linear(features)

    options = {"encoder": tiny_bert, "encoder_options": {"cache": False}, "model_options": QUICK}
    asks, plain = (
        TextGraphClassifier(m, **options).fit(*train) for m in (Asks, own_models.text_gcn)
    )
    assert isinstance(asks.module_, Asks)
    assert not any(dict(asks.explain("the final match").words).values())
    assert asks.explain("the final match").encoder
    assert plain.explain("the final match").encoder


@pytest.mark.parametrize("model", [own_models.Relational, "text-gcn"])
def test_a_users_relation_is_in_the_graph_and_must_be_given_again(model, train, test, tmp_path):
    relations = {"alike": Relation("document", "document", same_start)}
    classifier = TextGraphClassifier(
        model, graph_options={"relations": relations}, model_options=QUICK
    )
    graph = classifier.fit(*train).graph_of(train[0][:1])
    alike = edge_type_ids(graph)["document", "alike", "document"]
    assert (graph.edge_index[1, graph.edge_type == alike] == 0).any()
    classifier.save(tmp_path)
    code = {"model": model} if callable(model) else {}
    with pytest.raises(InputError, match="your own relations"):
        TextGraphClassifier.load(tmp_path, **code)
    loaded = TextGraphClassifier.load(tmp_path, relations=relations, **code)
    np.testing.assert_allclose(loaded.predict_proba(test[0]), classifier.predict_proba(test[0]))


def test_loading_imports_no_name_that_the_file_gives(train, tmp_path):
    TextGraphClassifier("tests.own_models:text_gcn", model_options=QUICK).fit(*train).save(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    for stored in (manifest["parameters"]["model"], "tests.own_models:text_gcn"):
        manifest["parameters"]["model"] = stored
        (tmp_path / "model.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match="Pass its factory again"):
            TextGraphClassifier.load(tmp_path)
    with pytest.raises(InputError, match="does not make the model that was saved"):
        TextGraphClassifier.load(tmp_path, model=own_models.Unweighted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": TextGCN(5, 5, 5)}, "it is a module itself"),
        ({"model": TextGCN}, "missing a required argument"),
        ({"model": lambda n, c: "gcn"}, "must return a module"),
        ({"model": lambda n, c: TextGCN(n, 4, c + 1)}, "class scores for each node"),
        ({"model": lambda n, c: SGConv(1, c)}, "read each id as a number"),
        ({"model": "nowhere:make"}, "Cannot import"),
        ({"model": own_models.text_gcn, "model_options": {"width": 3}}, "no option 'width'"),
        ({"model": "sgc", "model_options": {"max_epochs": 3}}, "no option 'max_epochs'"),
        ({"model": "texting", "topics": 3}, "takes no topics"),
        (
            {
                "model": "sgc",
                "graph_options": {"relations": {"r": Relation("document", "word", [[1]])}},
            },
            "transductive=True",
        ),
        ({"fine_tune": True}, "needs an encoder"),
        ({"encoder": "x", "encoder_options": {"fine_tune_epochs": 1}}, "needs fine_tune"),
    ],
)
def test_bad_models_are_named(options, message, train):
    with pytest.raises(InputError, match=message):
        TextGraphClassifier(**options).fit(*train)


def test_feature_maxima_are_those_of_the_dense_features(sample):
    data, rows = sample[0], torch.arange(0, 500, 2)
    dense = torch.eye(data.num_nodes).index_put(tuple(data.edge_index), data.edge_weight)
    scale = dense.sum(1).rsqrt()
    spread = scale[:, None] * dense * scale
    expected = ((spread + spread @ spread) / 2)[rows].amax(0)
    found = feature_maxima(lambda width: SSGC(data.num_nodes, width), data, rows)
    torch.testing.assert_close(found[:, 0], expected)


@pytest.mark.parametrize("model", ["skip-gcn", "bert-gcn", "text-gcn", own_models.text_gcn])
def test_fine_tuning_changes_the_encoder_and_the_bundle_keeps_it(
    model, train, test, tiny_bert, tmp_path, device
):
    encoding = {"cache": tmp_path / "cache", "fine_tune_epochs": 2, "fine_tune_rate": 1e-3}
    options = {"encoder": tiny_bert, "val_size": 0, "device": str(device)}
    options["model_options"] = None if model == "skip-gcn" else {"max_epochs": 10}
    tuned = TextGraphClassifier(model, fine_tune=True, encoder_options=encoding, **options).fit(
        *train
    )
    before = load_encoder(tiny_bert, cache=tmp_path / "cache")(train[0])
    after = tuned.model_.features.encoder(train[0])
    assert abs(before - after).max() > 0.01
    tuned.save(tmp_path / "model")
    code = {"model": model} if callable(model) else {}
    loaded = TextGraphClassifier.load(tmp_path / "model", cache=False, **code)
    np.testing.assert_allclose(
        loaded.predict_proba(test[0]), tuned.predict_proba(test[0]), atol=1e-3
    )


def test_word_vectors_let_texting_read_words_that_training_never_saw(tmp_path):
    kinds = {"apple pear plum": "1 0 0.1", "car bus van": "0 1 0.1"}
    lines = [f"{word} {vector}" for words, vector in kinds.items() for word in words.split()]
    (path := tmp_path / "vectors.txt").write_text("\n".join(lines))
    classifier = TextGraphClassifier("texting", encoder=path, model_options=QUICK)
    classifier.fit(["an apple", "a pear", "a car", "the bus"], [0, 0, 1, 1]).save(
        tmp_path / "model"
    )
    assert TextGraphClassifier.load(tmp_path / "model").predict(["Plum", "my van"]).tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("model", ["skip-gcn", "text-gcn", "sgc", "texting", own_models.text_gcn])
def test_inference_mode_changes_nothing(model, train, tmp_path):
    options = {"model_options": None if model in ("skip-gcn", "sgc") else {"max_epochs": 3}}
    expected = TextGraphClassifier(model, **options).fit(*train).explain("roast garlic").words
    with torch.inference_mode():
        classifier = TextGraphClassifier(model, **options).fit(*train)
        classifier.predict(["roast garlic"])
        assert dict(classifier.explain("roast garlic").words) == pytest.approx(dict(expected))
