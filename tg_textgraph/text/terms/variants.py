"""A key that the usual English spellings of one name share."""

import re
import unicodedata

# Each is applied to words of some length alone, because it would join short ones: "four" and "for".
_RULES = [
    (r"(?<=\w{3})our", "or"),
    (r"[ao]e(?=\w{3})", "e"),
    (r"(?<=\w{3}[iy])s(?=e|ing|ation)", "z"),
    (r"(?<=\w\w[bt])re(?=s?\b)", "er"),
    (r"(?<=\w{3})ll", "l"),
    (r"(?<=\w{3})(?<=og)ue", ""),
    (r"(?<=\w{3})ence", "ense"),
    (r"gh(?=[aeiou])", "g"),
    (r"(?<=\w\w)ph", "f"),
]


def variant_key(name: str) -> str:
    """Return the name in lower case, without accents, and in one form of British or US spelling.

    Example:
        >>> pairs = ["yoghurt yogurt", "Crêpe crepe", "anaemia anemia", "fibre fiber", "four for"]
        >>> [len(set(map(variant_key, pair.split()))) for pair in pairs]
        [1, 1, 1, 1, 2]
    """
    key = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name.lower()))
    for pattern, replacement in _RULES:
        key = re.sub(pattern, replacement, key)
    return key
