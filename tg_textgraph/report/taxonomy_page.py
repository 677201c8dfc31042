"""A taxonomy as one self-contained HTML page, in which it can be reviewed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from itertools import count
from typing import Any

from tg_textgraph._files import StrPath
from tg_textgraph.report.pages import write_page
from tg_textgraph.taxonomy import Filing, Node, Taxonomy

_TYPICAL = 5
_UNFILED_SHOWN = 50
# Explaining a document takes some milliseconds, so above this number the documents are shown
# without their terms.
_MOST_EXPLAINED = 1000


def save_taxonomy_page(
    taxonomy: Taxonomy, path: StrPath, title: str = "Taxonomy", filing: Filing | None = None
) -> None:
    """Write an HTML page on which the tree can be searched, edited and downloaded.

    It shows each node's cluster and evidence. With a ``filing`` under that taxonomy, it also shows
    each node's documents and the unfiled ones.
    """
    data = {"taxonomy": taxonomy.to_dict()}
    more = {}
    if filing:
        data |= _filed(filing, taxonomy)
        groups = list(_unfiled(filing))
        more = {"groups": groups, "unfiled": sum(group["count"] for group in groups)}
    seeds = sum(node.seed for node in taxonomy)
    write_page(
        "taxonomy.html",
        path,
        taxonomy=taxonomy,
        title=title,
        seeds=seeds,
        filing=filing,
        data=data,
        **more,
    )


def _filed(filing: Filing, taxonomy: Taxonomy) -> dict[str, Any]:
    documents = filing.documents()
    shown = {label: _typical(filing, rows) for label, rows in documents.items()}
    explained = sum(map(len, shown.values())) <= _MOST_EXPLAINED
    note = cache(partial(_note, filing, explained))
    nodes = [
        {
            "count": len(documents[label]),
            "typical": [(_start(filing, row), note(row)) for row in shown[label]],
        }
        for label in taxonomy.labels()
    ]
    branches = [asdict(Node(branch.name, terms=branch.terms)) for branch in filing.missing]
    return {"documents": nodes, "branches": branches}


def _typical(filing: Filing, rows: list[int]) -> list[int]:
    """Return the most confident documents, taking one from each of their topics in turn."""
    turns: dict[tuple[str, ...], Iterator[int]] = defaultdict(count)
    return sorted(rows, key=lambda row: next(turns[filing.assignments[row].path]))[:_TYPICAL]


def _note(filing: Filing, explained: bool, row: int) -> str:
    places = filing.places[row]
    terms = filing.terms(row) if explained else []
    note = f"Document {places[0].id}, under {', '.join(str(place.label) for place in places)}"
    return f"{note} for: {', '.join(terms)}" if terms else note


def _unfiled(filing: Filing) -> Iterator[dict[str, Any]]:
    """Yield the unfiled documents in groups: each proposed branch, and then all the rest."""
    rest = {row for row, assignment in enumerate(filing.assignments) if not assignment.path}
    rest -= {row for branch in filing.missing for row in branch.rows}
    groups = [(branch.name, branch.terms, branch.rows) for branch in filing.missing]
    if rest:
        groups.append(("", [], sorted(rest)))
    for name, terms, rows in groups:
        documents = [(filing.corpus.ids[row], _start(filing, row)) for row in rows[:_UNFILED_SHOWN]]
        yield {"name": name, "terms": terms, "count": len(rows), "documents": documents}


def _start(filing: Filing, row: int) -> str:
    text = filing.corpus.texts[row]
    words = text[:2000].split() if isinstance(text, str) else text
    start = " ".join(words[:50])[:500]
    return f"{start} …" if len(words) > 50 else start
