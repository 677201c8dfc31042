"""No command loses a user's file, or leaves a mixture of two runs."""

import json

import pandas as pd
import pytest

from tests.storage.disks import full_disk
from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import compare
from tg_textgraph.cli import main
from tg_textgraph.taxonomy import CoRel, Taxonomy
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.text import sample_corpus

COMPARE = "compare --sample --models svm --seeds 1 --quiet --out out"
ASSIGN = "assign docs.csv --taxonomy topics.txt --encoder none --min-fit 0 --quiet --out out"
TRAIN = "train --sample --val-size 0 --quiet --out out"


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": sample_corpus().texts}).to_csv("docs.csv", index=False)
    (tmp_path / "topics.txt").write_text("team match\nrecipe\nmarket\nresearchers\n")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["comparison.tex", "comparison.json"])
def test_compare_stops_at_a_users_file(out, name, capsys):
    (out / name).write_text('{"mine": 1}')
    assert main(COMPARE.split()) == 2
    assert f"{name} was not written by this command" in capsys.readouterr().err
    assert files(out) == {out / name: b'{"mine": 1}'}


def test_a_full_disk_costs_compare_no_scores(out, capsys):
    with full_disk(10):
        status = main(COMPARE.split())
    printed = capsys.readouterr()
    assert status == 2
    assert "Accuracy" in printed.out
    assert f"Cannot write {out / 'comparison.json'}" in printed.err
    with pytest.warns(UserWarning, match="not saved|Going on"), full_disk(10):
        found = compare(sample_corpus(), ["svm"], seeds=1, out=out)
    assert found.runs["svm"][0]["accuracy"] > 0.5


@pytest.mark.parametrize(
    ("command", "result"), [(ASSIGN, "Fit nowhere"), (f"{TRAIN} --predictions p.csv", "Accuracy")]
)
def test_a_full_disk_leaves_the_earlier_run_whole(out, capsys, command, result):
    assert main(command.split()) == 0
    (out.parent / "topics.txt").write_text("players\noven\nshares\nscientists\n")
    before = files(out.parent)
    capsys.readouterr()
    with full_disk(8000):
        status = main(command.split())
    printed = capsys.readouterr()
    assert status == 2
    assert f"Cannot write {out / 'model.json'}" in printed.err
    assert result in printed.out
    assert files(out.parent) == before


def test_an_edited_model_and_edited_predictions_are_kept(out):
    command = f"{TRAIN} --predictions p.csv".split()
    assert main(command) == 0
    state = json.loads((out / "model.json").read_text())
    state["labels"]["classes"][0] = "renamed"
    (out / "model.json").write_text(json.dumps(state))
    (out.parent / "p.csv").write_text("checked by hand")
    assert main(command) == 0
    assert (out.parent / "p-reviewed-1.csv").read_text() == "checked by hand"
    assert TextGraphClassifier.load(out / "model-reviewed-1").classes_[0] == "renamed"
    assert TextGraphClassifier.load(out).classes_[0] == "business"
    assert len(list(out.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("place", ["out/taxonomy.json", "downloaded.json"])
def test_a_rerun_keeps_moves_and_descriptions(out, monkeypatch, place):
    """The review is saved over the result, or comes back as the seeds of a second run."""
    monkeypatch.setattr(CoRel, "fit", lambda self, corpus, seeds, **edits: read_tree(seeds))
    command = ["taxonomy", "docs.csv", "--out", "out", "--seeds"]
    assert main([*command, "topics.txt"]) == 0
    tree = Taxonomy.load(out / "taxonomy.json")
    tree.move("recipe", "market")
    tree["market"].description = "Written by the reviewer"
    tree.save(place)
    if place == "downloaded.json":
        assert main([*command, place]) == 0
    for _ in range(2):
        assert main([*command, "topics.txt"]) == 0
    assert Taxonomy.load(sorted(out.glob("taxonomy-reviewed-*.json"))[-1]) == tree
