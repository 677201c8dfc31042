from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score
from torch_geometric import transforms as T
from torch_geometric.nn import GCN, GATv2Conv, GCNConv, RGCNConv, SAGEConv, SGConv, to_hetero

from tg_textgraph import InputError
from tg_textgraph.classify import Schedule, Scores, train
from tg_textgraph.classify.gnn import inputs
from tg_textgraph.datasets import DocumentGraphDataset, TextGraphDataset
from tg_textgraph.graph import LSAFeatures, TextGraphBuilder, ToHeteroData
from tg_textgraph.nn import GatedGCN, TextGCN, TextGCNConv
from tg_textgraph.text import sample_corpus


def test_it_learns_the_sample_and_leaves_the_callers_graph_alone(sample, device):
    data, _ = sample
    train(model := TextGCN(data.num_nodes, 200, 4).to(device), data, Schedule.paper("text-gcn"))
    assert data.edge_index.is_cpu
    found = model.cpu()(data.x, data.edge_index, data.edge_weight).argmax(1)
    assert (found == data.y)[data.test_mask].float().mean() > 0.85


def test_test_labels_do_not_reach_the_model(sample):
    data, weights = sample[0], []
    for _ in range(2):
        torch.manual_seed(0)
        train(model := TextGCN(data.num_nodes, 16, 4), data, Schedule(max_epochs=20))
        weights.append(model.convs[0].weight)
        data.y[data.test_mask] = 0
    assert torch.equal(*weights)


@pytest.mark.parametrize(
    ("rule", "losses", "stops"),
    [
        ("mean", [1, 2], False),
        ("mean", [9, 3, 1, 1.9], False),
        ("mean", [9, 3, 1, 2.1], True),
        ("best", [3, 1, 2], False),
        ("best", [3, 1, 2, 0.9], False),
        ("best", [3, 1, 2, 1], True),
    ],
)
def test_stopping_rules(rule, losses, stops):
    assert Schedule(stopping=rule, patience=2).should_stop(losses) is stops


def test_early_stopping_goes_back_to_the_best_weights(sample):
    data, _ = sample
    data.y[data.val_mask.nonzero()[:3]] = 0  # Wrong labels make the validation loss turn up.
    model = TextGCN(data.num_nodes, 16, 4)
    history = train(model, data, Schedule(patience=3))
    logits = model(data.x, data.edge_index, data.edge_weight)
    loss = F.cross_entropy(logits[data.val_mask], data.y[data.val_mask]).item()
    assert history.epochs == np.argmin(history.val_loss) + 4
    assert loss == pytest.approx(min(history.val_loss))


def test_scores_agree_with_scikit_learn():
    true, predicted = list("aabbd"), list("abbed")
    scores = Scores.of(true, predicted)
    assert scores.accuracy == 0.6
    assert scores.macro_f1 == pytest.approx(f1_score(true, predicted, average="macro"))
    assert {row.label: row.support for row in scores.per_class} == {"a": 2, "b": 2, "d": 1, "e": 0}


def test_a_graph_without_labels_is_refused():
    data = TextGraphBuilder().build(["red apple", "fast car"])
    with pytest.raises(InputError, match="no training rows"):
        train(TextGCN(data.num_nodes, 16, 2), data)


