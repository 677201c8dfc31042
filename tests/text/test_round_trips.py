"""Random tables in every format and dialect come back as the same rows, whole or in parts."""

import csv
import json
import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.text import read_corpus, stream_corpus

PIECES = [
    "apple",
    "text",
    "label",
    "review",
    "é",
    "東京",
    " ",
    ",",
    ";",
    "\t",
    "|",
    '"',
    "'",
    "\n",
    "1",
    "NA",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda parts: f"a{''.join(parts)}z")
ROWS = st.lists(
    st.tuples(TEXT, st.sampled_from(["yes", "no", "01", "a b", None])), min_size=1, max_size=12
)


def delimited(separator, **options):
    return lambda table, path: table.to_csv(path, sep=separator, index=False, **options)


def as_json(orient, **options):
    return lambda table, path: table.to_json(path, orient=orient, **options)


WRITERS = {
    "comma.csv": delimited(","),
    "semicolon.csv": delimited(";", lineterminator="\r\n", encoding="utf-8-sig"),
    "bar.csv": delimited("|", quoting=csv.QUOTE_ALL),
    "packed.csv.gz": delimited(","),
    "indexed.csv": lambda table, path: table.to_csv(path),
    "tabs.tsv": delimited("\t"),
    "tabs.txt": delimited("\t", lineterminator="\r\n"),
    "lines.jsonl": as_json("records", lines=True),
    "unescaped.jsonl": as_json("records", lines=True, force_ascii=False),
    **{f"{how}.json": as_json(how) for how in ("records", "split", "index", "columns", "table")},
    "table.parquet": lambda table, path: table.to_parquet(path),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False),
}


def rows_of(corpora):
    return [row for corpus in corpora for row in zip(corpus.texts, corpus.labels, strict=True)]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(rows=ROWS, label_first=st.booleans())
def test_a_table_reads_back_exactly(tmp_path_factory, name, rows, label_first):
    table, path = pd.DataFrame(rows, columns=["text", "label"]), tmp_path_factory.mktemp("t") / name
    WRITERS[name](table.iloc[:, ::-1] if label_first else table, path)
    try:
        corpus = read_corpus(path)
    except InputError:
        assert any("\n" in text for text, _ in rows)
        corpus = read_corpus(path, format="quoted")
    assert rows_of([corpus]) == rows


def in_parts(path, count):
    return [rows_of(stream_corpus(path, 7, part=(number, count))) for number in range(count)]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("count", [2, 5])
def test_parts_share_out_every_row_once(tmp_path, name, count):
    rows = [(f'café, "number" {i}' + " more" * (i % 9), f"class {i // 100}") for i in range(300)]
    WRITERS[name](pd.DataFrame(rows, columns=["text", "label"]), tmp_path / name)
    parts = in_parts(tmp_path / name, count)
    assert sorted(row for part in parts for row in part) == sorted(rows)
    assert all(len({label for _, label in part}) == 3 for part in parts)


@given(rows=ROWS, count=st.integers(2, 3))
def test_parts_of_any_csv_file_are_right_or_refused(tmp_path_factory, rows, count):
    path = tmp_path_factory.mktemp("parts") / "a.csv"
    pd.DataFrame(rows := rows * 20, columns=["text", "label"]).to_csv(path, index=False)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = [row for part in in_parts(path, count) for row in part]
    except InputError:
        assert any("\n" in text for text, _ in rows)
    else:
        assert sorted(map(str, found)) == sorted(map(str, rows))


def test_a_part_does_not_read_the_others(tmp_path):
    lines = [json.dumps({"text": f"text {i:05}"}).encode() + b"\n" for i in range(20_000)]
    lines[15_000] = b"\xff" * (len(lines[0]) - 1) + b"\n"
    (tmp_path / "a.jsonl").write_bytes(b"".join(lines))
    failed = 0
    for number in range(4):
        try:
            assert len(rows_of(stream_corpus(tmp_path / "a.jsonl", part=(number, 4)))) > 4000
        except InputError:
            failed += 1
    assert failed == 1


def test_a_folder_of_packed_files_is_shared_out_by_file(tmp_path):
    for i in range(4):
        pd.DataFrame({"text": [f"a {i}", f"b {i}"]}).to_csv(tmp_path / f"{i}.csv.gz", index=False)
    assert [text for text, _ in in_parts(tmp_path, 2)[1]] == ["a 1", "b 1", "a 3", "b 3"]


def test_every_part_chooses_the_columns_that_the_whole_file_does(tmp_path):
    rows = [{"text": "first", "content": "x"}, *[{"content": "y"}] * 200]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert {text for text, _ in in_parts(tmp_path / "a.jsonl", 2)[1]} == {""}
