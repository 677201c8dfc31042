"""Whether two names are spellings of one, as "jewellery" and "jewelry" are."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from tg_textgraph.taxonomy.ranked.network import Columns

#: Names whose letters agree less than this are not read.
LEAST_RATIO = 0.75


def letter_ratio(first: str, second: str) -> float:
    """From 0 to 1, how many letters the names share in order."""
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()


def spelling_features(pairs: Sequence[tuple[str, str]], cosines: np.ndarray) -> Columns:
    """``cosines`` are between the names' vectors."""
    rows = []
    for first, second in pairs:
        words = [re.findall(r"[^\W_]+", name.lower()) for name in (first, second)]
        a, b = (
            "".join(word for word in own if word not in other)
            for own, other in (words, words[::-1])
        )
        edits = [code for code in SequenceMatcher(None, a, b).get_opcodes() if code[0] != "equal"]
        changed = "".join(a[i:j] + b[k:m] for _, i, j, k, m in edits)
        rows.append({
            "ratio": letter_ratio(first, second),
            "ratio of the other words": letter_ratio(a, b),
            "shortest other words": np.log1p(min(len(a), len(b))),
            "letters changed": np.log1p(len(changed)),
            "consonants changed": np.log1p(len(re.sub("[aeiouy]", "", changed))),
            "same consonants": _consonants(first) == _consonants(second),
            "digits changed": any(map(str.isdigit, changed)),
            "same start": a[:2] == b[:2],
            "same end": a[-1:] == b[-1:],
            "words added": min(abs(len(words[0]) - len(words[1])), 2),
        })  # fmt: skip
    return {"cosine": cosines} | {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _consonants(name: str) -> str:
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[aeiouy\W_]", "", name.lower()))