def test_the_gated_schedule_is_the_papers(sample, monkeypatch):
    rates, step = [], torch.optim.Adam.step

    def recording(optimizer):
        rates.append(optimizer.param_groups[0]["lr"])
        return step(optimizer)

    monkeypatch.setattr(torch.optim.Adam, "step", recording)
    schedule = replace(Schedule.paper("gated-gcn"), max_epochs=40, patience=40)
    train(GatedGCN(sample[0].num_nodes, 16, 4), sample[0], schedule)
    assert rates == pytest.approx([0.04 * 0.8 ** min(epoch // 5, 5) for epoch in range(40)])


@pytest.mark.parametrize(
    "transform",
    [
        T.ToSparseTensor(),
        T.ToSparseTensor(remove_edge_index=False),
        T.RandomNodeSplit(num_val=50, num_test=0),
    ],
)
def test_the_loop_takes_graphs_from_pygs_transforms(sample, transform):
    data = transform(sample[0])
    history = train(TextGCN(data.num_nodes, 16, 4), data, Schedule(max_epochs=20))
    assert history.train_loss[-1] < history.train_loss[0] - 0.2


def accuracy(model, data):
    return (inputs.logits(model, data).argmax(1) == data.y)[data.test_mask].float().mean()


@pytest.mark.parametrize("layer", [SGConv(1, 4), GCNConv(-1, 4), SAGEConv(1, 4), GCN(1, 600, 2, 4)])
def test_node_ids_are_not_trained_on_as_a_number(sample, layer):
    with pytest.raises(InputError, match=r"read each id as a number.*LSAFeatures"):
        train(layer, sample[0])


@pytest.mark.parametrize(
    "layer", [SGConv(16, 4), SAGEConv(-1, 4), RGCNConv(16, 4, 3), GATv2Conv(16, 4)]
)
def test_a_stock_layer_gets_the_arguments_that_it_names(sample, layer):
    data = LSAFeatures(16)(sample[0])
    layer.reset_parameters()  # It was made before the test's seed was set.
    train(layer, data, Schedule(learning_rate=0.1, max_epochs=60))
    assert accuracy(layer, data) > 0.8


def test_a_third_argument_of_any_name_is_the_weights(sample):
    class Renamed(TextGCN):
        def forward(self, nodes, edges, w, edge_type=None):
            assert w is sample[0].edge_weight
            assert edge_type is sample[0].edge_type
            return super().forward(nodes, edges, w)

    assert train(Renamed(-1, 4, 4), sample[0], Schedule(max_epochs=1)).epochs == 1


def test_hetero_data(sample, device):
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = TextGCNConv(-1, 4, add_self_loops=False)

        def forward(self, x, edge_index, edge_weight):
            return self.conv(x, edge_index, edge_weight)

    data = ToHeteroData()(sample[0])
    model = to_hetero(Layer(), data.metadata()).to(device)
    train(model, data, Schedule(learning_rate=0.1, max_epochs=40))
    documents = data.to(device)["document"]
    right = inputs.logits(model, data).argmax(1) == documents.y
    assert right[documents.test_mask].float().mean() > 0.8


def test_sampled_mini_batches_learn_and_a_lazy_layer_sees_every_id(sample, device):
    data, model = sample[0], TextGCN(-1, 32, 4).to(device)
    train(model, data, Schedule(max_epochs=15), batch_size=32, num_neighbors=[5, 5])
    assert accuracy(model, data.to(device)) > 0.85


def test_a_graph_built_in_inference_mode_trains():
    model = TextGCN(-1, 4, 4)
    with torch.inference_mode():
        history = train(model, TextGraphBuilder().build(sample_corpus()), Schedule(max_epochs=5))
    assert history.train_loss[-1] < history.train_loss[0]


@pytest.mark.parametrize(("rows", "epochs"), [(5, 30), (40, 11)])
def test_a_handful_of_validation_rows_cannot_stop_a_model_that_has_not_learned(
    sample, rows, epochs
):
    data = sample[0]
    data.val_mask = torch.arange(data.num_nodes) < rows
    data.train_mask &= ~data.val_mask
    data.y[:rows] = (data.y[:rows] + 1) % 4
    schedule = Schedule(stopping="mean", max_epochs=30)
    assert train(TextGCN(data.num_nodes, 16, 4), data, schedule).epochs == epochs


def test_sampling_goes_as_far_as_a_layer_of_several_steps_and_no_graph_is_cached(sample):
    layer, seen = SGConv(16, 4, K=3, cached=True), []
    layer.register_forward_pre_hook(
        lambda _, given: seen.append(given[1][1].bincount().gt(1).sum())
    )
    train(layer, LSAFeatures(16)(sample[0]), Schedule(max_epochs=1), batch_size=2)
    assert (inputs.hops(layer), layer.cached) == (3, False)
    assert min(seen) > 20


def test_a_dataset_of_one_graph_is_that_graph_and_many_need_pooling():
    model, schedule = TextGCN(-1, 4, 4), Schedule(max_epochs=1)
    assert train(model, TextGraphDataset(None, sample_corpus()), schedule).epochs == 1
    with pytest.raises(InputError, match="pool each graph's nodes"):
        train(model, DocumentGraphDataset(sample_corpus()), schedule)


def test_a_layer_that_fails_on_ids_is_told_what_they_are(sample):
    with pytest.raises(RuntimeError, match=r"column of node ids.*x\[:, 0\]"):
        train(GCNConv(sample[0].num_nodes, 4), sample[0])
