"""A taxonomy as one self-contained HTML page."""

from collections.abc import Iterator

from tg_textgraph._files import StrPath
from tg_textgraph.report.pages import write_page
from tg_textgraph.taxonomy import Evidence, Taxonomy


def save_taxonomy_page(taxonomy: Taxonomy, path: StrPath, title: str = "Taxonomy") -> None:
    """Write a searchable, collapsible tree with each node's cluster and evidence."""
    seeds = sum(node.seed for node in taxonomy)
    write_page("taxonomy.html", path, taxonomy=taxonomy, title=title, seeds=seeds, pieces=_pieces)


def _pieces(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The sentence as runs of plain text, each with the term that follows it."""
    position = 0
    for start, stop in evidence.spans:
        yield evidence.text[position:start], evidence.text[start:stop]
        position = stop
    yield evidence.text[position:], ""
