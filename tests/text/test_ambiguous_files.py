"""Files that could be misread: each gives the right rows, or a message that names the cause."""

import io
import json

import openpyxl
import pandas as pd
import pytest

from tg_textgraph import InputError
from tg_textgraph.text import read_corpus


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder / next(iter(files))


def test_a_data_row_that_holds_a_column_name_stays_a_document(tmp_path):
    path = write(tmp_path, {"a.csv": "words,kind\nfine,praise\nreview,other\nbad,blame\n"})
    corpus = read_corpus(path, text_column="words", label_column="kind")
    assert corpus.texts == ["fine", "review", "bad"]


def test_a_recurring_header_is_reported_and_may_change_the_order(tmp_path):
    path = write(tmp_path, {"a.csv": 'text,label\none,a\n\ufeff"Label",TEXT\nb,two\n'})
    with pytest.warns(UserWarning, match="1 repeating the header"):
        corpus = read_corpus(path)
    assert (corpus.texts, corpus.labels) == (["one", "two"], ["a", "b"])


def test_a_stray_quote_never_merges_rows_in_silence(tmp_path):
    with pytest.raises(InputError, match="do not pair up"):
        read_corpus(write(tmp_path, {"a.csv": 'text,label\n"open,a\nnext,b\n'}))
    with pytest.warns(UserWarning, match="Quotes join several lines"):
        read_corpus(write(tmp_path, {"a.csv": 'label,text\na,"open\nb,closed"\n'}))


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.csv", "text,label\nx,\"['a', 'b']\"\ny,['b']\nz,\n", [{"a", "b"}, {"b"}, None]),
        ("a.csv", 'text,label\nx,"[1, 0, 1]"\ny,"[0, 1, 0]"\nz,\n', [{"0", "2"}, {"1"}, None]),
        (
            "a.jsonl",
            '{"text":"x","label":[1,0,1]}\n{"text":"y","label":[0,1,0]}\n{"text":"z"}',
            [{"0", "2"}, {"1"}, None],
        ),
        ("a.jsonl", '{"text":"x","label":1}\n{"text":"y","label":1.0}', ["1", "1"]),
        (
            "a.jsonl",
            '{"text":"x","label":[["a","b"]]}\n{"text":"y","label":[["c"]]}',
            ["a > b", "c"],
        ),
        ("a.txt", "__label__a __label__b x\n__label__b y\n", [{"a", "b"}, {"b"}]),
    ],
)
def test_a_form_of_labels_means_the_same_in_every_format(tmp_path, name, content, labels):
    assert read_corpus(write(tmp_path, {name: content})).labels == labels


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    book = openpyxl.Workbook()
    for sheet, text in ((book.active, "old"), (book.create_sheet("New"), "new")):
        sheet.append(["text", "label"])
        sheet.append([text, "a"])
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(path := tmp_path / "a.xlsx")
    assert (read_corpus(path).texts, read_corpus(path, sheet="sheet").texts) == (["new"], ["old"])


def test_a_folder_as_spark_writes_it(tmp_path):
    write(
        tmp_path,
        {
            "_SUCCESS": "",
            "label=a/part-00010.csv": "text\nlast\n",
            "label=a/part-00002.csv": "text\nfirst\n",
        },
    )
    (tmp_path / "label=b").mkdir()
    pd.DataFrame({"text": ["one", "two"]}).to_parquet(tmp_path / "label=b/part-00000.parquet")
    corpus = read_corpus(tmp_path)
    assert (corpus.texts, corpus.labels) == (["first", "last", "one", "two"], list("aabb"))


def test_a_linked_class_folder_is_a_class(tmp_path):
    write(tmp_path, {"corpus/fruit/1.txt": "apple", "elsewhere/2.txt": "car"})
    (tmp_path / "corpus/vehicle").symlink_to(tmp_path / "elsewhere")
    assert read_corpus(tmp_path / "corpus").labels == ["fruit", "vehicle"]


@pytest.mark.parametrize(
    "content", ["text,label\none,a\n", json.dumps([{"text": "one", "label": "a"}])]
)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read_corpus("-").labels == ["a"]
