"""The commands touch only their own files, and say what they did."""

import csv
import io
import json

import pandas as pd
import pytest

from tg_textgraph.cli import main
from tg_textgraph.text import sample_corpus


@pytest.fixture
def table(tmp_path):
    corpus = sample_corpus()
    ids = [f"-row{i}" for i in range(len(corpus))]
    rows = pd.DataFrame(
        {"id": ids, "title": corpus.texts, "description": "nothing", "label": corpus.labels}
    )
    rows.to_csv(path := tmp_path / "corpus.csv", index=False)
    return str(path)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["train"], "report.html"),
        (["train", "--stream"], "report.html"),
        *(
            (["assign", "--taxonomy", "x"], name)
            for name in ("assignments.csv", "missing.csv", "taxonomy.html")
        ),
        *((["taxonomy"], f"taxonomy.{ending}") for ending in ("json", "csv", "ttl", "html")),
    ],
)
def test_a_users_file_under_out_is_not_replaced(tmp_path, table, command, name, capsys):
    (tmp_path / name).write_text("mine")
    assert main([*command, table, "--text-column", "title", "--out", str(tmp_path)]) == 2
    assert f"{name} was not written by this command" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_a_model_remembers_its_column_and_exact_output_keeps_ids(tmp_path, table, capsys):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    flags = [
        "--text-column",
        "title",
        "--predictions",
        str(link),
        "--suspects",
        str(tmp_path / "s.csv"),
    ]
    assert main(["train", table, *flags, "--out", str(tmp_path / "model")]) == 0
    printed = capsys.readouterr()
    assert "fitted again on every row" in printed.out
    assert "\r" not in printed.err
    assert link.is_symlink()
    assert (tmp_path / "real.csv").read_text().splitlines()[1].startswith("'-row0,")

    assert main(["predict", str(tmp_path / "model"), table, "--json", "--keep", "label"]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert rows[0]["id"] == "-row0"
    assert all(row["label"] == row["input_label"] for row in rows)

    (tmp_path / "new.txt").write_text("The striker scored a goal in the match.\n???\n")
    assert (
        main(
            [
                "predict",
                str(tmp_path / "model"),
                str(tmp_path / "new.txt"),
                "--abstain",
                "--top-k",
                "2",
            ]
        )
        == 0
    )
    sure, unsure = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (sure["label"], sure["label_1"], unsure["label"]) == ("sport", "sport", "")
    assert float(sure["confidence_1"]) > float(sure["confidence_2"])
