import json
import os
import sys
from collections import Counter

import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tests import own_models
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Comparison, Evaluation, compare
from tg_textgraph.classify.evaluation import runs
from tg_textgraph.classify.evaluation.protocol import Protocol
from tg_textgraph.classify.evaluation.store import RunStore, run_key
from tg_textgraph.classify.options import resolve
from tg_textgraph.cli import main
from tg_textgraph.text import Corpus, sample_corpus

SAMPLE = sample_corpus()
UNSPLIT = Corpus(SAMPLE.texts, SAMPLE.labels)


def test_a_run_is_what_the_classifier_scores_on_that_seeds_rows():
    found = compare(UNSPLIT, ["sgc", "svm", DummyClassifier()], seeds=[4], labels_per_class=2)
    corpus = Protocol(labels_per_class=2).corpus(UNSPLIT, 4)
    evaluation = Evaluation.run(TextGraphClassifier("sgc", seed=4), corpus)
    expected = [evaluation.scores.accuracy, evaluation.svm_scores.accuracy, 0.25]
    assert [model[0]["accuracy"] for model in found.runs.values()] == expected


@pytest.mark.parametrize(
    ("budget", "kept"),
    [({"labels_per_class": 3}, 3), ({"label_share": 0.5}, 12), ({"label_share": 0.001}, 1)],
)
def test_a_budget_covers_validation_rows_and_spares_test_rows(budget, kept):
    splits = [
        "val" if row < 40 and split == "train" else split for row, split in enumerate(SAMPLE.splits)
    ]
    first, second = (
        Protocol(**budget).corpus(Corpus(SAMPLE.texts, SAMPLE.labels, splits), s) for s in (0, 1)
    )
    counts = Counter(row for row in zip(first.splits, first.labels, strict=True) if row[1])
    assert counts == {
        (s, label): n for s, n in (("train", kept), ("test", 7)) for label in SAMPLE.labels
    }
    assert first.texts == SAMPLE.texts
    assert first.labels != second.labels


def test_the_rest_is_every_row_beyond_the_budget():
    corpus = Protocol("rest", labels_per_class=3).corpus(UNSPLIT, 0)
    assert corpus.labels == SAMPLE.labels
    assert Counter(zip(corpus.splits, corpus.labels, strict=True)) == {
        (s, label): n for s, n in (("train", 3), ("test", 27)) for label in SAMPLE.labels
    }
    options = {"labels_per_class": 3, "test_size": "rest", "transductive": True}
    found = compare(
        UNSPLIT, ["sgc"], seeds=1, measure=lambda e: e.classifier.summary_["rows"], **options
    )
    assert found.runs["sgc"][0].items() >= {"labelled": 12, "unlabelled": 108}.items()


def test_it_resumes_and_repeats_only_what_changed(tmp_path, monkeypatch):
    calls, run = [], runs._run

    def counted(corpus, model, seed, measure):
        calls.append((getattr(model, "model", model), seed))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return run(corpus, model, seed, measure)

    def again(width, corpus=SAMPLE):
        options = {"model_options": {"width": width, "max_epochs": 1}}
        return compare(corpus, ["svm", own_models.StockLayers], seeds=2, out=tmp_path, **options)

    monkeypatch.setattr(runs, "_run", counted)
    with pytest.raises(KeyboardInterrupt):
        again(4)
    assert (
        again(4).to_dict()
        == again(4).to_dict()
        == json.loads((tmp_path / "comparison.json").read_text())
    )
    assert [seed for _, seed in calls] == [0, 0, 1, 1, 1]
    again(8)
    assert calls[5:] == [(own_models.StockLayers, 0), (own_models.StockLayers, 1)]
    again(8, UNSPLIT)
    assert len(calls) == 11


def test_the_interval_is_a_paired_t_tests_and_names_stay_text_in_latex():
    sides = {"a": [0.9, 0.8, 0.7], r"\b_1 & 50%": [0.91, 0.82, 0.715]}
    table = {k: [{"accuracy": a, "macro_f1": a, "seconds": 2} for a in v] for k, v in sides.items()}
    found, (first, second) = Comparison(table, {}), sides
    mean, margin = found.difference(second, first)
    expected = stats.ttest_rel(sides[second], sides[first]).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    row = r"\textbackslash{}b\_1 \& 50\% & 81.50 $\pm$ 9.76 & 81.50 $\pm$ 9.76"
    row += r" & +1.50 $\pm$ 1.24 & 2.0 \\"
    assert row in found.to_latex().splitlines()


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["svm", "gcn"], {}, "model must be one of"),
        (["svm", "svm"], {}, "Two models"),
        ([], {}, "no models"),
        (["svm"], {"seeds": 0}, "seeds"),
        (["svm"], {"label_share": 0.5, "labels_per_class": 2}, "not both"),
        (["svm"], {"test_size": "rest"}, "needs labels_per_class"),
        (["svm"], {"test_size": 0}, "no labelled test rows"),
        (["svm", "skip-gcn"], {"model_options": {"dropout": 0.1}}, "no option 'dropout'"),
    ],
)
def test_bad_input_is_refused_before_any_run(models, options, message, monkeypatch):
    monkeypatch.setattr(runs, "_run", None)
    with pytest.raises(InputError, match=message):
        compare(UNSPLIT, models, **options)


