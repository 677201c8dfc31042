"""Files that could be misread: each gives the right rows, or a message that names the cause."""

import io
import json

import openpyxl
import pandas as pd
import pytest

from tg_textgraph import InputError
from tg_textgraph.text import read_corpus, stream_corpus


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
    path = write(tmp_path, {"a.csv": 'label,text\na,"open\nb,closed"\nb,third\n'})
    with pytest.raises(InputError, match=r"--format quoted.*--format unquoted"):
        read_corpus(path)
    assert read_corpus(path, format="quoted").texts == ["open\nb,closed", "third"]
    assert read_corpus(path, format="unquoted").texts == ['"open', 'closed"', "third"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "separator", "text"),
    [
        ("a.tsv", "\t", "The soup was cold\n\tand so was the bread"),
        ("a.csv", ",", "The soup was cold\nThanks, a guest"),
        ("a.csv", ";", "One\nTwo; three\nFour; five"),
    ],
)
def test_a_quoted_line_break_is_part_of_its_text(tmp_path, name, separator, text):
    table = pd.DataFrame({"id": [1, 2], "text": [text, "plain"]})
    for columns in (["id", "text"], ["text"]):
        table[columns].to_csv(tmp_path / name, sep=separator, index=False)
        assert read_corpus(tmp_path / name).texts == [text, "plain"]


def test_a_last_row_of_totals_is_no_document(tmp_path):
    path = write(tmp_path, {"a.csv": "term,count\ntotal,3\nkale,4\nTotal,7\n"})
    with pytest.warns(UserWarning, match="1 of totals"):
        assert read_corpus(path, text_column="term").texts == ["total", "kale"]


def test_a_table_saved_as_txt_is_a_table_or_is_refused(tmp_path):
    assert read_corpus(write(tmp_path, {"a.txt": "text,label\none,a\n"})).labels == ["a"]
    with pytest.raises(InputError, match=r"--format csv.*--format lines"):
        read_corpus(write(tmp_path, {"a.txt": "review,stars\nfine,5\n"}))


def test_sheets_that_fit_equally_well_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("May", "June"):
            pd.DataFrame({"text": ["x"], "label": ["a"]}).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read_corpus(tmp_path / "a.xlsx")


def test_a_readme_and_a_licence_do_not_outvote_a_table(tmp_path):
    write(tmp_path, {"data.csv": "text\none\n", "README.md": "About", "LICENSE": "MIT"})
    assert read_corpus(tmp_path).texts == ["one"]


def test_another_column_does_not_stand_in_for_the_one_trained_on(tmp_path):
    with pytest.raises(InputError, match=r"'subject'.*'body'.*--text-column"):
        next(stream_corpus(write(tmp_path, {"a.csv": "body\none\n"}), trained_on=["subject"]))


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
