import csv
import json
import subprocess
import sys

import pytest

from tg_textgraph.cli import main

SMALL = ["--model", "text-gcn", "--hidden-channels", "16", "--max-epochs", "40"]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tg_textgraph", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "numpy", "pandas"}


def test_the_sample_prints_scores_and_a_row_per_class(capsys):
    assert main(["train", "--sample"]) == 0
    out, err = capsys.readouterr()
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines() if line}
    assert float(rows["Accuracy"][0].rstrip("%")) > 90
    assert "Macro-F1" in rows
    assert [rows[name][-1] for name in ("business", "food", "science", "sport")] == ["7"] * 4
    assert "Training" in err


def test_json_is_one_object_and_flags_reach_the_library(capsys, device):
    flags = ["--max-words", "150", "--no-word-edges", "--max-epochs", "3", "--val-size", "0.5"]
    assert main(["train", "--sample", "--json", "--device", str(device), *SMALL, *flags]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["graph"]["words"], summary["graph"]["word_word_edges"]) == (150, 0)
    assert summary["rows"] == {"labelled": 92, "validated": 46, "unlabelled": 0, "test": 28}
    assert (summary["epochs"], summary["device"]) == (3, str(device))
    assert set(summary["seconds"]) == {"build", "train"}


def test_r8_end_to_end_with_the_paper_preset(shared, capsys):
    corpus = str(shared / "classification/r8.jsonl.gz")
    assert main(["train", corpus, "--model", "text-gcn", "--preset", "paper", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["accuracy"] > 0.965
    assert summary["graph"]["word_word_edges"] == 2841760


def test_predictions_cover_every_row_and_stay_text_in_a_spreadsheet(tmp_path):
    corpus, out = tmp_path / "a.csv", tmp_path / "out" / "labels.csv"
    corpus.write_text("id,text,label\n@a,red apple,=SUM(A1)\nb,fast car,-1\nc,old car,\nd,apple,\n")
    assert main(["train", str(corpus), "--predictions", str(out), *SMALL]) == 0
    rows = [row[:2] for row in csv.reader(out.read_text().splitlines())]
    formula = "'=SUM(A1)"
    assert rows == [["id", "label"], ["'@a", formula], ["b", "-1"], ["c", "-1"], ["d", formula]]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (None, [], "no such file"),
        (b"text\nred\nblue\n", [], "--label-column"),
        (b"text,label\nred,a\nblue,a\n", [], "one class only"),
        (b"text,label\ncaf\xe9,a\nblue,b\n", [], "--encoding"),
        (b"text,label\nred,a\nblue,b\n", ["--encoding", "base64"], "base64"),
        (b"text,label\nred,a\nblue,b\n", ["--device", "cuda:99"], "no device"),
        (b"text,label\nred,a\nblue,b\n", ["--dropout", "0.1"], "takes no option 'dropout'"),
        (b"text,label\nred,a\nblue,b\n", [*SMALL, "--dropout", "1"], "dropout must"),
        (b"text,label\nred,a\nblue,b\n", ["--model", "svm"], "skip-gcn"),
        (b"text,label\nred,a\nblue,b\n", ["--max-length", "64"], "no encoder"),
        (b"text,label\nred,a\nblue,b\n", ["--out", "a.csv"], "Cannot write"),
        (
            b"text,label\nred,a\nblue,b\n",
            ["--out", "m", "--predictions", "m/model.json"],
            "its own",
        ),
        (b"text,label\nred,a\nblue,b\n", ["--epochs", "2"], "need --stream"),
        (b"text,label\nred,a\nblue,b\n", ["--stream", "--topics", "2"], "skip-gcn alone"),
        (b"text,label\nred,a\nblue,b\n", ["--stop-words", "absent"], "--stop-words"),
        (b"text,label\nred,a\nblue,b\n", ["--predictions", "a.csv"], "a file of its own"),
        (b"text,label\nred,a\nblue,b\n", ["--predictions", "a.csv/b"], "Cannot write"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(
    tmp_path, monkeypatch, capsys, content, flags, message
):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / "a.csv").write_bytes(content)
    assert main(["train", "a.csv", *flags]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize("topics", [0, 20])
@pytest.mark.parametrize("model", ["text-gcn", "gated-gcn"])
def test_the_four_variants_of_the_gated_paper(capsys, model, topics):
    flags = ["--model", model, "--topics", str(topics), "--preset", "paper-mr", "--json"]
    assert main(["train", "--sample", *flags]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["accuracy"] > 0.8
    assert summary["graph"]["topics"] == len(summary["topic_words"]) == topics
