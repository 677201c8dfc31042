"""Reading a list of terms."""

from pathlib import Path

from tg_textgraph._errors import InputError
from tg_textgraph.text.reading.files import read_corpus

_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")


def read_terms(path: Path) -> list[str]:
    """One term a line, in UTF-8, or a table's ``term`` column. ``#`` starts a comment."""
    is_table = path.suffix.lower() in _TABLES
    column, format = ("term", None) if is_table else (None, "lines")
    try:
        texts = read_corpus(path, text_column=column, labelled=False, format=format).texts
    except InputError as error:
        cause = str(error).partition(" Name ")[0]  # Its remedies are flags for the corpus.
        raise InputError(
            f"{cause} Give UTF-8 text with one term a line, or a table with a 'term' column."
        ) from error
    terms = [str(text).strip() for text in texts]
    if tabbed := [term for term in terms if "\t" in term]:
        raise InputError(f"{path}: The line {tabbed[0]!r} has a tab. Give one term a line.")
    return [term for term in terms if term and not term.startswith("#")]
