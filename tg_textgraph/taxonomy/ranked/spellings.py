"""Whether two names are spellings of one, as "jewellery" and "jewelry" are."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from tg_textgraph.taxonomy.ranked.network import Columns

_LEAST_RATIO = 0.7


def are_alike(first: str, second: str) -> bool:
    """Return whether the words that the names do not share have mostly the same letters."""
    return _ratio(*_other_words(first, second)) >= _LEAST_RATIO


def spelling_features(pairs: Sequence[tuple[str, str]], cosines: np.ndarray) -> Columns:
    """Return named columns that compare the letters of each pair of names.

    ``cosines`` are between the names' vectors, and become a column too.
    """
    rows = []
    for first, second in pairs:
        a, b = _other_words(first, second)
        edits = [code for code in SequenceMatcher(None, a, b).get_opcodes() if code[0] != "equal"]
        changed = "".join(a[i:j] + b[k:m] for _, i, j, k, m in edits)
        rows.append({
            "ratio": _ratio(first, second),
            "ratio of the other words": _ratio(a, b),
            "shortest other words": np.log1p(min(len(a), len(b))),
            "letters changed": np.log1p(len(changed)),
            "consonants changed": np.log1p(len(re.sub("[aeiouy]", "", changed))),
            "same consonants": _consonants(first) == _consonants(second),
            "digits changed": any(map(str.isdigit, changed)),
            "prefix added": a != b and bool(a and b) and (a.endswith(b) or b.endswith(a)),
            "same start": a[:2] == b[:2],
            "same end": a[-1:] == b[-1:],
            "words added": min(abs(first.count(" ") - second.count(" ")), 2),
        })  # fmt: skip
    return {"cosine": cosines} | {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _consonants(name: str) -> str:
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[aeiouy\W_]", "", name.lower()))


def _other_words(first: str, second: str) -> tuple[str, str]:
    """Return two strings: each name's words that the other lacks, run together."""
    a, b = (re.findall(r"[^\W_]+", name.lower()) for name in (first, second))
    return "".join(w for w in a if w not in b), "".join(w for w in b if w not in a)


def _ratio(first: str, second: str) -> float:
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()