def test_the_commands_take_a_factory_from_the_working_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "ours.py").write_text("from tests.own_models import text_gcn as make")
    (tmp_path / "new.txt").write_text("The striker scored twice in the final")
    assert (
        main(["compare", "--sample", "--models", "svm, ours:make", "--seeds", "2", "--json"]) == 0
    )
    found = json.loads(capsys.readouterr().out)["models"]
    assert {name: [a > 0.8 for a in run["accuracy"]] for name, run in found.items()} == {
        "svm": [True] * 2,
        "ours:make": [True] * 2,
    }

    assert (
        main(
            [
                "train",
                "--sample",
                "--model",
                "ours.py:make",
                "--batch-size",
                "32",
                "--max-epochs",
                "20",
                "--out",
                "model",
            ]
        )
        == 0
    )
    assert "ours.py:make" in (tmp_path / "model/report.html").read_text()
    assert main(["predict", "model", "new.txt"]) == 2
    assert "--model module:make" in capsys.readouterr().err
    assert main(["predict", "model", "new.txt", "--model", "ours:make"]) == 0
    assert "0,sport," in capsys.readouterr().out


WIDTH = 4


def test_a_run_is_kept_under_every_value_that_its_factory_reads(tmp_path, monkeypatch):
    class Config:
        def __init__(self, width):
            self.width = width

        def make(self, num_nodes, num_classes):
            return self.width

    def key(model, **options):
        return run_key(TextGraphClassifier(model, **options))

    def by_global(num_nodes, num_classes):
        return WIDTH

    before = key(by_global)
    monkeypatch.setitem(globals(), "WIDTH", 8)
    assert key(by_global) != before
    assert key(Config(1).make) == key(Config(1).make) != key(Config(2).make)
    assert len({key(lambda n, c, *, width=width: width) for width in (1, 2)}) == 2
    assert key(lambda n, c: 1) != key(lambda n, c: 2)
    (vectors := tmp_path / "vectors.txt").touch()
    before = key("texting", encoder=vectors)
    os.utime(vectors, (0, 0))
    assert key("texting", encoder=vectors) != before


def test_a_run_is_kept_under_the_file_that_defines_its_factory(tmp_path):
    file = tmp_path / "net.py"
    source = """
from dataclasses import dataclass

@dataclass
class Config:
    width: int = {}

def make(n, c):
    return Config().width or make(n, c)
"""
    keys = []
    for width in (1, 1, 20):
        file.write_text(source.format(width))
        sys.modules.pop(str(file.resolve()), None)
        keys.append(run_key(TextGraphClassifier(f"{file}:make")))
    assert keys[0] == keys[1] != keys[2]


def test_a_run_of_code_without_source_is_not_kept(tmp_path):
    with pytest.warns(UserWarning, match="Going on without it"):
        assert RunStore(tmp_path).path(TextGraphClassifier(eval("lambda n, c: 1"))) is None


def test_two_files_of_one_name_are_two_modules(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "net.py").write_text(f"def make(n, c): return {name!r}")
    assert [resolve(f"{tmp_path / name}/net.py:make")[1](0, 0) for name in "ab"] == ["a", "b"]


def test_an_option_goes_to_the_models_that_take_it():
    found = compare(SAMPLE, ["sgc", "text-gcn"], seeds=1, model_options={"max_epochs": 2})
    assert [runs[0]["epochs"] for runs in found.runs.values()] == [5, 2]


def test_a_pipeline_gets_several_labels_as_a_matrix():
    texts = [f"{text} {row}" for row, text in enumerate(["red car", "red", "car", "sky"] * 9)]
    corpus = Corpus(texts, [["r", "c"], ["r"], ["c"], []] * 9)
    pipeline = make_pipeline(CountVectorizer(), OneVsRestClassifier(LinearSVC()))
    assert compare(corpus, [pipeline], seeds=1).runs["Pipeline"][0]["accuracy"] == 1
