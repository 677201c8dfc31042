"""Which language a corpus is written in."""

from collections import Counter
from collections.abc import Sequence

from tg_textgraph.text.corpus import Document, plain_texts

_SAMPLES = 60
# A short text is often mistaken, so each sample joins neighbouring documents up to this length.
_CHARACTERS = 600
_MOST_JOINED = 20


def main_language(texts: Sequence[Document]) -> str:
    """Return the ISO 639 code of the commonest language in an even sample of the texts."""
    from py3langid import classify

    starts = range(0, max(len(texts), 1), len(texts) // _SAMPLES + 1)
    samples = (plain_texts(list(texts[start : start + _MOST_JOINED])) for start in starts)
    votes = Counter(classify(" ".join(sample)[:_CHARACTERS].lower())[0] for sample in samples)
    return votes.most_common(1)[0][0]
