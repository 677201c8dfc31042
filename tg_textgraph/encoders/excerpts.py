"""A short text that stands for the part of a long document which follows its opening."""

_EXCERPTS = 4
# An excerpt starts at the next space, if one comes within so many characters.
_LONGEST_WORD = 20


def excerpts(text: str, opening: int) -> str:
    """Return evenly spaced excerpts of what follows the first ``opening`` characters.

    Together they are at most as long as the opening. A rest that is no longer than that is returned
    whole, and one that is shorter than a single excerpt is left out.

    Example:
        >>> excerpts(" ".join(f"w{number}" for number in range(10, 50)), opening=32)
        'w18 w19 w28 w29 w38 w39 w48 w49'
    """
    rest = text[opening:]
    length = opening // _EXCERPTS
    if len(rest) <= opening:
        return rest if len(rest) >= length else ""
    parts = []
    for number in range(_EXCERPTS):
        start = number * (len(rest) - length) // (_EXCERPTS - 1)
        space = text.find(" ", opening + start - 1, opening + start + _LONGEST_WORD)
        start = opening + start if space < 0 else space + 1
        parts.append(text[start : start + length].strip())
    return " ".join(parts)
