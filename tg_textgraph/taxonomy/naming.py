"""Naming a group of documents by a term that they use, in any language."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

from tg_textgraph.taxonomy.tree import name_key
from tg_textgraph.text.corpus import Document, plain_texts
from tg_textgraph.text.language import is_english
from tg_textgraph.text.tokenize import UNSPACED, english_stop_words
from tg_textgraph.text.unspaced import with_spaces, without_spaces

Encode = Callable[[list[Document]], np.ndarray]

_CANDIDATES = 60
_TERMS = 10
_CHARACTERS_READ = 3000
_MOST_TERMS = 200_000
_TOKEN = regex.compile(r"\p{L}[\p{L}\p{M}'’-]*\p{M}*|[^\p{L}\s]+")
_UNSPACED = regex.compile(UNSPACED, regex.V1)
_ELISION = regex.compile(r"(?<!\p{L})\p{L}{1,2}['’](?=\p{L})")
_BEFORE_A_NOUN = regex.compile(r"an?|the|this|my|y?our|his|her|their|some|of|for|with|about|in|on")
# Where more of the words inside a sentence are capitalised than this, capitals mark the nouns.
_CAPITALS_OF_GERMAN = 0.2
# A function word is in at least this share of the documents, and they lie at most this far from
# the corpus's centre, on average and beyond chance.
_COMMON = 0.03
_OF_NO_SUBJECT = 0.12
# What is added to a name's cosine with its group, for each unit of these logarithms.
_FROM_TYPICAL = 0.04
_FROM_NOUN = 0.06
_FROM_COLLOCATION = 0.05


class Naming(NamedTuple):
    """``score`` is 1 if the group's documents are the name's nearest, and 0 at chance."""

    name: str
    terms: list[str]
    score: float


class Namer:
    """Names groups of one corpus's documents, and gives no name twice.

    A name is frequent in its group, rarer outside it, and near the group's centroid. It should be
    of nouns, which shows in the words around them in English, and in their capitals in German. Two
    words should be a collocation.
    """

    def __init__(
        self, texts: list[Document], vectors: np.ndarray, encode: Encode, taken: Iterable[str]
    ) -> None:
        self.vectors = vectors
        self.encode = encode
        self.taken = set(map(stem, taken))
        starts = [text[:_CHARACTERS_READ] for text in plain_texts(texts)]
        self._is_english = is_english(texts)
        self._stop_words = set(english_stop_words())
        if not self._is_english:
            starts = [_ELISION.sub("", text) for text in with_spaces(starts)]
            self._stop_words |= _function_words(starts, vectors)
        self._uses = Counter[str]()
        self._uses_as_noun = Counter[str]()
        counter = CountVectorizer(analyzer=self._terms, binary=True, max_features=_MOST_TERMS)
        self.counts = counter.fit_transform([*starts, "filler"])[:-1]
        self.terms = counter.get_feature_names_out()
        words = sum(count for term, count in self._uses.items() if " " not in term)
        has_capitals = self._uses_as_noun.total() > _CAPITALS_OF_GERMAN * words
        self._marks_nouns = self._is_english or has_capitals

    def __call__(self, rows: np.ndarray, among: np.ndarray | None = None) -> Naming | None:
        """Return a name, terms and a score for some documents, or ``None`` if no term fits.

        ``among`` are the rows that the group is to be told apart from, its own included.
        """
        among = np.arange(len(self.vectors)) if among is None else among
        inside, everywhere = (self.counts[r].sum(axis=0).A1 for r in (rows, among))
        lift = (inside / len(rows) + 1e-9) / ((everywhere + 1) / (len(among) + 1))
        typical = inside * np.log(np.maximum(lift, 1)) * (inside > 1)
        best = np.argsort(-typical, kind="stable")[:_CANDIDATES]
        best = np.array([i for i in best if typical[i] and self._is_free(self.terms[i])])
        if not len(best):
            return None
        centroid = self.vectors[rows].mean(axis=0)
        background = self.vectors[among].mean(axis=0)
        direction = normalize([centroid])[0] + normalize([centroid - background])[0]
        names = self.terms[best].tolist()
        written: list[Document] = [without_spaces(name) for name in names]
        encoded = self.encode(written)
        fit = encoded @ direction / 2 + _FROM_TYPICAL * np.log(typical[best])
        fit += list(map(self._form, names))
        order = np.argsort(-fit, kind="stable")
        by_stem: dict[str, str] = {}
        for place in order:
            by_stem.setdefault(stem(names[place]), without_spaces(names[place]))
        terms = list(by_stem.values())[:_TERMS]
        self.taken.add(stem(terms[0]))
        closeness = self.vectors[among] @ encoded[order[0]]
        precision = average_precision_score(np.isin(among, rows), closeness)
        chance = len(rows) / len(among)
        score = max(precision - chance, 0) / max(1 - chance, 1e-9)
        return Naming(terms[0], terms, round(float(score), 3))

    def _is_free(self, term: str) -> bool:
        """Return whether a term names no other group, and has no function word stuck to it."""
        for word in term.split():
            for edge, rest in ((word[0], word[1:]), (word[-1], word[:-1])):
                is_particle = edge in self._stop_words and _UNSPACED.match(edge)
                if is_particle and self._uses[rest] > self._uses[word]:
                    return False
        return stem(term) not in self.taken

    def _form(self, term: str) -> float:
        """Return 0 for a term that is plainly a noun or a fixed phrase, and less for any other."""
        words = term.split()
        uses = self._uses
        together = uses[term] / max(min(uses[word] for word in words), 1)
        form = _FROM_COLLOCATION * np.log(together)
        if self._marks_nouns:
            noun = min(self._uses_as_noun[word] / uses[word] for word in words)
            form += _FROM_NOUN * np.log(min(0.01 + 8 * noun, 1))
        return float(form)

    def _terms(self, text: str) -> list[str]:
        """Return a text's words and pairs of words without stop words, and count their uses."""
        written = _TOKEN.findall(text)
        tokens = [token.lower() for token in written]
        words = [token if self._may_name(token) else "" for token in tokens]
        terms = [*filter(None, words), *(f"{a} {b}" for a, b in pairwise(words) if a and b)]
        self._uses.update(terms)
        for place, word in enumerate(words[1:], 1):
            before = tokens[place - 1]
            if self._is_english:
                is_last = not any(words[place + 1 : place + 2])
                is_noun = is_last and _BEFORE_A_NOUN.fullmatch(before)
            else:
                is_noun = before[0].isalpha() and written[place][0].isupper()
            if word and is_noun:
                self._uses_as_noun[word] += 1
        return terms

    def _may_name(self, token: str) -> bool:
        return len(token) > 1 and token[0].isalpha() and token not in self._stop_words


def _function_words(texts: list[str], vectors: np.ndarray) -> set[str]:
    """Return the common words whose documents are on no subject in particular."""
    counter = CountVectorizer(tokenizer=_TOKEN.findall, token_pattern=None, binary=True)
    holds = counter.fit_transform([*texts, "filler"])[:-1].tocsc()
    documents = holds.sum(axis=0).A1
    common = np.flatnonzero(documents >= _COMMON * len(texts))
    means = holds[:, common].T @ normalize(vectors - vectors.mean(axis=0)) / documents[common, None]
    # The mean of n random vectors of length 1 has a squared length of 1 / n.
    beyond_chance = (means**2).sum(axis=1) - 1 / documents[common]
    return set(counter.get_feature_names_out()[common[beyond_chance < _OF_NO_SUBJECT**2]])


def stem(name: str) -> str:
    """Return a key that a name shares with its plural and its possessive."""
    return regex.sub(r"(ies?|es|['’]?s|y|e)$", "", name_key(without_spaces(name)))
