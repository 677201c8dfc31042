"""The links and names that a model learns from, and those that it reads of a new corpus."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.text.corpus import Corpus, training_labels
from tg_textgraph.text.links import Columns, Links
from tg_textgraph.text.reading.columns import column_key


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


def links_for(graph: LinkGraph | None, corpus: Corpus) -> Links | None:
    """Return the corpus's links under the graph's names for them, or ``None`` without a graph.

    A column that the model was not trained with is refused.
    """
    links = _renamed(corpus.links, graph.sources if graph else (), "links")
    nodes = _renamed(corpus.nodes, graph.nodes if graph else (), "node")
    if graph is None:
        return None
    own = corpus.as_links()
    return Links(own.ids, own.keys, links, nodes)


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


def warn_of_unknown(count: int) -> None:
    """Warn of the links of new documents that led nowhere, if there were any."""
    if count:
        warnings.warn(
            f"Skipped the links to ids that the model was not trained with: {count:,} of them.",
            stacklevel=3,
        )


def _renamed(columns: Columns, trained: Collection[str], kind: str) -> Columns:
    """Return the columns by their names in training. A model's only column may have any name."""
    if len(columns) == len(trained) == 1:
        return dict(zip(trained, columns.values(), strict=True))
    names = {column_key(name): name for name in trained}
    if strange := [name for name in columns if column_key(name) not in names]:
        own = f"the {kind} columns {listing(trained)}" if trained else f"no {kind} column"
        raise InputError(f"The model was trained with {own}, so it cannot use {listing(strange)}.")
    return {names[column_key(name)]: cells for name, cells in columns.items()}
