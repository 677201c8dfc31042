"""A relation statement: the input of the relation classifier."""

import re
from typing import NamedTuple, Self

from tg_textgraph._errors import InputError


class Statement(NamedTuple):
    """A sentence, and the character spans of two terms in it."""

    text: str
    first: tuple[int, int]
    second: tuple[int, int]

    @classmethod
    def of(cls, text: str, first: str, second: str) -> Self:
        """Find two terms in a sentence, in any letter case. One may be part of the other."""

        def places(term: str) -> list[tuple[int, int]]:
            pattern = rf"(?<!\w){re.escape(term)}(?!\w)"
            return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]

        for a in places(first):
            for b in places(second):
                if a[1] <= b[0] or b[1] <= a[0]:
                    return cls(text, a, b)
        raise InputError(f"{text!r:.80} does not hold both {first!r} and {second!r}.")

    @classmethod
    def bare(cls, first: str, second: str) -> Self:
        """The least that can be said of two terms, for those that share no sentence."""
        text = f"{first} and {second}."
        return cls(text, (0, len(first)), (len(text) - 1 - len(second), len(text) - 1))
