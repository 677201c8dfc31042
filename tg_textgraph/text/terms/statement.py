"""A relation statement: the input of the relation classifier."""

import re
from typing import NamedTuple, Self

from tg_textgraph._errors import InputError
from tg_textgraph.text.terms.words import PLURALS


class Statement(NamedTuple):
    """A sentence, and the character spans of two terms in it."""

    text: str
    first: tuple[int, int]
    second: tuple[int, int]

    @classmethod
    def of(cls, text: str, first: str, second: str) -> Self:
        """Return a sentence with two terms' spans, in any letter case, number or hyphenation.

        One term may be part of the other. A term's exact spelling is preferred to another form.
        """

        def places(term: str) -> list[tuple[int, int]]:
            return [
                match.span()
                for pattern in _patterns(term)
                for match in re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE)
            ]

        for a in places(first):
            for b in places(second):
                if a[1] <= b[0] or b[1] <= a[0]:
                    return cls(text, a, b)
        raise InputError(f"{text!r:.80} does not hold both {first!r} and {second!r}.")

    @classmethod
    def bare(cls, first: str, second: str) -> Self:
        """Return the statement "first and second.", for two terms that share no sentence."""
        text = f"{first} and {second}."
        return cls(text, (0, len(first)), (len(text) - 1 - len(second), len(text) - 1))


def _patterns(term: str) -> list[str]:
    """Return a pattern for a term as it is spelled, and patterns for its other forms."""
    forms = [term]
    for plural, singular in PLURALS:
        for ending, other in ((singular, plural), (plural, singular)):
            if term.lower().endswith(ending) and len(term) > 1:
                forms.append(term[: len(term) - len(ending)] + other)
    words = (re.split(r"[\s_-]+", form.strip()) for form in forms if len(form) > 2)
    return [re.escape(term), *(r"[\s_-]*".join(map(re.escape, parts)) for parts in words)]
