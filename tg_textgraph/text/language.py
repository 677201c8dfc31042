"""Which languages a corpus is written in."""

from collections import Counter
from collections.abc import Sequence

from tg_textgraph.text.corpus import Document, plain_texts

_SAMPLES = 60
# A short text is often mistaken, so each sample joins neighbouring documents up to this length.
_CHARACTERS = 600
_MOST_JOINED = 20
_FEWEST_LETTERS = 20
_NEARLY_ALL = 0.8


def language_shares(texts: Sequence[Document]) -> dict[str, float]:
    """Return each language's share of an even sample of the texts, by its code, commonest first."""
    from py3langid import classify

    votes = Counter[str]()
    for start in range(0, len(texts), len(texts) // _SAMPLES + 1):
        sample = " ".join(plain_texts(list(texts[start : start + _MOST_JOINED])))[:_CHARACTERS]
        if sum(map(str.isalpha, sample)) >= _FEWEST_LETTERS:
            votes[classify(sample.lower())[0]] += 1
    return {code: count / votes.total() for code, count in votes.most_common()}


def is_english(texts: Sequence[Document]) -> bool:
    """Return whether nearly all of the texts are in English, or are too short to tell."""
    shares = language_shares(texts)
    return not shares or shares.get("en", 0) >= _NEARLY_ALL
