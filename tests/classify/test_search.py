"""The searches and the frozen encoder of ``compare``."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import compare
from tg_textgraph.classify.evaluation import runs
from tg_textgraph.classify.evaluation.protocol import Protocol
from tg_textgraph.cli import main
from tg_textgraph.encoders import load_encoder
from tg_textgraph.text import Corpus, sample_corpus

SAMPLE = sample_corpus()


class Spy(TextGraphClassifier):
    fits: ClassVar[list] = []

    def fit(self, X, y=None):
        self.fits.append((X, self.seed))
        return super().fit(X, y)


@pytest.fixture
def fits():
    Spy.fits.clear()
    return Spy.fits


def rows(corpus, split):
    return {i for i, s in enumerate(corpus.splits) if s == split and corpus.labels[i] is not None}


@pytest.mark.parametrize("transductive", [False, True])
def test_a_search_keeps_the_unlabelled_rows_and_the_seed_and_sees_no_test_label(transductive, fits):
    search = GridSearchCV(Spy("sgc"), {"graph_options__max_words": [2, 1000]}, cv=2)
    protocol = {"seeds": [7], "labels_per_class": 6, "transductive": transductive}
    [run] = compare(SAMPLE, {"found": search}, **protocol).runs["found"]
    [plain] = compare(SAMPLE, ["sgc"], graph_options={"max_words": 1000}, **protocol).runs["sgc"]
    assert run["settings"] == {"graph_options__max_words": 1000}
    assert run["calibration_error"] == plain["calibration_error"]
    *tried, (final, _) = fits
    assert {(len(corpus), seed) for corpus, seed in fits} == {(120, 7)}
    assert len(tried) == 4
    for corpus, _ in tried:
        assert rows(corpus, "train") | rows(corpus, "test") == rows(final, "train")
        assert len(rows(corpus, "train")) == 12


def test_marked_validation_rows_are_the_one_fold(fits):
    splits = ["val" if i < 30 and s == "train" else s for i, s in enumerate(SAMPLE.splits)]
    corpus = Corpus(SAMPLE.texts, [[label] for label in SAMPLE.labels], splits)
    grid = {"graph_options__window": [5, 10]}
    compare(corpus, [RandomizedSearchCV(Spy("sgc"), grid, n_iter=1, scoring="f1_micro")], seeds=1)
    (tried, _), _ = fits
    assert (rows(tried, "train"), rows(tried, "test")) == (
        rows(corpus, "train"),
        rows(corpus, "val"),
    )


def test_a_search_may_score_probabilities():
    grid = {"graph_options__max_words": [2, 1000]}
    search = GridSearchCV(TextGraphClassifier("sgc"), grid, cv=2, scoring="neg_log_loss")
    [run] = compare(SAMPLE, [search], seeds=1).runs["GridSearchCV"]
    assert run["settings"] == {"graph_options__max_words": 1000}


def test_a_classifier_inside_a_pipeline_gets_the_seed_and_a_warning(fits):
    with pytest.warns(UserWarning, match="inside 'Pipeline' gets only the labelled"):
        compare(SAMPLE, [make_pipeline(Spy("sgc"))], seeds=[7], labels_per_class=3)
    assert [seed for _, seed in fits] == [7]


def test_the_command_searches_a_flag_for_the_models_that_take_it(capsys):
    command = [
        "compare",
        "--sample",
        "--models",
        "svm,sgc",
        "--seeds",
        "1",
        "--labels-per-class",
        "3",
        "--quiet",
    ]
    assert main([*command, "--search", "max-words=2,1000"]) == 0
    assert capsys.readouterr().out.endswith("\nsgc chose max_words: 1000\n")
    for flags in (["window"], ["window=a,b"], ["colour=1,2"], ["window=5,9", "--window", "7"]):
        assert main([*command, "--search", *flags]) == 2
        assert "search" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("models", "search", "message"),
    [
        (["sgc"], {"window": [5]}, "graph_options__window"),
        (["sgc"], {"topics": 5}, "a list of values"),
        (["sgc"], {"graph_options__window": [5, 1]}, "window must be"),
        (["sgc"], {"model_options__dropout": [0.1]}, "no option 'dropout'"),
        (["svm"], {"topics": [0, 5]}, "None of these models"),
    ],
)
def test_a_wrong_grid_is_refused_before_any_run(models, search, message, monkeypatch):
    monkeypatch.setattr(runs, "_run", None)
    with pytest.raises(InputError, match=message):
        compare(SAMPLE, models, search=search)


def test_logistic_is_a_regression_on_the_encoders_centred_vectors(tmp_path):
    words = sorted({word.strip(".,").lower() for text in SAMPLE.texts for word in text.split()})
    table = np.random.default_rng(0).normal(size=(len(words), 200))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, table, strict=True))
    (path := tmp_path / "vectors.txt").write_text("\n".join(lines))
    corpus = Protocol("rest", labels_per_class=1).corpus(SAMPLE, 0)
    known = np.array(corpus.splits) == "train"
    vectors = load_encoder(path)(corpus.texts)
    vectors = normalize(vectors - vectors[known].mean(axis=0))
    labels = np.array(corpus.labels)
    model = LogisticRegression(C=10).fit(vectors[known], labels[known])
    [run] = compare(corpus, ["logistic"], seeds=1, encoder=path).runs["logistic"]
    assert run["accuracy"] == pytest.approx(model.score(vectors[~known], labels[~known]))
    several = Corpus(SAMPLE.texts, [[label, "all"] for label in SAMPLE.labels], SAMPLE.splits)
    assert (
        compare(several, ["logistic"], seeds=1, encoder=path).runs["logistic"][0]["macro_f1"] > 0.3
    )
