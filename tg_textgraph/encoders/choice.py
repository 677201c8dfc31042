"""The sentence encoder that reads a corpus, where the user has named none."""

from collections.abc import Sequence

from tg_textgraph.text.corpus import Document
from tg_textgraph.text.language import is_english

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def encoder_for(texts: Sequence[Document]) -> str:
    """Return the English encoder's name for English texts, and else the multilingual one's."""
    return ENGLISH if is_english(texts) else MULTILINGUAL
