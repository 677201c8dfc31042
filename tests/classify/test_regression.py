"""Float targets stay floats, and train fits them."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tg_textgraph import InputError
from tg_textgraph.classify import Schedule, train
from tg_textgraph.datasets import DocumentGraphDataset, TextGraphDataset
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN, TextING
from tg_textgraph.ops import memo
from tg_textgraph.text import sample_corpus

TEXTS = sample_corpus().texts
PRICES = [-3.5 + 0.37 * row for row in range(120)]
WORTH = {"business": -2.5, "food": -1.0, "science": 0.5, "sport": 4.5}
BY_TOPIC = [WORTH[label] for label in sample_corpus().labels]


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (PRICES, None),
        (BY_TOPIC, None),
        (np.float32(PRICES), None),
        (torch.tensor(PRICES), None),
        (list(map(str, PRICES)), None),
        (np.arange(120.0) * 10, None),
        (np.stack([PRICES, BY_TOPIC], axis=1), None),
        ([1, 2, 5] * 40, "regression"),
    ],
)
def test_measurements_keep_their_values(labels, task):
    expected = torch.tensor(np.array(list(labels), float)).float()
    dataset = TextGraphDataset(None, TEXTS, labels, task=task)
    torch.testing.assert_close(dataset[0].y[:120], expected)
    assert dataset[0].y[120:].isnan().all()
    assert (dataset.classes, int(dataset[0].val_mask.sum())) == ([], 12)
    graphs = DocumentGraphDataset(TEXTS, labels, task=task)
    torch.testing.assert_close(torch.cat([graph.y for graph in graphs]), expected)


def test_rows_without_a_target_and_new_documents_are_in_no_mask():
    builder = TextGraphBuilder()
    data = builder.build(TEXTS, [None, np.nan, *PRICES[2:]], val_size=0)
    assert data.train_mask.nonzero().view(-1).tolist() == [*range(2, 120)]
    assert builder.attach(data, ["Roast the garlic"]).y[-1].isnan()


def test_a_few_whole_floats_are_classes_and_other_numbers_need_a_task():
    assert TextGraphBuilder().build(TEXTS, [3.0, 7.0, np.nan] * 40).y[:3].tolist() == [0, 1, -1]
    for labels in (["1.1", "1.2"] * 60, range(120)):
        with pytest.raises(InputError, match='task="regression"'):
            TextGraphBuilder().build(TEXTS, labels)
        assert TextGraphBuilder().build(TEXTS, labels, task="classification").y[1] == 1
    with pytest.raises(InputError, match="Regression needs a number"):
        TextGraphBuilder().build(sample_corpus(), task="regression")


@pytest.mark.parametrize("options", [{}, {"loss": F.l1_loss}, {"batch_size": 64}])
def test_train_fits_negative_and_positive_targets(options):
    data = TextGraphBuilder().build(TEXTS, BY_TOPIC, test_size=0.2)
    model = TextGCN(data.num_nodes, 32, 1, dropout=0)
    history = train(model, data, Schedule(max_epochs=40), **options)
    errors = model(data.x, data.edge_index, data.edge_weight)[:, 0] - data.y
    assert errors[data.test_mask].square().mean() < data.y[data.test_mask].var() / 2
    assert history.val_loss
    assert not history.val_accuracy


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("loss", [None, F.l1_loss, torch.nn.L1Loss(reduction="none")])
def test_the_reported_loss_is_the_chosen_one_over_every_training_row(shape, loss):
    data = TextGraphBuilder().build(TEXTS, BY_TOPIC)
    model = TextGCN(data.num_nodes, 8, 1, dropout=0)
    out = model(data.x, data.edge_index, data.edge_weight)[data.train_mask, 0]
    expected = (loss or F.mse_loss)(out, data.y[data.train_mask]).mean().item()
    data.y = data.y.view(shape)
    history = train(model, data, Schedule(max_epochs=1), loss=loss)
    assert history.train_loss == pytest.approx([expected], rel=1e-5)


def test_a_graph_for_each_document_is_fitted_too():
    dataset = DocumentGraphDataset(TEXTS, BY_TOPIC, val_size=0)
    model = TextING(dataset.num_ids, 16, 1, embed=True)
    losses = train(model, dataset, Schedule(max_epochs=25)).train_loss
    assert 0 < losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0.5], {}, "probabilities or measurements"),
        ([3], {}, "must hold 0 and 1"),
        ([3.5, 2.0], {}, "one output for each target"),
        ([3.5], {"loss": "mse"}, "must be a function"),
        ([3.5], {"loss": F.mse_loss, "weight": torch.ones(537)}, "reduction"),
    ],
)
def test_targets_that_fit_no_one_loss_are_refused(sample, y, options, message):
    data = sample[0]
    data.y = torch.tensor([y] * data.num_nodes)
    with pytest.raises(InputError, match=message):
        train(TextGCN(data.num_nodes, 8, 1), data, **options)


def test_the_trainer_checks_its_graph_once(sample, monkeypatch):
    checks = []
    digest = memo._digest
    monkeypatch.setattr(memo, "_digest", lambda array: checks.append(1) or digest(array))
    train(TextGCN(sample[0].num_nodes, 8, 4), sample[0], Schedule(max_epochs=5))
    assert len(checks) == 3  # The ids, the edges and the weights.
