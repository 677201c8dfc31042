"""Input past a stated limit is refused. benchmarks/limits.py tries the limits at full size."""

import json

import numpy as np
import pytest
import torch

from tg_textgraph import InputError, TextGraphClassifier, _memory
from tg_textgraph.cli import main, train
from tg_textgraph.taxonomy import Taxonomy
from tg_textgraph.taxonomy.io.seeds import read_seeds
from tg_textgraph.text import Corpus, read_corpus, sample_corpus
from tg_textgraph.text.reading import source
from tg_textgraph.text.terms.sentences import Sentences

LONGEST = "a" * 10_000_000


def test_a_document_may_have_ten_million_characters(tmp_path):
    assert Corpus([LONGEST]).texts == [LONGEST]
    with pytest.raises(InputError, match=r"Text 1 is longer.*10,000,000"):
        Corpus(["short", LONGEST + "a"])
    (tmp_path / "book.txt").write_text(LONGEST + "a")
    with pytest.raises(InputError, match=r"book\.txt is longer"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.txt"])
def test_an_endless_line_is_not_read_to_its_end(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "LONGEST_LINE", 1000)
    (tmp_path / name).write_bytes(b"word " * 10_000 + b"\xff")
    with pytest.raises(InputError, match="Line 1 is longer"):
        read_corpus(tmp_path / name)


def test_text_without_full_stops_is_cut_into_sentences_and_loses_nothing():
    text = "the price of oil " * 500 + "x" * 4500
    parts = Sentences.from_documents([text]).texts
    assert max(map(len, parts)) == 2000
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    assert set(" ".join(parts[:-3]).split()) == {"the", "price", "of", "oil"}


def test_a_column_of_ids_is_no_column_of_labels():
    with pytest.raises(InputError, match="2,501 different labels"):
        TextGraphClassifier().fit(["a text"] * 2501, range(2501))


@pytest.mark.parametrize("option", [{"hidden_channels": 10_001}, {"num_layers": 101}])
def test_a_model_has_a_largest_size(option):
    with pytest.raises(InputError, match=next(iter(option))):
        TextGraphClassifier("text-gcn", model_options=option).fit(sample_corpus())


def test_a_model_that_cannot_fit_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(_memory, "available_memory", lambda: 2**30)
    options = {"hidden_channels": 10_000, "num_layers": 100}
    with pytest.raises(InputError, match="--hidden-channels"):
        TextGraphClassifier("text-gcn", model_options=options, device="cpu").fit(sample_corpus())


def test_a_huge_seed_file_is_not_read(tmp_path):
    with (tmp_path / "seeds").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(InputError, match="50 MB"):
        read_seeds(tmp_path / "seeds")


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.jsonl", read_corpus),
        ("seeds", read_seeds),
        ("taxonomy.json", Taxonomy.load),
        ("model.json", lambda path: TextGraphClassifier.load(path.parent)),
    ],
)
def test_json_nested_past_pythons_limit(tmp_path, name, read):
    (tmp_path / name).write_text('{"a":' * 200_000)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_running_out_of_memory_is_a_message(monkeypatch, capsys, library, device):
    def allocate(_):
        if library == "numpy":
            np.empty(2**58, np.uint8)
        torch.empty(2**58, dtype=torch.uint8, device=device)

    monkeypatch.setattr(train, "run", allocate)
    assert main(["train", "--sample"]) == 2
    assert "memory ran out" in capsys.readouterr().err


def test_a_bundle_cannot_name_a_file_outside_its_folder(tmp_path):
    TextGraphClassifier(val_size=0).fit(["red", "blue"], [0, 1]).save(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"weights": "../other"}))
    with pytest.raises(InputError, match="names no file"):
        TextGraphClassifier.load(tmp_path)
