"""The seeds written as lists, and how readily a language model continues them with a term.

For ``seafood: oysters, crabs,`` the model expects "shrimp", and for ``Italy: Rome, Milan,`` it
expects "Florence". So it transfers the seeds' relation without being told what that is.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tg_textgraph.taxonomy.ranked.features import Query
from tg_textgraph.taxonomy.ranked.network import Columns

#: For each ``(prompt, name)``, the log probabilities of the name and of a comma after it.
Continue = Callable[[list[tuple[str, str]]], np.ndarray]

# A name's probability after this list shows how common the name is anyway.
_UNRELATED = "words: window, idea, river,"
# Seeds without any edge are taken to ask for kinds.
_KINDS = "tree: oak, maple\nvehicle: bus, truck\n"
_MOST_LISTED = 4


def prompt(query: Query, names: Sequence[str]) -> str:
    """Return a line for each other family, and last the parent's own line, which is left open."""

    def listed(terms: Sequence[int]) -> str:
        return ", ".join(names[term] for term in terms)

    if query.parent is None:
        return f"topics: {listed(query.examples)},"
    lines = "".join(
        f"{names[family.parent]}: {listed(family.children[:_MOST_LISTED])}\n"
        for family in query.others
    )
    if query.examples:
        return f"{lines}{names[query.parent]}: {listed(query.examples)},"
    return f"{lines or _KINDS}{names[query.parent]}:"


def continuations(
    model: Continue, names: Sequence[str], wanted: Sequence[tuple[Query, np.ndarray]]
) -> list[Columns]:
    """Return the model's features for each query's terms, from one call of the model."""
    pairs = []
    for query, terms in wanted:
        text = prompt(query, names)
        pairs += [(text, names[term]) for term in terms]
    unrelated = [(_UNRELATED, name) for _, name in pairs]
    chances = model(pairs + unrelated) if pairs else np.zeros((0, 2))
    both = np.hstack(np.split(chances, 2))
    found = []
    for part in np.split(both, np.cumsum([len(terms) for _, terms in wanted]))[:-1]:
        name, comma, name_anyway, comma_anyway = part.T
        found.append({
            "model name": name,
            "model comma": comma,
            "model name anyway": name_anyway,
            "model comma anyway": comma_anyway,
            "model lift": name - name_anyway,
            "model score": name + comma - (name_anyway + comma_anyway) / 2,
        })  # fmt: skip
    return found
