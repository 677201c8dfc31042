"""Tokenizers, stop words and stemmers, which turn a text into words."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable
from functools import cache
from importlib import resources
from typing import Any

import regex

from tg_textgraph._errors import InputError, check_choice, listing

Tokenize = Callable[[str], Iterable[str]]

#: A character of a script without spaces between words. U+30FC lengthens a Japanese vowel.
UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc]&&\w]"
_FIRST = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_NEXT = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]"
# Sinhala and Persian have zero-width joiners inside words. The endings are those of C++ and C#.
_WORD = rf"{_FIRST}{_NEXT}*(?:[\u200c\u200d]+{_NEXT}+)*(?:\+\+|#(?![\p{{L}}\p{{N}}]))?"
_PICTURE = r"[\p{Extended_Pictographic}\p{Emoji_Presentation}]"
_EMOJI = rf"(?={_PICTURE})\X"
_TOKEN = regex.compile(rf"({UNSPACED}+)|({_WORD}|{_EMOJI})|(([\p{{P}}\p{{S}}])\4?)\4*", regex.V1)
_TOKEN_V1 = regex.compile(rf"({UNSPACED}+)|({_FIRST}{_NEXT}*|\p{{Emoji_Presentation}})", regex.V1)
_MARKS = regex.compile(
    r"[[\p{P}\p{S}]--\p{Extended_Pictographic}--\p{Emoji_Presentation}]+", regex.V1
)
_ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
_SOFT_HYPHEN = "\u00ad"
# A soft hyphen, and the selectors that draw a symbol as text or as an emoji.
_INVISIBLE = dict.fromkeys(map(ord, f"{_SOFT_HYPHEN}\ufe0e\ufe0f"))
#: Character n-grams are taken from at most this many characters of a word.
LONGEST_WORD = 24
# Punctuation is kept in texts of up to this many characters. It helps to classify a sentence or
# two, but in longer texts it only breaks up phrases.
_LONGEST_WITH_MARKS = 500

_OUTSIDE_PAPER_ALPHABET = re.compile(r"[^A-Za-z0-9(),!?'` ]")


def unicode_tokens(text: str, punctuation: bool = False) -> list[str]:
    """Return the text's lower-cased words, numbers and emoji, in any script, after NFKC.

    Scripts without spaces, such as Chinese, give each character and each adjacent pair.

    With ``punctuation``, a text of up to 500 characters also gives its marks and symbols, and
    ``!!!`` is shortened to ``!!``. Each run of a script without spaces is then a token too, so that
    its character n-grams become features.
    """
    marks = punctuation and len(text) <= _LONGEST_WITH_MARKS
    if text.isascii() and not (marks or "++" in text or "#" in text):
        return text.translate(_ASCII_WORDS).split()
    text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).lower()
    tokens = []
    # Lower-casing İ leaves a combining dot after the i.
    for unspaced, word, mark, _ in _TOKEN.findall(text.replace("i\u0307", "i")):
        if word or (mark and marks):
            tokens.append(word or mark)
        elif unspaced:
            tokens += (parts := _characters_and_pairs(unspaced))
            if punctuation and len(parts) > 3:
                starts = range(0, len(unspaced), LONGEST_WORD)
                tokens += [unspaced[start : start + LONGEST_WORD] for start in starts]
    return tokens


def unicode_tokens_v1(text: str) -> list[str]:
    """Return the text's tokens as builders and models of format version 1 expect them."""
    text = unicodedata.normalize("NFKC", text.replace(_SOFT_HYPHEN, "")).lower()
    found = _TOKEN_V1.findall(text)
    return [t for run, word in found for t in ([word] if word else _characters_and_pairs(run))]


def is_punctuation(word: str) -> bool:
    return not word.isalnum() and bool(_MARKS.fullmatch(word))


