"""The links and names that a model learns from, and those that it reads of a new corpus."""

from collections.abc import Iterator
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph.text.corpus import Corpus, training_labels
from tg_textgraph.text.links import Links


def training_links(
    corpus: Corpus, unlabelled: Corpus | None, transductive: bool
) -> tuple[Links, dict[str, Any]]:
    """Return the links of the rows that are learned from, and what a summary says of them.

    They are checked with the test rows, so that a link to one of those is not called unknown.
    """
    parts = [corpus] if unlabelled is None else [corpus, unlabelled]
    if not any(part.links or part.nodes for part in parts):
        return Links(), {}
    links = corpus.as_links()
    if unlabelled is not None:
        links = links.followed_by(unlabelled.as_links())
    links, counts = links.checked()
    rows = [*training_labels(corpus, transductive), *range(len(corpus), len(links.keys))]
    return links.select(rows), counts | {"id_column": corpus.id_column}


def without_links(corpora: Any) -> Any:
    """Return a stream's corpora, or the function that gives them, but refuse any with links."""

    def checked(parts: Any) -> Iterator[Corpus]:
        for part in parts:
            if isinstance(part, Corpus) and (part.links or part.nodes):
                raise InputError(
                    "A stream holds no graph of documents, so it cannot use links or node "
                    "columns. Leave them out, or train in memory."
                )
            yield part

    if callable(corpora):
        return lambda **options: checked(corpora(**options))
    return checked(corpora)
