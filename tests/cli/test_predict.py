import csv
import io
import subprocess
import sys

import pytest

from tg_textgraph import TextGraphClassifier
from tg_textgraph.cli import main
from tg_textgraph.text import sample_corpus


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    assert main(["train", "--sample", "--quiet", "--out", str(folder)]) == 0
    return folder


def test_a_new_process_streams_every_row_in_order_with_one_warning(model, tmp_path):
    texts = [*sample_corpus().texts, "?"] * 40  # More than one chunk.
    with (tmp_path / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Text"], *zip(texts)])
    command = [sys.executable, "-m", "tg_textgraph", "predict", model, tmp_path / "new.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    classifier = TextGraphClassifier.load(model)
    with pytest.warns(UserWarning, match="40 of 4840"):
        probabilities = classifier.predict_proba(texts)
    expected = [
        [str(row), classifier.classes_[shares.argmax()], f"{shares.max():.4f}"]
        for row, shares in enumerate(probabilities)
    ]
    assert list(csv.reader(io.StringIO(done.stdout))) == [["id", "label", "confidence"], *expected]
    assert (done.stderr.count("\n"), "40 of 4840" in done.stderr) == (1, True)
    assert (model / "report.html").is_file()


def test_several_labels_from_a_table_and_back(tmp_path, capsys):
    rows = [
        ("red apple", "fruit; red"),
        ("green apple", "fruit"),
        ("red car", "red;car"),
        ("old car", "car"),
    ]
    distinct = [(f"{text} {number}", labels) for number in range(6) for text, labels in rows]
    with (tmp_path / "a.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("text", "labels"), *distinct])
    corpus, out = str(tmp_path / "a.tsv"), str(tmp_path / "model")
    assert main(["train", corpus, "--label-separator", ";", "--out", out]) == 0
    assert "100.00%" in capsys.readouterr().out
    assert main(["predict", out, corpus]) == 0
    labels = [row[1] for row in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert labels[1:5] == ["fruit|red", "fruit", "car|red", "car"]


@pytest.mark.parametrize(
    ("folder", "content", "message"),
    [
        ("absent", "text\nhi\n", "no model.json"),
        ("", "a,b\n1,2\n", "No text column"),
        ("", "text\n", "no documents"),
    ],
)
def test_bad_input_prints_no_rows(model, tmp_path, capsys, folder, content, message):
    (tmp_path / "a.csv").write_text(content)
    assert main(["predict", str(model / folder), str(tmp_path / "a.csv")]) == 2
    out, err = capsys.readouterr()
    assert (out, message in err) == ("", True)


def test_exact_labels_from_a_file_return_as_given(tmp_path, capsys):
    labels = ["1", "01", "NA", "None", "Spam ", "spam"]
    texts = ["apple", "engine", "violin", "granite", "tulip", "falcon"]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        rows = [*zip(texts, labels, strict=True)] * 5
        csv.writer(file).writerows([("text", "label"), *rows, ("apple", "")])
    corpus, out = str(tmp_path / "a.csv"), str(tmp_path / "model")
    assert main(["train", corpus, "--out", out, "--exact-labels"]) == 0
    assert "'Spam ', 'spam'" in capsys.readouterr().err
    assert main(["predict", out, corpus]) == 0
    found = [row["label"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]
    assert found == [*labels * 5, "1"]


def test_the_default_model_predicts_without_torch_or_numba(tmp_path):
    assert main(["train", "--sample", "--topics", "3", "--quiet", "--out", str(tmp_path)]) == 0
    (tmp_path / "new.txt").write_text("The striker scored in the match.\n")
    program = (
        "import sys; from tg_textgraph.cli import main; main(sys.argv[1:]);"
        "print(sorted({'torch', 'numba', 'torch_geometric'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", program, "predict", tmp_path, tmp_path / "new.txt"]
    _, row, imported = subprocess.check_output(command, text=True).splitlines()
    assert (row.split(",")[1], imported) == ("sport", "[]")
