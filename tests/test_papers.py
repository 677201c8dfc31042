"""The scripts behind docs/papers.md."""

import argparse
import json
from dataclasses import asdict

import pandas as pd
import pytest
from scipy import stats

from benchmarks import model_tables, records, tables
from benchmarks.papers import baselines, publish
from benchmarks.papers.plans import PLANS
from benchmarks.papers.results import Results, interval
from benchmarks.papers.setting import Setting
from benchmarks.publish import fill_tables
from tg_textgraph import TextGraphClassifier
from tg_textgraph.text import sample_corpus


@pytest.fixture
def arguments(tmp_path):
    """The sample corpus stands in for MR."""
    corpus = sample_corpus()
    table = pd.DataFrame({"text": corpus.texts, "label": corpus.labels, "split": corpus.splits})
    table.to_json(tmp_path / "mr.jsonl.gz", orient="records", lines=True)
    return argparse.Namespace(root=tmp_path, data=tmp_path, device="cpu")


def test_the_manual_shows_the_recorded_runs():
    page = publish.PAGE.read_text(encoding="utf-8")
    assert publish.with_tables(page, Results(publish.RECORDED)) == page
    assert publish.with_tables(page, Results(publish.ROOT / "nothing")) != page


def test_the_baselines_tables_show_the_recorded_runs():
    page = model_tables.PAGE.read_text(encoding="utf-8")
    assert fill_tables(page, tables.TABLES, publish.RECORDED) == page
    assert fill_tables(page, model_tables.TABLES, publish.ROOT / "nothing") != page


@pytest.mark.parametrize("name", [name for name in PLANS if name != "grid"])
def test_every_planned_run_is_recorded(name):
    plan, results = PLANS[name], Results(publish.RECORDED)
    for setting in (setting for dataset in plan.datasets for setting in plan.settings(dataset)):
        assert set(plan.seeds_on(setting.dataset)) <= set(results.of(setting)), setting


def test_an_interrupted_experiment_repeats_no_run(tmp_path):
    path, calls = tmp_path / "runs.jsonl", []

    def run(seed):
        calls.append(seed)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return {"accuracy": seed / 10}

    with pytest.raises(KeyboardInterrupt):
        records.run_seeds(path, {"model": "a"}, [0, 1, 2], run)
    records.run_seeds(path, {"model": "a"}, [0, 1, 2], run)
    records.run_seeds(path, {"model": "b"}, [0], run)
    assert calls == [0, 1, 1, 2, 0]
    assert [run["accuracy"] for run in records.read(path, model="a").values()] == [0, 0.1, 0.2]


def test_a_run_by_other_code_is_repeated_and_the_later_one_is_read(tmp_path, monkeypatch):
    for version, accuracy in [("old", 0.1), ("new", 0.2), ("new", 0.3)]:
        monkeypatch.setattr(records, "code_version", lambda version=version: version)
        records.run_seeds(tmp_path / "runs", {}, [0], lambda _, a=accuracy: {"accuracy": a})
    assert records.read(tmp_path / "runs")[0]["accuracy"] == 0.2


@pytest.mark.parametrize(("model", "topics"), [("text-gcn", 0), ("gated-gcn", 3)])
def test_a_setting_is_what_the_preset_trains(arguments, model, topics):
    found = Setting("mr", model, topics=topics).run(arguments, seed=2)
    preset = TextGraphClassifier(model, preset="paper-mr", topics=topics, seed=2, device="cpu")
    corpus = sample_corpus()
    rows = zip(preset.fit(corpus).transduction_, corpus.labels, corpus.splits, strict=True)
    right = [guess == label for guess, label, split in rows if split == "test"]
    assert found["epochs"] == preset.history_.epochs
    assert found["accuracy"] == pytest.approx(sum(right) / len(right))


@pytest.mark.parametrize("model", ["tf-idf-lr", "tf-idf-svm", "sgc"])
def test_each_peer_learns(arguments, model):
    assert baselines.run(model, Setting("mr"), arguments, seed=0)["accuracy"] > 0.7


@pytest.mark.parametrize("after", [[0.91, 0.82, 0.715], [0.95, 0.78, 0.71]])
def test_a_gain_is_bold_when_a_paired_t_test_finds_it(tmp_path, after):
    sides = {Setting("mr", topics=10): after, Setting("mr"): [0.9, 0.8, 0.7]}
    rows = [
        asdict(setting) | {"seed": seed, "accuracy": accuracy}
        for setting, accuracies in sides.items()
        for seed, accuracy in enumerate(accuracies)
    ]
    (tmp_path / "papers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    test = stats.ttest_rel(*sides.values())
    low, high = (100 * end for end in test.confidence_interval())
    text = f"{(low + high) / 2:+.2f} ± {(high - low) / 2:.2f}"
    gain = interval(Results(tmp_path).gains(*([setting] for setting in sides)))
    assert gain == (f"**{text}**" if test.pvalue < 0.05 else text)
