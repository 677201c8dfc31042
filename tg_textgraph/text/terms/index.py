"""A corpus's terms, with the sentences that mention them."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from tg_textgraph.text.corpus import Document
from tg_textgraph.text.terms import phrases
from tg_textgraph.text.terms.sentences import Sentences
from tg_textgraph.text.terms.statement import Statement
from tg_textgraph.text.terms.words import Words

_SPELLINGS_READ = 40
_MENTIONS_READ = 200


class TermIndex:
    """Mines the terms of a corpus: nouns and noun phrases, with their variants merged.

    Terms are numbered from the commonest down.

    Example:
        >>> index = TermIndex(["We ate the sweet potatoes.", "A sweet potato is red."] * 3)
        >>> int(index.counts[index.find("Sweet_Potato")])
        6

    Args:
        texts: The documents, in English.
        min_count: The fewest mentions of a term. By default from 3 to 20, by the corpus's size.
        max_terms: The most terms to keep.
        include: Names that become terms if they occur at all.

    Attributes:
        names: Each term's commonest spelling.
        counts: Each term's mentions. One inside a longer term counts for that term alone.
    """

    def __init__(
        self,
        texts: Iterable[Document] | Sentences,
        *,
        min_count: int | None = None,
        max_terms: int = 20_000,
        include: Sequence[str] = (),
    ) -> None:
        self.sentences = texts if isinstance(texts, Sentences) else Sentences.from_documents(texts)
        self.words = words = Words(self.sentences, include)
        if min_count is None:
            min_count = int(np.clip(len(words.ids) ** 0.5 / 200, 3, 20))
        found, wanted = phrases.mine(words, min_count), set()
        for name in include:
            for key in words.keys_of(name):
                if (occurrences := phrases.locate(words, key)).count:
                    found[key] = occurrences
                    wanted.add(key)
                    break

        # Fragments, which occur only inside longer terms, show once the text is segmented.
        keys = sorted(found)
        mentions = phrases.segment(map(found.__getitem__, keys), len(words.ids))
        counts = dict(zip(keys, np.bincount(mentions[:, 2], minlength=len(keys)), strict=True))
        ranked = sorted(keys, key=lambda key: -counts[key])
        common = {key for key in ranked[:max_terms] if counts[key] >= min_count} | wanted
        self.keys = [key for key in ranked if key in common]
        self._number = {key: term for term, key in enumerate(self.keys)}
        swallowed = [self._number[key] for key in wanted if counts[key] < min_count]
        mentions = phrases.segment(map(found.__getitem__, self.keys), len(words.ids), swallowed)

        self._set_mentions(mentions)
        self.names = [self.spellings(term)[0] for term in range(len(self))]

    def state_dict(self) -> dict[str, Any]:
        """Return the index as a dict of arrays, numbers and strings alone."""
        mentions = np.stack([self.starts, self.stops, self.terms], axis=1).astype(np.int32)
        parts = {"sentences": vars(self.sentences), "words": self.words.state_dict()}
        return parts | {"keys": self.keys, "names": self.names, "mentions": mentions}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = cls.__new__(cls)
        self.sentences = Sentences(**state["sentences"])
        self.words = Words.from_state(state["words"], self.sentences)
        self.keys, self.names = state["keys"], state["names"]
        self._number = {key: term for term, key in enumerate(self.keys)}
        self._set_mentions(state["mentions"].astype(np.int64))
        return self

    def _set_mentions(self, mentions: np.ndarray) -> None:
        #: Per mention, in reading order: its span of tokens, its term and its sentence.
        self.starts, self.stops, self.terms = mentions.T
        self.mention_sentences = self.sentences.of(self.starts)
        self.counts = np.bincount(self.terms, minlength=len(self))
        by_term = np.argsort(self.terms, kind="stable")
        self._mentions = np.split(by_term, np.cumsum(self.counts)[:-1])
        self.in_sentences = self._incidence(self.mention_sentences, len(self.sentences.texts))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, name: str) -> int | None:
        """Return a name's term, in any letter case, number or hyphenation, or else ``None``."""
        return next((self._number[k] for k in self.words.keys_of(name) if k in self._number), None)

    def near_matches(self, name: str) -> list[str]:
        names = {name.lower(): name for name in self.names}
        return [names[n] for n in difflib.get_close_matches(name.lower().replace("_", " "), names)]

    def spellings(self, term: int) -> list[str]:
        """Return the ways that the corpus writes a term, commonest first and abbreviations last."""
        seen: Counter[tuple[bool, str]] = Counter()
        for mention in self.mentions(term, _SPELLINGS_READ):
            start, stop = self.starts[mention], self.stops[mention]
            short = bool(self.words.is_abbreviation[start:stop].any())
            seen[short, " ".join(self.sentences.spell(start, stop))] += (
                1 + self.words.closed[stop - 1]
            )
        ranked = sorted(seen, key=lambda entry: (entry[0], -seen[entry], entry[1].swapcase()))
        distinct: dict[str, str] = {}
        for _, spelling in ranked:
            distinct.setdefault(spelling.lower(), spelling)
        return list(distinct.values()) or [self.keys[term]]

    def longer_phrases(self, term: int) -> list[str]:
        """Return noun phrases of the term and one more word that are too rare to be terms.

        Each occurs in two documents or more, so that none is a quotation. The commonest is first.
        """
        words = self.words
        documents: dict[str, set[int]] = defaultdict(set)
        for mention in self.mentions(term, _MENTIONS_READ):
            start = self.starts[mention]
            stop = self.stops[mention]
            spans = []
            if words.is_noun[start - 1] and words.closed[stop - 1]:
                spans.append((start - 1, stop))
            if words.is_noun[stop] and words.closed[stop]:
                spans.append((start, stop + 1))
            for span in spans:
                phrase = " ".join(self.sentences.spell(*span))
                documents[phrase].add(self.sentences.documents[self.mention_sentences[mention]])
        ranked = sorted(documents, key=lambda phrase: -len(documents[phrase]))
        # A longer proper name is another thing, as Florence Nightingale is.
        common = [p for p in ranked if len(documents[p]) > 1 and not p.istitle()]
        return [phrase for phrase in common if self.find(phrase) is None]

    def mentions(self, term: int, limit: int | None = None) -> np.ndarray:
        """Return the numbers of a term's mentions, or of up to ``limit`` evenly spread ones."""
        mentions = self._mentions[term]
        return mentions if limit is None else mentions[:: len(mentions) // limit + 1]

    def companions(self, term: int) -> np.ndarray:
        """Return an array that counts, for every term, the sentences shared with this one."""
        sentences = np.unique(self.mention_sentences[self.mentions(term)])
        shared = self.in_sentences[sentences].sum(axis=0)
        shared[term] = 0
        return shared

    def cooccurrences(self, first: int, second: int, limit: int) -> list[tuple[int, int]]:
        """Return up to ``limit`` pairs of the terms' mentions in one sentence, closest first."""
        a, b = self.mentions(first), self.mentions(second)
        _, in_a, in_b = np.intersect1d(
            self.mention_sentences[a], self.mention_sentences[b], return_indices=True
        )
        a, b = a[in_a], b[in_b]
        gaps = np.maximum(self.starts[a] - self.stops[b], self.starts[b] - self.stops[a])
        return [(a[i], b[i]) for i in np.argsort(gaps, kind="stable")[:limit]]

    def statements(self, first: int, second: int, limit: int) -> list[Statement]:
        """Return up to ``limit`` sentences that mention both terms, each with the terms' spans."""
        return [self.statement(*mentions) for mentions in self.cooccurrences(first, second, limit)]

    def statement(self, first: int, second: int) -> Statement:
        """Return the sentence of two mentions, with the span of each."""
        return Statement(*self.quote(first), self.quote(second)[1])

    def quote(self, mention: int) -> tuple[str, tuple[int, int]]:
        """Return a mention's sentence, and its character span there."""
        text = self.sentences.texts[self.mention_sentences[mention]]
        return text, self.sentences.span(self.starts[mention], self.stops[mention])

    def in_documents(self) -> sparse.csr_array:
        """Return a sparse matrix of documents by terms, with 1 where the document has the term."""
        documents = self.sentences.documents
        return self._incidence(documents[self.mention_sentences], documents.max(initial=-1) + 1)

    def _incidence(self, rows: np.ndarray, height: int) -> sparse.csr_array:
        entries = np.ones(len(rows), np.int32), (rows, self.terms)
        return sparse.csr_array(entries, shape=(height, len(self))).sign()
