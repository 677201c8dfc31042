import csv
import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.text import read_corpus

TEXTS = ['one, "two"; three', "café\nau lait", "NA", "x\u0085y\u2028z", "=SUM(A1)"]
LABELS = ["1", "01", "NA", "None", None]


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="corpus.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    "name", ["a.csv", "a.CSV", "a.csv.gz", "a.tsv", "a.jsonl", "a.jsonl.gz", "a.parquet", "a.xlsx"]
)
def test_every_table_format_gives_texts_and_labels_as_written(tmp_path, name):
    table, path = pd.DataFrame({"text": TEXTS, "label": LABELS}), tmp_path / name
    if "jsonl" in name:
        table.to_json(path, orient="records", lines=True, force_ascii=False)
    elif "parquet" in name:
        table.to_parquet(path)
    elif "xlsx" in name:
        pytest.importorskip("python_calamine")
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"note": ["see next sheet"]}).to_excel(book, sheet_name="About")
            table.to_excel(book, sheet_name="Data", index=False, startrow=2)
            book.sheets["Data"]["A8"].data_type = "s"
    else:
        table.to_csv(path, sep="\t" if "tsv" in name else ",", index=False)
    corpus = read_corpus(path)
    assert (corpus.texts, corpus.labels, corpus.ids) == (TEXTS, LABELS, list("01234"))


@pytest.mark.parametrize(
    "content",
    [
        "text;label\nred, ripe;a\nblue;b\n",
        "text\tlabel\r\nred, ripe\ta\r\nblue\tb",
        "text|label\rred, ripe|a\rblue|b\r",
        '\ufeff"TEXT ",Label\n"red, ripe",a\nblue,b\n',
        'My reviews\n\nExported,today\ntext,label\n"red, ripe",a\nblue,b\n',
        "```csv\ntext;label\nred, ripe;a\nblue;b\n```\n",
        "Description;my export\ntext;label\nred, ripe;a\nblue;b\n",
        "sep=;\ntext;label\nred, ripe;a\nblue;b\n",
        'text, label\n"red, ripe", a\nblue, b\n',
        'label, text\na, "red, ripe"\nb, blue\n',
        'text,label,\n\n"red, ripe",a,\n  \nblue,b,\n,,\n',
        'Category,extra,Review Text\na,1,"red, ripe"\nb,2,blue\n',
        'text,label\n"red, ripe",a\ntext,label\nblue,b\n',
    ],
)
def test_tables_as_people_save_them(read, content):
    corpus = read(content)
    assert (corpus.texts, corpus.labels) == (["red, ripe", "blue"], ["a", "b"])


@given(
    st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=5),
    st.sampled_from(",;|"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read_corpus(path).texts == texts


def test_a_cell_of_a_megabyte_is_one_document(read):
    text = "word,\n" * 200_000
    assert read(f'text,label\n"{text}",a\nshort,b\n').texts == [text, "short"]


@pytest.mark.parametrize(
    "texts", [['"Hi" she said', '"open'], ['"It opens here', "plain", 'and closes here"']]
)
def test_quotes_in_a_raw_tsv_file_are_text(read, texts):
    assert read("text\tlabel\n" + "".join(f"{t}\ta\n" for t in texts), "a.tsv").texts == texts


def test_plain_lines_break_only_at_line_ends(read):
    corpus = read("text\r\n\r\na\u0085b\u2028c, d\nlast", "a.txt")
    assert corpus.texts == ["text", "a\u0085b\u2028c, d", "last"]
    assert read("Text\tLabel\nred\ta\n", "a.txt").labels == ["a"]


def test_json_keys_may_be_missing_and_numbers_stay_as_written(read):
    lines = ['{"text": ["a", "b"]}', '{"Text": "c", "label": 1.50}', "", '{"label": true}']
    corpus = read("\n".join(lines), "a.jsonl")
    assert (corpus.texts, corpus.labels) == ([["a", "b"], "c", ""], [None, "1.50", "true"])


def test_whole_numbers_in_typed_files_lose_their_point(tmp_path):
    pd.DataFrame({"text": list("abc"), "label": [1, None, -1]}).to_parquet(tmp_path / "a.parquet")
    assert read_corpus(tmp_path / "a.parquet").labels == ["1", None, "-1"]


def test_options_name_other_columns(read):
    corpus = read(
        "k,label,kind,part\n7,hello,a,test\n",
        text_column="label", label_column="KIND", split_column="part", id_column="k",
    )  # fmt: skip
    assert (*corpus.ids, *corpus.texts, *corpus.labels, *corpus.splits) == (
        "7",
        "hello",
        "a",
        "test",
    )
    bare = read("ham\thi, you\nspam\twin\n", "sms", format="tsv", header=False,
                text_column="2", label_column="1")  # fmt: skip
    assert (bare.texts, bare.labels) == (["hi, you", "win"], ["ham", "spam"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    content = "text,label\nGröße,a\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).texts == ["Größe"]


def test_accents_stored_two_ways_are_one_label(read):
    assert read("text,label\na,cafe\u0301\nb,café\n").labels == ["cafe\u0301"] * 2


def test_class_folders_with_and_without_splits(tmp_path):
    for name in ["train/b/1.txt", "train/a/2", "test/a/deep/3.txt", "train/a/.DS_Store"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "README").write_text("not a document")
    with pytest.warns(UserWarning, match="README"):
        corpus = read_corpus(tmp_path)
    assert corpus.texts == corpus.ids == ["test/a/deep/3.txt", "train/a/2", "train/b/1.txt"]
    assert (corpus.labels, corpus.splits) == (list("aab"), ["test", "train", "train"])
    assert read_corpus(tmp_path / "train").labels == ["a", "b"]
    (tmp_path / "train/a/2").write_bytes(b"caf\xe9")
    with pytest.raises(InputError, match=r"in a.2 is not UTF-8.*--encoding"):
        read_corpus(tmp_path / "train")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no documents"),
        ("a.csv", "text,label\n", "no documents"),
        ("a.csv", "foo;bar\n1;2\n", "'foo', 'bar'.*--text-column"),
        ("a.csv", "body,abstract\n1,2\n", "'body', 'abstract' could each"),
        ("a.csv", "text,label\nred, ripe,a\n", "row 1 has 3 cells"),
        ("a.csv", 'text,label\n"open,a\nnext,b\n', "quotes"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "Line 2"),
        ("a.jsonl", json.dumps([["a"]]), "not an object"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 99, mtime=0)[:-9], "damaged"),
        ("a.parquet", "text", "Parquet"),
        ("a.xlsx", "text", "workbook"),
        ("a.docx", "text", "--format"),
    ],
)
def test_unusable_files_are_named_with_the_cause(read, name, content, message):
    if name.endswith("xlsx"):
        pytest.importorskip("python_calamine")
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_data_that_spells_column_names_is_not_the_header(read):
    assert read("message,type\ngood,pos\ncomment,topic\n").texts == ["good", "comment"]


def test_a_record_with_an_empty_text_keeps_its_place(read):
    assert read('{"text": "a"}\n{"text": ""}\n{"text": "c"}', "a.jsonl").texts == ["a", "", "c"]


def test_a_json_key_may_appear_late_unless_it_changes_a_column(read):
    early = '{"content": "a"}\n' * 5000
    assert read(early + '{"content": "b", "Label": "x"}', "a.jsonl").labels[-2:] == [None, "x"]
    with pytest.raises(InputError, match=r"'text' first appears .* text_column \(--text-column"):
        read(early + '{"text": "b"}', "a.jsonl")
