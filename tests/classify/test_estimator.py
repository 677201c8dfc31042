import copy
import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Evaluation, Schedule, Scores
from tg_textgraph.classify import train as train_model
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import Corpus, read_corpus, sample_corpus

TOY = ["red apple", "green apple", "sweet pear", "fast car", "old car", "slow truck"]


def test_it_labels_unseen_text(fitted, test):
    texts, labels = test
    probabilities = fitted.predict_proba(texts)
    assert fitted.classes_.tolist() == ["business", "food", "science", "sport"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert fitted.predict(texts).tolist() == fitted.classes_[probabilities.argmax(axis=1)].tolist()
    assert fitted.score(texts, labels) == np.mean(fitted.predict(texts) == labels)
    # The tiny encoder's vectors are noise here, and they are all that Text GCN then has to go by.
    assert fitted.score(texts, labels) > (0.4 if fitted.encoder and fitted.model else 0.85)


def test_a_prediction_does_not_depend_on_the_batch(fitted, test):
    alone = np.vstack([fitted.predict_proba([text]) for text in test[0]])
    tolerance = 1e-2 if fitted.encoder else 1e-6  # Padding can change a vector's last bit.
    np.testing.assert_allclose(fitted.predict_proba(test[0][::-1])[::-1], alone, atol=tolerance)


def test_copies_predict_alike_and_clones_start_again(fitted, test):
    for other in (copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(other.predict_proba(test[0]), fitted.predict_proba(test[0]))
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(test[0])


def test_pipeline_and_grid_search(train, test):
    steps = FunctionTransformer(lambda table: table["text"]), TextGraphClassifier(val_size=0)
    grid = {"textgraphclassifier__graph_options": [{"max_words": 40}, None]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, scoring="neg_log_loss")
    with pytest.warns(UserWarning, match="no usable word"):
        search.fit(pd.DataFrame({"text": train[0]}), pd.Series(train[1]))
    assert is_classifier(search)
    assert search.best_index_ == 1
    assert np.mean(search.predict(pd.DataFrame({"text": test[0]})) == test[1]) > 0.85


def test_test_rows_leave_no_trace_and_a_seed_repeats(classifier, train, test, device):
    before = torch.get_rng_state()
    whole = clone(classifier).fit(sample_corpus()).predict_proba(test[0])
    tolerance = 0 if device.type == "cpu" else 0.05
    np.testing.assert_allclose(classifier.fit(*train).predict_proba(test[0]), whole, atol=tolerance)
    assert torch.equal(before, torch.get_rng_state())


def test_transductive_training_reads_test_texts_but_not_their_labels(classifier, test):
    corpus = sample_corpus()
    wrong = [
        "food" if split == "test" else label
        for label, split in zip(corpus.labels, corpus.splits, strict=True)
    ]
    classifier.set_params(transductive=True).fit(corpus, wrong)
    assert classifier.summary_["graph"]["documents"] == 120
    assert np.mean(classifier.transduction_[np.array(corpus.splits) == "test"] == test[1]) > 0.85


def test_a_preset_is_the_papers_run():
    builder = TextGraphBuilder.from_preset("paper-mr")
    data = builder.build(sample_corpus())
    torch.manual_seed(0)
    history = train_model(
        model := TextGCN(data.num_nodes, 200, 4), data, Schedule.paper("text-gcn")
    )
    found = model(data.x, data.edge_index, data.edge_weight)[:120].argmax(1)
    classifier = TextGraphClassifier(preset="paper-mr", device="cpu").fit(sample_corpus())
    assert classifier.history_ == history
    assert classifier.transduction_.tolist() == [builder.classes_[number] for number in found]


def test_unlabelled_text_teaches_new_words(classifier):
    linking = ["apple mango juice", "pear mango salad", "car tractor engine", "truck tractor wheel"]
    classifier.set_params(val_size=0).fit(TOY, list("fffvvv"), unlabelled=linking * 3)
    assert classifier.predict(["mango", "tractor"]).tolist() == ["f", "v"]


def test_wordless_documents_get_the_priors_and_one_warning(classifier):
    classifier.set_params(graph_options={"stop_words": "english"})
    with pytest.warns(UserWarning, match="2 of 8") as caught:
        classifier.fit([*TOY, "", "?!"], list("fffvvvvv"))
    assert [warning.category for warning in caught].count(UserWarning) == 1
    with pytest.warns(UserWarning, match="3 of 4") as caught:
        probabilities = classifier.predict_proba(["", "?", "zzyzx", "apple"])
    assert [warning.category for warning in caught].count(UserWarning) == 1
    np.testing.assert_allclose(probabilities[:3], [[3 / 8, 5 / 8]] * 3)


def test_six_documents_train_and_unlabelled_rows_get_predictions_in_order(classifier):
    texts = ["red apple", "fast car", "green apple", "blue sky", "old car", "apple pie"]
    classifier.set_params(transductive=True).fit(texts, [1, 2, 1, 3, None, None])
    assert classifier.transduction_.tolist() == [1, 2, 1, 3, 2, 1]
    assert classifier.summary_["rows"]["labelled"] == 4


@pytest.mark.parametrize(
    ("first", "second", "space"),
    [
        ("Größe Maß Höhe Länge Fläche", "café thé crème bière pâté", " "),
        ("мяч гол матч игра судья", "банк цена рынок рубль долг", " "),
        ("축구 경기 선수 감독 우승", "은행 가격 시장 금리 주식", " "),
        ("足球 比赛 球员 教练 冠军", "银行 价格 市场 利率 股票", ""),
    ],
)
def test_other_scripts_train_to_a_useful_model(classifier, first, second, space):
    draw, words = random.Random(0), [first.split(), second.split()]
    texts = [space.join(draw.choices(words[row % 2], k=4)) for row in range(60)]
    assert classifier.fit(texts[:40], [0, 1] * 20).score(texts[40:], [0, 1] * 10) == 1


@pytest.mark.parametrize("topics", [20, 70])
def test_more_topics_than_classes_or_than_documents(classifier, topics):
    texts = [f"word{row % 8} term{row % 8} filler{row % 5}" for row in range(64)]
    labels = [row % 8 for row in range(64)]
    assert classifier.set_params(topics=topics).fit(texts, labels).score(texts, labels) == 1
    assert classifier.summary_["graph"]["topics"] == topics


@pytest.mark.parametrize("pair", [(1, -1), (True, False), ("01", "1"), (1, "one")])
def test_labels_keep_their_type(pair):
    classifier = TextGraphClassifier().fit(TOY, [pair[0]] * 3 + [pair[1]] * 3)
    found = classifier.predict(["apple", "car"]).tolist()
    assert [(type(label), label) for label in found] == [(type(label), label) for label in pair]


@pytest.mark.parametrize(
    "texts",
    [
        ["我喜欢吃苹果", "苹果很甜", "这辆汽车很快", "汽车坏了"],
        ["Größe café", "cafe\u0301 süß", "машина едет", "자동차 машина"],
        [["red apple", "x"], ["red apple"], ["fast car", "y"], ["fast car"]],
    ],
)
def test_any_script_and_token_lists(texts):
    classifier = TextGraphClassifier().fit(texts[::2], ["a", "b"])
    assert classifier.predict(texts[1::2]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        sparse.csr_array,
        lambda m: pd.DataFrame(m, columns=list("acr")),
        pd.Series,
        "lists",
    ],
)
def test_several_labels_come_back_in_their_form(classifier, form):
    texts = ["red apple", "green apple", "red car", "green car", "green tea"] * 8
    matrix = [[1, 0, 1], [1, 0, 0], [0, 1, 1], [0, 1, 0], [0, 0, 0]] * 8
    lists = [[name for name, has in zip("acr", row, strict=True) if has] for row in matrix]
    y = lists if form == "lists" else form(matrix)
    predicted = classifier.set_params(val_size=0.25).fit(texts, y).predict(texts)
    assert predicted == lists if form == "lists" else predicted.tolist() == matrix
    assert classifier.score(texts, y) == classifier.score(texts, predicted) == 1


def test_weights_move_an_ambiguous_document(classifier):
    texts, labels = ["apple", "car", *["jaguar"] * 8], list("fvfffffvvv")
    classifier.set_params(val_size=0)
    assert classifier.fit(texts, labels).predict(["jaguar"]) == ["f"]
    assert classifier.fit(texts, labels, sample_weight=[1] * 7 + [4] * 3).predict(["jaguar"]) == [
        "v"
    ]
    assert classifier.set_params(class_weight={"v": 4}).fit(texts, labels).predict(["jaguar"]) == [
        "v"
    ]


def test_only_the_ratios_of_weights_matter_and_a_column_is_texts(train, test):
    plain = TextGraphClassifier(val_size=0).fit(*train).predict_proba(test[0])
    column, weights = np.array(train[0])[:, None], np.full(92, 1 / 92)
    scaled = TextGraphClassifier(val_size=0).fit(column, train[1], sample_weight=weights)
    np.testing.assert_allclose(scaled.predict_proba(test[0]), plain, atol=1e-3)


def test_no_prediction_is_a_miss_and_no_class():
    scores = Scores.of(list("abb"), ["a", None, "b"])
    assert [(row.label, row.recall) for row in scores.per_class] == [("a", 1), ("b", 0.5)]


def test_balanced_weights_favour_the_rare_class(classifier):
    texts, labels = [*["apple"] * 20, *["jaguar"] * 5, "car"], list("f" * 23 + "vvv")
    classifier.set_params(val_size=0, class_weight="balanced")
    assert classifier.fit(texts, labels).predict(["jaguar"]) == ["v"]


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (TOY, list("fffvv")), "6 texts but 5 labels"),
        ({}, ("red apple", ["f"]), "not one string"),
        ({}, (TOY,), "no training rows"),
        ({}, (TOY, ["f"] * 6), "one class only"),
        ({}, (["?", "!"], ["f", "v"]), "punctuation"),
        ({}, (TOY, np.full((6, 2), 2)), "only 0 and 1"),
        ({"model": "svm"}, None, "skip-gcn"),
        ({"model": "skip-gcn", "preset": "paper"}, None, "papers' models"),
        ({"class_weight": {"x": 2}}, None, "no row has"),
        ({"class_weight": "auto"}, None, "balanced"),
        ({"graph_options": {"counting": "pairs"}}, None, "no option 'counting'"),
        ({"model": "text-gcn", "graph_options": {"window": 1}}, None, "window"),
        ({"val_size": "0.2"}, None, "val_size"),
        ({"val_size": 0.9}, None, "at most 0.5"),
        ({"model_options": {"self_training": "no"}}, None, "self_training"),
        ({"model_options": {"cost": "1"}}, None, "cost"),
        ({"model_options": {"encoder_variance": 3}}, None, "nothing for"),
        ({}, (TOY * 5, np.linspace(0.01, 0.99, 30)), "measurements"),
        ({"topics": -1}, None, "topics"),
    ],
)
def test_bad_input_names_its_cause(options, data, message):
    with pytest.raises(InputError, match=message):
        TextGraphClassifier(**options).fit(*data or (TOY, list("fffvvv")))


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.text("ab c!é", max_size=12), st.sampled_from([None, 0, 1, 2])), max_size=8
    ),
    st.sampled_from([0, 3]),
)
def test_any_tiny_corpus_gives_finite_probabilities(rows, topics):
    texts, labels = zip(("apple", 0), ("car", 1), *rows, strict=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="torch")
        warnings.filterwarnings("ignore", ".*no usable word")
        classifier = TextGraphClassifier(topics=topics).fit(texts, labels)
        np.testing.assert_allclose(classifier.predict_proba([*texts, "new"]).sum(axis=1), 1)


