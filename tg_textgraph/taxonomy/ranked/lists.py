"""The seeds written as lists, and how readily a language model continues them with a term.

For ``seafood: oysters, crabs,`` the model expects "shrimp", and for ``Italy: Rome, Milan,`` it
expects "Florence". So it transfers the seeds' relation without being told what that is. Such a
list drifts to things of the right type under another parent, as "Paris" would. So the model is also
asked the other way round, for the parent that follows each term.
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
_A_KIND = "oak: tree,\n"
_NOTHING = "idea"
_MOST_LISTED = 3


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


def reverse_prompt(query: Query, names: Sequence[str]) -> str:
    """Return lines of a child and its parent. A term's own line is to follow them."""
    own = query.families if query.examples else ()
    lines = [f"{names[f.children[0]]}: {names[f.parent]},\n" for f in (*own, *query.others)]
    # The same lines then serve every parent of a tree.
    return _A_KIND + "".join(sorted(lines))


def continuations(
    model: Continue, names: Sequence[str], wanted: Sequence[tuple[Query, np.ndarray]]
) -> list[Columns]:
    """Return the model's features for each query's terms, from one call of the model."""
    asked = [[_questions(query, names, term) for term in terms] for query, terms in wanted]
    pairs = list(dict.fromkeys(pair for rows in asked for row in rows for pair in row))
    answers = dict(zip(pairs, model(pairs), strict=True)) if pairs else {}
    found = []
    for rows in asked:
        chances = np.array([np.concatenate([answers[pair] for pair in row]) for row in rows])
        name, comma, name_anyway, comma_anyway, *reverse = chances.T
        columns = {
            "model name": name,
            "model comma": comma,
            "model name anyway": name_anyway,
            "model comma anyway": comma_anyway,
            "model lift": name - name_anyway,
            "model score": name + comma - (name_anyway + comma_anyway) / 2,
        }
        if reverse:
            columns["model parent"] = reverse[0]
            columns["model parent lift"] = reverse[0] - reverse[2]
        found.append(columns)
    return found


def _questions(query: Query, names: Sequence[str], term: int) -> list[tuple[str, str]]:
    """Return the term after its list and after an unrelated one, and likewise for its parent."""
    pairs = [(prompt(query, names), names[term]), (_UNRELATED, names[term])]
    if query.parent is not None:
        lines = reverse_prompt(query, names)
        pairs += [(f"{lines}{name}:", names[query.parent]) for name in (names[term], _NOTHING)]
    return pairs
