"""Reading a list of terms, with their descriptions if it has any."""

from contextlib import suppress
from pathlib import Path

from tg_textgraph._errors import InputError
from tg_textgraph.text.reading.files import read_corpus

_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
_DESCRIPTIONS = ("description", "definition")


def read_terms(path: Path) -> dict[str, str]:
    """Return each term with its description, which is empty if the file gives none.

    The file has one term a line, or is a table with a ``term`` column. ``#`` starts a comment.
    """
    is_table = path.suffix.lower() in _TABLES
    try:
        if is_table:
            texts = read_corpus(path, text_column="term", labelled=False).texts
        else:
            texts = read_corpus(path, format="lines", labelled=False).texts
    except InputError as error:
        raise InputError(
            f"{path} is no list of terms. Give UTF-8 text with one term a line, or a table with a "
            "'term' column."
        ) from error
    descriptions = [""] * len(texts)
    for column in _DESCRIPTIONS if is_table else ():
        with suppress(InputError):  # The table has no such column.
            corpus = read_corpus(path, text_column="term", labelled=False, keep=[column])
            (descriptions,) = corpus.kept.values()
            break
    terms: dict[str, str] = {}
    for text, description in zip(texts, descriptions, strict=True):
        term = str(text).strip()
        if "\t" in term:
            raise InputError(f"{path}: The line {term!r} has a tab. Give one term a line.")
        if term and not term.startswith("#"):
            terms[term] = terms.get(term) or str(description or "").strip()
    return terms
