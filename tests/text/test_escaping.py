"""No cell of our CSV files is a formula, and each reads back as it was."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph._files import escape, join_cell, split_cell, unescape
from tg_textgraph.storage.files import write_table
from tg_textgraph.text import read_corpus

CELLS = st.text("'=+-@ \t1.a|\"", max_size=6)


@pytest.mark.parametrize("cell", ["+", "-", "--", "@", "-1", "+1.5e3", "'-1", "'tis", "a=b"])
def test_what_a_spreadsheet_shows_as_it_is_stays_as_it_is(cell):
    assert escape(cell) == cell


@pytest.mark.parametrize("cell", ["=1", "-a1", "@desk", "+1+1", "\t=A1", "--A1", "'-a1"])
def test_a_formula_gets_an_apostrophe(cell):
    assert escape(cell) == f"'{cell}"


@given(CELLS)
def test_escaping_is_one_to_one(cell):
    assert unescape(escape(cell)) == cell


@given(st.lists(CELLS.map(str.strip).filter(bool), min_size=1))
def test_joined_names_split_into_the_same_names(names):
    assert split_cell(join_cell(names), "|") == names


def test_our_own_files_read_back_unchanged_and_other_files_as_written(tmp_path):
    cells = ["-a1", "'-a1", "=A1", "+"]
    header = ["id", "label", "confidence", "text"]
    write_table(tmp_path / "a.csv", (dict.fromkeys(header, cell) for cell in cells), header)
    corpus = read_corpus(tmp_path / "a.csv")
    assert corpus.ids == corpus.labels == corpus.texts == cells
    (tmp_path / "b.csv").write_text("id,text\n-a1,x\n'-a1,y\n")
    assert read_corpus(tmp_path / "b.csv").ids == ["-a1", "'-a1"]
