"""A taxonomy as a SKOS concept scheme, in Turtle."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from tg_textgraph._errors import InputError


def to_turtle(root: Mapping[str, Any], base: str, labels: Iterable[str], evidence: bool) -> str:
    """Return the tree as a SKOS concept scheme in Turtle.

    ``labels`` are the ends of the concepts' IRIs, parents first. With ``evidence``, sentences are
    quoted as examples. A cluster's other terms are related to its topic but are not synonyms, so
    they become hidden labels, which only aid search.
    """
    if not re.fullmatch(r'[A-Za-z][\w+.-]*:[^\x00-\x20<>"{}|^`\\]*', base):
        raise InputError(f"base must start an IRI, as https://example.org/topics/ does: {base!r}.")
    scheme = f"<{base}>"
    ends = iter(labels)

    def concepts(parent: Mapping[str, Any], link: str) -> Iterator[str]:
        for node in parent["children"]:
            iri = f"<{base}{quote(next(ends), safe='', errors='replace')}>"
            facts = [f"{iri} a skos:Concept", f"skos:inScheme {scheme}", link]
            facts.append(f"skos:prefLabel {_literal(node['name'])}")
            facts += [f"skos:altLabel {_literal(alias)}" for alias in node["aliases"]]
            hidden = (t for t in node["terms"] if t not in (node["name"], *node["aliases"]))
            facts += [f"skos:hiddenLabel {_literal(term)}" for term in hidden]
            if node["description"]:
                facts.append(f"skos:definition {_literal(node['description'])}")
            if evidence:
                facts += [f"skos:example {_literal(entry['text'])}" for entry in node["evidence"]]
            yield " ;\n    ".join(facts) + " .\n"
            yield from concepts(node, f"skos:broader {iri}")

    prefix = "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
    header = [prefix, f"{scheme} a skos:ConceptScheme .\n"]
    return "\n".join([*header, *concepts(root, f"skos:topConceptOf {scheme}")])


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # Turtle has all of JSON's string escapes.
