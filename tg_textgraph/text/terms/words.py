"""The grouping of spellings into words, and a guess at each word's part of speech.

Both use the corpus alone, so there is no tagger to download. A few English function words show
where noun phrases open and close, and every other word is judged by the words around it.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, Self

import numpy as np

from tg_textgraph.text.terms.abbreviations import find_definitions
from tg_textgraph.text.terms.sentences import TOKEN, Sentences
from tg_textgraph.text.tokenize import english_stop_words

DETERMINERS = {"the", "a", "an", "their", "its", "our", "his", "her", "this", "these"}
PREPOSITIONS = {
    "about", "after", "against", "among", "as", "at", "before", "between", "by", "during", "for",
    "from", "in", "including", "into", "like", "of", "on", "through", "under", "via", "with",
    "within", "without",
}  # fmt: skip
AUXILIARIES = {
    "are", "be", "been", "can", "could", "had", "has", "have", "is", "may", "not", "was", "we",
    "were", "will",
}  # fmt: skip
CLOSERS = {"", *".,;:()?!", "and", "or", "such", "that", "to", "which", "who"}
_MORE_STOP_WORDS = {
    "also", "although", "another", "certain", "current", "different", "documented", "due", "e",
    "eg", "eight", "eighteen", "either", "eleven", "especially", "etc", "even", "every", "existing",
    "fifteen", "fifty", "five", "forty", "four", "fourteen", "g", "given", "however", "hundred",
    "ie", "known", "many", "modern", "much", "nine", "nineteen", "often", "one", "particularly",
    "per", "previous", "proposed", "recent", "seven", "seventeen", "several", "since", "six",
    "sixteen", "sixty", "subsequent", "suspected", "ten", "thirteen", "thirty", "thousand", "three",
    "thus", "toward", "towards", "twelve", "twenty", "two", "upon", "various", "versus", "vs",
    "well", "whereas", "whether", "whose", "would", "yet",
}  # fmt: skip

#: The endings of plurals, each with the ending of its singular.
PLURALS = (
    ("ies", "y"), ("s", ""), ("es", ""), ("es", "is"), ("ices", "ex"), ("ices", "ix"),
    ("ves", "f"), ("ves", "fe"), ("men", "man"), ("children", "child"),
    ("mice", "mouse"), ("i", "us"),
)  # fmt: skip
_JOINERS = re.compile(r"['’]s$|['’\-‐‑]")
# An abbreviation is read everywhere as the long form that has this share of its definitions.
_DOMINANT_SHARE = 0.7
_NOT_STORED = ("sentences", "_number")


class Words:
    """The corpus's tokens as normalised words. The word at a position is ``keys[ids[position]]``.

    A key is lower-case and singular, without hyphens or a possessive, and with an abbreviation
    spelled out. A term's key is the concatenation of its words' keys. So "pre-training",
    "pretraining" and "pre training" have the same key, and so do "acute MI" and "acute myocardial
    infarctions".
    """

    def __init__(self, sentences: Sentences, names: Iterable[str] = ()) -> None:
        """Analyse the sentences. ``names`` are a user's terms, which count as known nouns."""
        self.sentences = sentences
        lower = [spelling.lower() for spelling in sentences.spellings]
        stop_words = english_stop_words() | _MORE_STOP_WORDS | PREPOSITIONS | AUXILIARIES
        is_plain = np.array([len(s) < 2 or not s.isupper() for s in sentences.spellings])

        def among(words: Iterable[str]) -> np.ndarray:
            return np.array(list(map(set(words).__contains__, lower)))

        def per_token(flags: np.ndarray) -> np.ndarray:
            return flags[sentences.ids]

        # A hyphenated word is a stop word if all its parts are, as in "twenty-one".
        is_stop = np.array([stop_words.issuperset(spelling.split("-")) for spelling in lower])
        has_letter = np.array([any(map(str.isalpha, spelling)) for spelling in lower])
        self.is_function = per_token(is_stop & is_plain)
        self.is_content = per_token(has_letter) & ~self.is_function
        #: For each token, whether the previous one can open a noun phrase (``opened``), and whether
        #: the next one can close it (``closed``).
        self.opened = np.roll(per_token(among(DETERMINERS | PREPOSITIONS)), 1)
        self.opened |= per_token(~is_plain)  # An acronym takes no article, as in "it uses TCP".
        self.closed = np.roll(per_token(among(CLOSERS | PREPOSITIONS | AUXILIARIES)), -1)

        forms, form_of = np.unique(np.array(list(map(_plain, lower)), object), return_inverse=True)
        form_ids = per_token(form_of)
        frequency = np.bincount(form_ids, minlength=len(forms))

        def share(flags: np.ndarray) -> np.ndarray:
            return np.bincount(form_ids[flags], minlength=len(forms)) / (frequency + 2)

        after_auxiliary = share(np.roll(per_token(among(AUXILIARIES)), 1))
        takes_object = share(np.roll(per_token(among(DETERMINERS)), -1))
        is_participle = np.array([form.endswith(("ed", "ly")) and len(form) > 6 for form in forms])
        self.is_content &= (takes_object < 0.15)[form_ids]
        #: For each token, whether it can be the last word of a term.
        self.is_noun = self.is_content & ((after_auxiliary < 0.1) & ~is_participle)[form_ids]

        # A plural is read as its singular only where that is a noun: "news" is not "new".
        nouns = (share(self.closed) >= 0.15) | (frequency < 10)
        self._nouns = dict(zip(forms[nouns], frequency[nouns].tolist(), strict=True))
        self._frequency = dict(zip(forms, frequency.tolist(), strict=True))
        for name in names:
            last = _plain(("", *_tokens(name))[-1].lower())
            if self._singular(last) == last:
                self._nouns[last] = len(sentences.ids)

        self._number: dict[str, int] = defaultdict(count().__next__)
        self.ids = per_token(np.array([self._number[self._key(s)] for s in sentences.spellings]))
        self.is_abbreviation = np.zeros(len(self.ids), bool)
        self._long_forms = self._spell_out_abbreviations()
        self.keys = list(self._number)

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NOT_STORED}

    @classmethod
    def from_state(cls, state: dict[str, Any], sentences: Sentences) -> Self:
        self = cls.__new__(cls)
        vars(self).update(state, sentences=sentences)
        return self

    def keys_of(self, name: str) -> list[str]:
        """Return the keys that a user's term may stand for, the likeliest first."""
        tokens = _tokens(name)
        readings = [
            "".join(self._long_forms.get(token, self._key(token)) for token in tokens),
            "".join(self._key(token.lower()) for token in tokens),
            "".join(self._long_forms.get(t.upper(), _plain(t.lower())) for t in tokens),
        ]
        return list(dict.fromkeys(readings))

    def _key(self, spelling: str) -> str:
        if spelling.isupper():  # An all-capital word such as AIDS is not a plural.
            return _plain(spelling.lower())
        first, _, last = spelling.lower().rpartition("-")
        return _plain(first) + self._singular(_plain(last)) or spelling

    def _singular(self, word: str) -> str:
        for plural, singular in PLURALS:
            if word.endswith(plural) and not word.endswith("ss") and len(word) > 3:
                candidate = word.removesuffix(plural) + singular
                # A much rarer singular is probably a typing error or another word.
                if 100 * self._nouns.get(candidate, 0) > self._frequency.get(word, 0):
                    return candidate
        return word

    def _spell_out_abbreviations(self) -> dict[str, str]:
        """Replace each abbreviation by its long form, and return the dominant long forms.

        A definition in the same document wins over the one that dominates the corpus.
        """
        sentences = self.sentences
        keys = list(self._number)
        meanings: dict[str, Counter[str]] = defaultdict(Counter)
        local = {}
        for start, stop in find_definitions(sentences):
            short = sentences.spellings[sentences.ids[stop + 1]].removesuffix("s")
            meaning = "".join(keys[word] for word in self.ids[start:stop])
            meanings[short][meaning] += 1
            local[sentences.documents[sentences.of(np.asarray(start))], short] = meaning
        dominant = {
            short: meaning
            for short, counts in meanings.items()
            for meaning, times in counts.most_common(1)
            if times >= _DOMINANT_SHARE * counts.total()
        }
        shorts = [spelling.removesuffix("s") for spelling in sentences.spellings]
        positions = np.flatnonzero(np.array([s in meanings for s in shorts])[sentences.ids])
        documents = sentences.documents[sentences.of(positions)]
        for position, document in zip(positions.tolist(), documents.tolist(), strict=True):
            short = shorts[sentences.ids[position]]
            if long_form := local.get((document, short), dominant.get(short)):
                self.ids[position] = self._number[long_form]
                self.is_abbreviation[position] = True
        self.is_content |= self.is_abbreviation
        self.is_noun |= self.is_abbreviation
        return dominant


def _plain(lower: str) -> str:
    return _JOINERS.sub("", lower) or lower


def _tokens(name: str) -> list[str]:
    return TOKEN.findall(unicodedata.normalize("NFKC", name).replace("_", " "))
