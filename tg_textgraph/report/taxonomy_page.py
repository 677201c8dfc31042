"""A taxonomy as one self-contained HTML page, in which it can be reviewed."""

import hashlib
import json

from tg_textgraph._files import StrPath
from tg_textgraph.report.filed_documents import filed_documents
from tg_textgraph.report.pages import write_page
from tg_textgraph.taxonomy import Filing, Taxonomy
from tg_textgraph.taxonomy.io.assembly import MAX_DEPTH
from tg_textgraph.text.terms.words import PLURALS


def save_taxonomy_page(
    taxonomy: Taxonomy,
    path: StrPath,
    title: str = "Taxonomy",
    filing: Filing | None = None,
    *,
    earlier: Taxonomy | None = None,
) -> None:
    """Write an HTML page on which the tree can be searched, edited and downloaded.

    Args:
        filing: A filing under that taxonomy. The page then shows each topic's count, its typical
            and its doubtful documents, and the documents that fit nowhere.
        earlier: The result of the run before. The page marks the nodes that were added since.
    """
    stored = taxonomy.to_dict()
    new = set(map(id, taxonomy.added_since(earlier))) if earlier else set()
    data = {
        "taxonomy": stored,
        # A browser keeps the edits under this hash, so they are applied to no other tree.
        "hash": hashlib.sha256(json.dumps([title, stored]).encode()).hexdigest(),
        # The page's key for a topic is its position, counted from 1.
        "new": [key for key, node in enumerate(taxonomy, 1) if id(node) in new],
        "filing": filed_documents(filing) if filing else None,
        "plurals": PLURALS,
        "maxDepth": MAX_DEPTH,
    }
    write_page("taxonomy.html", path, title=title, taxonomy=taxonomy, data=data)
