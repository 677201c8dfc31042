import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score
from torch_geometric import transforms as T

from tg_textgraph import InputError
from tg_textgraph.classify import Recipe, Schedule, Scores, train
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

QUICK = Recipe(hidden_channels=16).replace(max_epochs=40)


def run(*corpus, recipe=QUICK, test_size=0.0, **options):
    builder = TextGraphBuilder(**options)
    return recipe.run(builder.build(*corpus, test_size=test_size), builder.classes_, device="cpu")


def test_it_learns_the_sample_and_leaves_the_callers_graph_alone(sample, device):
    data, builder = sample
    result = Recipe.paper().run(data, builder.classes_, device=device)
    assert result.scores.accuracy > 0.9
    assert next(result.model.parameters()).device.type == device.type
    assert data.edge_index.is_cpu


def test_one_seed_decides_a_run_and_the_global_state_is_untouched(sample):
    data, builder = sample
    state = torch.get_rng_state()
    a, b, c = (QUICK.run(data, builder.classes_, seed=s, device="cpu") for s in (1, 1, 2))
    assert np.array_equal(a.probabilities, b.probabilities)
    assert not np.array_equal(a.probabilities, c.probabilities)
    assert torch.equal(state, torch.get_rng_state())


def test_test_labels_do_not_reach_the_model():
    corpus = sample_corpus()
    rows = zip(corpus.labels, corpus.splits, strict=True)
    wrong = ["food" if split == "test" else label for label, split in rows]
    assert np.array_equal(run(corpus).probabilities, run(corpus, wrong).probabilities)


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


def test_wordless_documents_get_the_priors_and_one_warning():
    texts = ["", "red apple", "the of", "green apple", "sour apple", "fast car", None, "once"]
    labels = ["car", "fruit", None, "fruit", "fruit", None, None, None]
    with pytest.warns(UserWarning, match="5 of 8 documents") as caught:
        result = run(texts, labels, min_count=2)
    assert len(caught) == 1
    assert np.isfinite(result.probabilities).all()
    assert result.probabilities[[0, 2, 5, 6, 7]].tolist() == [[0.25, 0.75]] * 5


def test_six_documents_train_and_unlabelled_rows_get_predictions_in_order():
    texts = ["red apple", "fast car", "green apple", "blue sky", "old car", "apple pie"]
    result = run(texts, [1, 2, 1, 3, None, None])
    assert result.predictions == [1, 2, 1, 3, 2, 1]
    assert result.scores is None


@pytest.mark.parametrize(
    ("first", "second", "space"),
    [
        ("Größe Maß Höhe Länge Fläche", "café thé crème bière pâté", " "),
        ("мяч гол матч игра судья", "банк цена рынок рубль долг", " "),
        ("축구 경기 선수 감독 우승", "은행 가격 시장 금리 주식", " "),
        ("足球 比赛 球员 教练 冠军", "银行 价格 市场 利率 股票", ""),
    ],
)
def test_other_scripts_train_to_a_useful_model(first, second, space):
    draw, words = random.Random(0), [first.split(), second.split()]
    texts = [space.join(draw.choices(words[row % 2], k=4)) for row in range(60)]
    assert run(texts, [0, 1] * 30, test_size=0.3).scores.accuracy == 1


def test_scores_agree_with_scikit_learn():
    true, predicted = np.array([0, 0, 1, 1, 3]), np.array([0, 1, 1, 4, 3])
    scores = Scores.of(true, predicted, list("abcde"))
    assert scores.accuracy == 0.6
    assert scores.macro_f1 == pytest.approx(f1_score(true, predicted, average="macro"))
    assert {row.label: row.support for row in scores.per_class} == {"a": 2, "b": 2, "d": 1, "e": 0}


def test_a_graph_without_labels_is_refused():
    with pytest.raises(InputError, match="no training rows"):
        run(["red apple", "fast car"])


def test_the_gated_schedule_is_the_papers(sample, monkeypatch):
    rates, step = [], torch.optim.Adam.step

    def recording(optimizer):
        rates.append(optimizer.param_groups[0]["lr"])
        return step(optimizer)

    monkeypatch.setattr(torch.optim.Adam, "step", recording)
    Recipe.paper("gated-gcn").replace(max_epochs=40, patience=40).run(sample[0], range(4))
    assert rates == pytest.approx([0.04 * 0.8 ** min(epoch // 5, 5) for epoch in range(40)])


@pytest.mark.parametrize(
    "transform", [T.ToSparseTensor(), T.RandomNodeSplit(num_val=50, num_test=0)]
)
def test_the_loop_takes_graphs_from_pygs_transforms(sample, transform):
    data = transform(sample[0])
    history = train(TextGCN(data.num_nodes, 16, 4), data, Schedule(max_epochs=20))
    assert history.train_loss[-1] < history.train_loss[0] - 0.2


@pytest.mark.filterwarnings("ignore:.*no usable word")
def test_a_self_loop_is_not_a_word():
    data = TextGraphBuilder().build(["", "red", "blue", "green"], [None, 0, 1, 1])
    result = QUICK.run(T.AddSelfLoops("edge_weight")(data), [0, 1])
    assert result.probabilities[0].tolist() == pytest.approx([1 / 3, 2 / 3])