def test_a_label_seen_only_in_test_rows_is_a_mistake_with_a_warning():
    corpus = Corpus([*TOY, "apple", "car"], list("fffvvvfx"), ["train"] * 6 + ["test"] * 2)
    with pytest.warns(UserWarning, match="No training row has these labels: 'x'"):
        evaluation = Evaluation.run(TextGraphClassifier(), corpus)
    assert evaluation.scores.accuracy == evaluation.svm_scores.accuracy == 0.5
    assert [mistake[:3] for mistake in evaluation.mistakes()] == [("7", "x", "v")]


def test_on_held_out_training_rows_of_r8_it_is_level_with_the_svm_and_calibrated(shared):
    corpus = read_corpus(shared / "classification/r8.jsonl.gz")
    train = corpus.select(row for row, split in enumerate(corpus.splits) if split == "train")
    evaluation = Evaluation.run(TextGraphClassifier(), Corpus(train.texts, train.labels))
    assert evaluation.scores.accuracy > evaluation.svm_scores.accuracy - 0.005 > 0.9
    assert evaluation.calibration_error < 0.03


def test_scoring_training_rows_gets_a_warning():
    corpus = sample_corpus()
    classifier = TextGraphClassifier().fit(corpus)
    rows = zip(corpus.labels, corpus.splits, strict=True)
    wrong = [label if split == "train" else "other" for label, split in rows]
    assert classifier.score(Corpus(corpus.texts, wrong, corpus.splits)) == 0
    leaked = Evaluation(TextGraphClassifier().fit(corpus.texts, corpus.labels), corpus)
    with pytest.warns(UserWarning, match="28 of the 28 scored documents are training rows"):
        assert leaked.scores.accuracy == 1
    with warnings.catch_warnings(action="error", category=UserWarning):
        evaluation = Evaluation.run(TextGraphClassifier(transductive=True), corpus)
        assert evaluation.scores.accuracy > 0.7
        assert evaluation.classifier.score(corpus.select(evaluation.test_rows)) > 0.7


