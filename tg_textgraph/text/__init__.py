"""Corpus reading and tokenisation, independent of graphs and torch."""

from tg_textgraph.text.corpus import Corpus
from tg_textgraph.text.reading.files import read_corpus, sample_corpus, stream_corpus
from tg_textgraph.text.terms.index import TermIndex
from tg_textgraph.text.tokenize import english_stop_words

__all__ = [
    "Corpus",
    "TermIndex",
    "english_stop_words",
    "read_corpus",
    "sample_corpus",
    "stream_corpus",
]
