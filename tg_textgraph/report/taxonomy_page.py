"""A taxonomy as one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from tg_textgraph._files import StrPath
from tg_textgraph.report.pages import write_page
from tg_textgraph.taxonomy import Assignment, Evidence, Filing, Taxonomy

_TYPICAL = 5


def save_taxonomy_page(
    taxonomy: Taxonomy, path: StrPath, title: str = "Taxonomy", filing: Filing | None = None
) -> None:
    """Write a searchable, collapsible tree with each node's cluster and evidence.

    With a ``filing`` under that taxonomy, each node also shows its documents' count, and some.
    """
    documents = filing.documents() if filing else {}
    write_page(
        "taxonomy.html",
        path,
        taxonomy=taxonomy,
        title=title,
        seeds=sum(node.seed for node in taxonomy),
        runs=_runs,
        filing=filing,
        documents=documents,
        typical=lambda name: _typical(filing, documents[name]) if filing else [],
    )


def _typical(filing: Filing, rows: list[int]) -> Iterator[tuple[Assignment, str, list[str]]]:
    """The most confident documents, taking the topics that they are filed under in turn."""
    turns: dict[str | None, Iterator[int]] = defaultdict(count)
    for row in sorted(rows, key=lambda row: next(turns[filing.assignments[row].label]))[:_TYPICAL]:
        text = filing.corpus.texts[row]
        words = text[:2000].split() if isinstance(text, str) else text
        start = " ".join(words[:50])[:500] + " …" * (len(words) > 50)
        yield filing.assignments[row], start, filing.terms(row)


def _runs(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The sentence as runs of plain text, each with the term that follows it."""
    position = 0
    for start, stop in evidence.spans:
        yield evidence.text[position:start], evidence.text[start:stop]
        position = stop
    yield evidence.text[position:], ""
