"""Abbreviations that a text defines, as in "myocardial infarction (MI)"."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tg_textgraph.text.terms.sentences import Sentences


class Definition(NamedTuple):
    """The position of a definition: its long form is the tokens ``start:stop``.

    The short form is the token ``stop + 1``, after the opening bracket.
    """

    start: int
    stop: int


def find_definitions(sentences: Sentences) -> Iterator[Definition]:
    ids = sentences.ids
    spellings = sentences.spellings
    if "(" not in spellings or ")" not in spellings:
        return
    is_short = np.array([2 <= len(s) <= 10 and sum(map(str.isupper, s)) >= 2 for s in spellings])
    opens = ids[:-2] == spellings.index("(")
    closes = ids[2:] == spellings.index(")")
    for stop in np.flatnonzero(opens & is_short[ids[1:-1]] & closes).tolist():
        short = spellings[ids[stop + 1]].removesuffix("s")
        if length := long_form_length(short, sentences.spell(max(stop - len(short) - 2, 0), stop)):
            yield Definition(stop - length, stop)


def long_form_length(short: str, before: list[str]) -> int:
    """Return how many of the last tokens of ``before`` spell out ``short``, or 0.

    This is the rule of Schwartz and Hearst (2003): the letters appear in order, and the first
    starts a word. Initials are tried first, or "acute lymphatic leukaemia (ALL)" would match
    inside its last words.
    """
    letters = [letter for letter in short.lower() if letter.isalnum()]
    words = []
    for token in reversed(before):
        if not token[:1].isalnum():
            break
        words.append(token.lower())
        initials = [part[0] for word in reversed(words) for part in word.split("-")]
        if initials == letters:
            return len(words)
    for length in range(1, len(words) + 1):
        rest = iter("".join(reversed(words[:length])))
        if next(rest) == letters[0] and all(letter in rest for letter in letters[1:]):
            return length
    return 0
