"""Sentences, and their tokens with punctuation kept."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from typing import Any

import numpy as np

from tg_textgraph.text.corpus import Document, plain_texts

# A hyphenated word is one token, and so is a number such as 1,200.5.
TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+(?:['’\-‐‑][^\W_]+)*|\S")

_ABBREVIATIONS = "al approx cf dr e.g eq fig i.e mr mrs st u.s vs"
# PDF extractors leave glyph numbers behind. Number 173 is a hyphen at the end of a line.
_LINE_HYPHEN = re.compile(r"(?:\(cid:173\)|\u00ad)\s*")
_GLYPH = re.compile(r"\(cid:\d+\)")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
# A sentence is cut after 2,000 characters, at a space if possible, because sentences are later
# encoded and quoted whole.
_PART = re.compile(r"\S.{0,1999}(?= |$)|\S{2000}")
# Punkt knows only the Latin script's marks, and needs a space after them.
_OTHER_BREAK = re.compile(r"\n\s*\n|(?<=[。！？।؟])")


def split_sentences(documents: Iterable[Document]) -> tuple[list[Document], np.ndarray]:
    """Return the sentences, and the document number of each. Every document has at least one."""
    sentences: list[Document] = []
    counts = []
    for text in plain_texts(documents):
        found = _split(text, _OTHER_BREAK) or [""]
        sentences += found
        counts.append(len(found))
    return sentences, np.repeat(np.arange(len(counts)), counts)


def _split(text: str, breaks: re.Pattern[str]) -> list[str]:
    parts = (" ".join(part.split()) for part in breaks.split(text))
    wholes = chain.from_iterable(map(_splitter().tokenize, parts))
    return [sentence for whole in wholes for sentence in _PART.findall(whole)]


@cache
def _splitter() -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    return PunktSentenceTokenizer(parameters)


@dataclass(frozen=True)
class Sentences:
    """A corpus as sentences. Sentence ``s`` has the tokens ``ids[offsets[s]:offsets[s + 1] - 1]``.

    An id is a position in ``spellings``. Id 0, the empty string, ends every sentence.
    """

    texts: list[str]
    documents: np.ndarray
    ids: np.ndarray
    offsets: np.ndarray
    spellings: list[str]

    @classmethod
    def from_documents(cls, documents: Iterable[Document]) -> "Sentences":
        seen: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
        texts = []
        owners = []
        rows = [np.empty(0, np.int32)]
        for number, document in enumerate(documents):
            text = document if isinstance(document, str) else " ".join(document)
            text = _GLYPH.sub(" ", _LINE_HYPHEN.sub("", unicodedata.normalize("NFKC", text)))
            tokens = []
            for sentence in _split(text, _PARAGRAPH_BREAK):
                texts.append(sentence)
                owners.append(number)
                tokens += [*TOKEN.findall(sentence), ""]
            rows.append(np.fromiter(map(seen.__getitem__, tokens), np.int32))
        ids = np.concatenate(rows)
        offsets = np.concatenate([[0], np.flatnonzero(ids == 0) + 1])
        return cls(texts, np.array(owners, np.int64), ids, offsets, list(seen))

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Return the number of the sentence that contains each token position."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def spell(self, start: int, stop: int) -> list[str]:
        return [self.spellings[spelling] for spelling in self.ids[start:stop]]

    def span(self, start: int, stop: int) -> tuple[int, int]:
        """Return the character offsets of the tokens ``start:stop`` in their sentence's text."""
        sentence = int(self.of(np.asarray(start)))
        tokens = list(TOKEN.finditer(self.texts[sentence]))
        first = self.offsets[sentence]
        return tokens[start - first].start(), tokens[stop - first - 1].end()
