"""What the taxonomy's page shows of a filing: counts, and a few documents from each place."""

from collections import Counter
from typing import Any

from tg_textgraph.taxonomy import Assignment, Filing
from tg_textgraph.taxonomy.filing.missing import Branch
from tg_textgraph.text.corpus import Corpus, Document

_SHOWN = 5
_UNFILED_SHOWN = 50
# Explaining a document takes some milliseconds, so above this number the documents are shown
# without their terms.
_MOST_EXPLAINED = 2000


def filed_documents(filing: Filing) -> dict[str, Any]:
    """Return the page's data. Topics are given by key, which is their position counted from 1.

    ``topics`` has the shown documents of each topic that has any of its own.
    ``counts`` pairs each set of topics with the number of documents that have just those, so that
    the page can count again after an edit. ``unfiled`` has the groups of the other documents.
    """
    keys = {path: key for key, (path, _) in enumerate(filing.taxonomy.paths(), 1)}
    own: dict[int, list[tuple[int, Assignment]]] = {}
    for row, places in enumerate(filing.places):
        for place in places:
            own.setdefault(keys[place.path], []).append((row, place))
    explained = sum(min(len(found), 2 * _SHOWN) for found in own.values()) <= _MOST_EXPLAINED
    counts = Counter(
        tuple(sorted(keys[place.path] for place in places)) for places in filing.places if places
    )
    return {
        "total": len(filing.places),
        "topics": {key: _topic(filing, found, explained) for key, found in own.items()},
        "counts": list(counts.items()),
        "unfiled": _unfiled(filing),
    }


def _topic(filing: Filing, found: list[tuple[int, Assignment]], explained: bool) -> dict[str, Any]:
    """Return the surest of a topic's own documents and the least sure, with none in both."""
    ranked = sorted(found, key=lambda entry: -entry[1].confidence)
    half = (len(ranked) + 1) // 2

    def shown(row: int, place: Assignment) -> dict[str, Any]:
        # A document's terms explain its likeliest place alone.
        has_terms = explained and place == filing.assignments[row]
        evidence = filing.evidence[row].get(str(place.label)) if filing.evidence else None
        return {
            "row": row,
            "id": place.id,
            "text": _start(evidence or filing.corpus.texts[row]),
            "label": place.label,
            "confidence": round(place.confidence, 4),
            "terms": filing.terms(row) if has_terms else [],
        }

    return {
        "typical": [shown(*entry) for entry in ranked[:half][:_SHOWN]],
        "doubtful": [shown(*entry) for entry in ranked[half:][::-1][:_SHOWN]],
    }


def _unfiled(filing: Filing) -> list[dict[str, Any]]:
    """Return the unfiled documents in groups: each proposed branch, and then all the rest."""
    rest = {row for row, places in enumerate(filing.places) if not places}
    rest -= {row for branch in filing.missing for row in branch.rows}
    branches = [*filing.missing, Branch("", [], sorted(rest), [])]
    return [_group(branch, filing.corpus) for branch in branches if branch.rows]


def _group(branch: Branch, corpus: Corpus) -> dict[str, Any]:
    return {
        "name": branch.name,
        "terms": branch.terms,
        "count": len(branch.rows),
        "documents": [
            {"row": row, "id": corpus.ids[row], "text": _start(corpus.texts[row])}
            for row in branch.rows[:_UNFILED_SHOWN]
        ],
        "children": [_group(child, corpus) for child in branch.children],
    }


def _start(text: Document) -> str:
    words = text[:2000].split() if isinstance(text, str) else text
    start = " ".join(words[:50])
    return f"{start[:500]} …" if len(words) > 50 or len(start) > 500 else start