def _characters_and_pairs(run: str) -> list[str]:
    tokens = []
    previous = ""
    for character in regex.findall(r"\X", run):
        tokens += [previous + character, character] if previous else [character]
        previous = character
    return tokens


def paper_tokens(text: str) -> list[str]:
    """Return the text's tokens as in the Text GCN paper, which drops non-ASCII letters."""
    text = _OUTSIDE_PAPER_ALPHABET.sub(" ", text)
    for clitic in ("'s", "'ve", "n't", "'re", "'d", "'ll"):
        text = text.replace(clitic, f" {clitic}")
    for mark in ",!()?":
        text = text.replace(mark, f" {mark} ")
    return text.lower().split()


def treebank_tokens(text: str) -> list[str]:
    """Return the text's lower-cased Penn Treebank tokens, from NLTK, sentence by sentence."""
    from nltk.tokenize import PunktSentenceTokenizer, TreebankWordTokenizer

    words = TreebankWordTokenizer()
    sentences = PunktSentenceTokenizer().tokenize(text)
    return [token.lower() for sentence in sentences for token in words.tokenize(sentence)]


TOKENIZERS: dict[str, Tokenize] = {
    "unicode": unicode_tokens,
    "paper": paper_tokens,
    "treebank": treebank_tokens,
    "whitespace": str.split,  # For text that is tokenised already. Letter case is kept.
}


@cache
def english_stop_words() -> frozenset[str]:
    """Return NLTK's 179 English stop words, which the Text GCN paper used."""
    file = resources.files("tg_textgraph.text") / "stopwords-en.txt"
    return frozenset(file.read_text(encoding="utf-8").split())


class Analyzer:
    """A tokenizer, a stop list and a stemmer, resolved from the options that name them."""

    def __init__(
        self,
        tokenizer: Any = "unicode",
        stop_words: str | Collection[str] | None = "english",
        stemmer: Any = None,
    ) -> None:
        self.tokenize = _resolve_tokenizer(tokenizer)
        self._stop_words = _resolve_stop_words(stop_words)
        self._stem = _resolve_stemmer(stemmer)
        own = () if isinstance(stop_words, str) else sorted(self._stop_words)
        if cut := [
            w for w in own if not self._stop_words.issuperset(map(str.lower, self.tokenize(w)))
        ]:
            warnings.warn(f"The tokenizer cuts up these stop words: {listing(cut)}.", stacklevel=4)

    def word(self, token: object) -> str | None:
        """Return the token's normalised and stemmed word, or ``None`` if the token is dropped."""
        if not isinstance(token, str):
            raise InputError(f"Tokens must be strings, but one is {token!r}.")
        word = unicodedata.normalize("NFC", str(token))
        if not word.strip() or word.lower() in self._stop_words:
            return None
        return self._stem(word)


def _resolve_tokenizer(tokenizer: Any) -> Tokenize:
    function = getattr(tokenizer, "tokenize", tokenizer)
    if callable(function):
        return function
    check_choice("tokenizer, unless it is a callable,", tokenizer, TOKENIZERS)
    return TOKENIZERS[tokenizer]


def _resolve_stop_words(stop_words: str | Collection[str] | None) -> frozenset[str]:
    if isinstance(stop_words, str):
        check_choice("stop_words, unless it is a list of words,", stop_words, ["english", None])
        return english_stop_words()
    words = () if stop_words is None else stop_words
    if not isinstance(words, Collection):
        raise InputError(f"stop_words must be a list or a set, not a {type(words).__name__}.")
    return frozenset(unicodedata.normalize("NFC", word).lower() for word in words)


def _resolve_stemmer(stemmer: Any) -> Callable[[str], str]:
    if stemmer is None:
        return str
    function = getattr(stemmer, "stem", stemmer)
    if callable(function):
        return function
    from nltk.stem import SnowballStemmer

    check_choice("stemmer, unless it is a callable,", stemmer, SnowballStemmer.languages)
    return SnowballStemmer(stemmer).stem