def test_the_summary_says_which_fit_the_history_describes(train):
    found = [TextGraphClassifier(val_size=size).fit(*train) for size in (0.2, 0)]
    assert [one.summary_["history_of"] for one in found] == ["first tuning fold", "final fit"]
    assert [bool(one.history_.val_loss) for one in found] == [True, False]


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_unlabelled_rows_are_not_forced_into_the_classes_shares(train, test, count):
    for wanted in ("food", "science", "sport"):
        texts = [text for text, label in zip(*test, strict=True) if label == wanted][:count]
        classifier = TextGraphClassifier(val_size=0).fit(*train, unlabelled=texts)
        assert classifier.predict(texts).tolist() == [wanted] * count


def test_one_option_can_be_set_by_name():
    given = {"window": 5}
    classifier = TextGraphClassifier().set_params(graph_options__max_words=200, graph_options=given)
    assert (classifier.graph_options, given) == ({"window": 5, "max_words": 200}, {"window": 5})
    assert clone(classifier).fit(sample_corpus()).summary_["graph"]["words"] == 200
    with pytest.raises(ValueError, match="graf_options"):
        classifier.set_params(graf_options__window=3)


def test_a_preset_can_be_made_inductive():
    classifier = TextGraphClassifier(preset="paper-mr", transductive=False).fit(sample_corpus())
    assert classifier.summary_["graph"]["documents"] == 92 - 9
    assert not hasattr(classifier, "transduction_")


def test_columns_that_are_not_the_classes_are_not_scored_as_misses():
    table = pd.DataFrame({"fruit": [1, 1, 1, 0, 0, 0], "vehicle": [0, 0, 0, 1, 1, 1]})
    with pytest.raises(InputError, match="not the classes"):
        TextGraphClassifier().fit(TOY, table.to_numpy()).score(TOY, table)


def test_torchs_global_modes_change_nothing(classifier):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            found = classifier.fit(TOY, list("fffvvv")).predict(["apple", "car"])
    finally:
        torch.set_default_dtype(torch.float32)
    assert found.tolist() == ["f", "v"]
