"""Which mined terms are concepts, and not padded phrases, lone adjectives or vague words."""

from collections.abc import Callable

import numpy as np

from tg_textgraph.taxonomy.ranked.network import Columns
from tg_textgraph.taxonomy.ranked.views import TermViews


def concept_features(views: TermViews, encode: Callable[[list[str]], np.ndarray] | None) -> Columns:
    """Return each term's features from the corpus and, given an encoder, from its outer words."""
    words = [name.split() for name in views.index.names]
    is_phrase = np.array([len(name) > 1 for name in words])
    stems = [views.index.find(" ".join(name[:-1])) for name in words]
    terms = np.arange(len(words))
    shorter = {
        "head": views.head_nouns,
        "stem": [t if s is None else s for t, s in enumerate(stems)],
    }
    columns = dict(views.own) | {"phrase": is_phrase}
    columns["digits"] = np.array([name[0][:1].isdigit() for name in words])
    for role, others in shorter.items():
        columns[f"has {role}"] = found = terms != others
        for view in ("name", "embedding"):
            vectors = views.vectors[view]
            columns[f"{role} {view}"] = (vectors * vectors[others]).sum(axis=1) * found
        for name in ("focus", "frequency"):
            columns[f"{role} {name}"] = views.own[name] - views.own[name][others]
    columns["syntax"] = views.statistics.syntax
    if encode is not None:
        for role, end in {"first word": 0, "last word": -1}.items():
            columns[role] = encode([name[end] for name in words])
        columns["first word"] *= is_phrase[:, None]
        columns["whole name"] = encode(views.index.names)
    return columns
