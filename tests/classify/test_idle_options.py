"""An option that would be ignored is refused, but never keeps a saved model from opening."""

import pytest

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Schedule, compare, train
from tg_textgraph.classify.gnn.plan import GraphPlan
from tg_textgraph.datasets import DocumentGraphDataset, TextGraphDataset
from tg_textgraph.graph import TextGraphBuilder, WordGraph
from tg_textgraph.nn import TextING
from tg_textgraph.text import sample_corpus

TEXTS = ["red apple", "fast car"]
LABELS = ["fruit", "vehicle"]


def fit(model=None, **options):
    return TextGraphClassifier(model, **options).fit(TEXTS, LABELS)


def train_graphs(**options):
    dataset = DocumentGraphDataset(TEXTS, LABELS)
    train(TextING(dataset.num_ids, 4, 2, embed=True), dataset, **options)


def stream(**options):
    TextGraphClassifier().fit_stream([sample_corpus()], **options)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("topic_weight", lambda: TextGraphBuilder(topic_weight=2).build(TEXTS)),
        ("top_k", lambda: TextGraphDataset(None, TEXTS, word_edges=False, top_k=3)),
        ("rank", lambda: WordGraph(word_edges=False, rank=5).fit(TEXTS)),
        ("min_count", lambda: DocumentGraphDataset(TEXTS, features=len, min_count=2)),
        ("window", lambda: fit("wide-mlp", graph_options={"window": 5})),
        ("words_per_topic", lambda: fit("sgc", graph_options={"words_per_topic": 5})),
        ("decay", lambda: fit("texting", model_options={"decay": 0.5})),
        ("decay", lambda: train_graphs(schedule=Schedule(decay=0.5))),
        ("num_neighbors", lambda: train_graphs(batch_size=2, num_neighbors=[3])),
        ("checkpoint_seconds", lambda: stream(checkpoint_seconds=5)),
        ("hidden", lambda: fit("text-gcn", model_options={"num_layers": 1, "hidden_channels": 8})),
    ],
)
def test_an_option_with_no_effect_is_refused(name, call):
    with pytest.raises(InputError, match=f"{name}.* has no effect"):
        call()


def test_a_preset_may_set_options_that_its_graph_does_not_use():
    assert TextGraphDataset(None, TEXTS, preset="paper-mr", word_edges=False)[0].num_edges == 8


def test_a_model_that_was_saved_with_such_an_option_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(GraphPlan, "check_effects", lambda _: None)
        fit("text-gcn", graph_options={"topic_weight": 2}).save(tmp_path)
    assert TextGraphClassifier.load(tmp_path).predict(TEXTS).tolist() == LABELS


def test_a_comparison_gives_an_option_to_the_models_that_it_affects():
    found = compare(
        sample_corpus(),
        ["wide-mlp", "text-gcn"],
        seeds=1,
        graph_options={"window": 4},
        model_options={"max_epochs": 1},
    )
    assert list(found.to_dict()["models"]) == ["wide-mlp", "text-gcn"]
