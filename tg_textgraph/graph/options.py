"""The options that both kinds of graph take."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, cast

import numpy as np

from tg_textgraph._errors import InputError, check_integer, check_seed, check_stored, without_effect
from tg_textgraph.text.corpus import Corpus, Document, as_corpus
from tg_textgraph.text.hashed_words import hide
from tg_textgraph.text.tokenize import Analyzer, unicode_tokens, unicode_tokens_v1
from tg_textgraph.text.vocabulary import Tokens

MAX_WINDOW = 1000
MAX_TOPICS = 1000

#: The options that may be a user's code.
CODE = ("tokenizer", "stemmer", "relations", "features")
#: The value that a saved file holds in place of such code.
OWN = {"own": True}

Texts = Corpus | Iterable[Document] | Tokens


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """The fixed rules by which a graph tokenises and weighs texts.

    They are no options. A new graph has these defaults, and a stored one keeps the rules that it
    was built under, so that a saved model answers as it did.
    """

    #: Whether the default tokenizer is the basic one, which keeps no marks or symbols.
    basic_tokens: bool = False
    #: Whether the first words count for more in a short text too, as they do in a long one.
    short_texts_have_a_lead: bool = False
    #: Whether a word graph weighs its nodes by a root of the IDF, and not by the IDF itself.
    damped_idf: bool = True
    #: Whether a phrase that has no node counts towards the length of a document's features.
    unknown_phrases_count: bool = True
    #: Whether a function word or a long piece of a word is enough to make a text usable.
    any_part_is_usable: bool = True
    #: The builder's ``topic_scaling``, unless that is given.
    topic_scaling: str = "probability"
    #: Whether a relation among documents is also asked for its weights from a new document.
    relations_both_ways: bool = True

    def __post_init__(self) -> None:
        types = [type(getattr(self, field.name)) is field.type for field in fields(self)]
        check_stored(conventions=all(types))


@dataclass(kw_only=True, eq=False, repr=False)
class GraphOptions:
    """The options that :class:`WordGraph` shares with :class:`TextGraphBuilder`.

    They are described in :class:`TextGraphBuilder`.
    """

    tokenizer: Any = "unicode"
    stop_words: str | Collection[str] | None = "english"
    stemmer: Any = None
    min_count: int | None = None
    max_df: float = 1.0
    max_words: int | None = None
    window: int = 20
    word_edges: bool = True
    min_pmi: float = 0.0
    top_k: int | None = None
    topics: int | str = 0
    seed: int = 0

    conventions_ = Conventions()
    _WORD_EDGE_OPTIONS: ClassVar[tuple[str, ...]] = ("window", "min_pmi", "top_k")
    #: The salt of the hashed words, if the vocabulary is that of a saved model.
    salt_ = cast("str | None", None)
    #: For each word, how many of the documents that contain it are copies of another one.
    repeats_ = cast("Mapping[str, int]", MappingProxyType({}))

    @property
    def analyzer(self) -> Analyzer:
        return Analyzer(self._tokenizer(), self.stop_words, self.stemmer)

    def _tokenizer(self, punctuation: bool = False) -> Any:
        if not isinstance(self.tokenizer, str) or self.tokenizer != "unicode":
            return self.tokenizer
        if self.conventions_.basic_tokens:
            return unicode_tokens_v1
        return partial(unicode_tokens, punctuation=punctuation)

    def tokenize(self, texts: Texts) -> Tokens:
        """Return the texts as word ids, which later calls accept in their place."""
        if isinstance(texts, Tokens):
            return texts
        return Tokens.from_documents(as_corpus(texts).texts, self.analyzer)

    def count_copies(self, copies: list[Document]) -> None:
        """Count the words of duplicate documents, so that saving counts each text once."""
        if copies:
            tokens = self.tokenize(copies)
            counts = np.bincount(tokens.counts().indices, minlength=len(tokens.words))
            self.repeats_ = dict(zip(tokens.words, counts.tolist(), strict=True))

    def stored_words(self, words: list[str], document_frequency: np.ndarray) -> dict[str, Any]:
        """Return ``words`` and ``salt`` for a saved model, with the words of one text hashed."""
        if self.salt_ is not None:
            return {"words": words, "salt": self.salt_}
        repeats = np.array([self.repeats_.get(word, 0) for word in words])
        names, salt = hide(words, document_frequency - repeats <= 1)
        return {"words": names, "salt": salt}

    def check_options(self) -> None:
        check_seed(self.seed)
        check_integer("window", self.window, 2, MAX_WINDOW)
        if self.topics != "auto":
            check_integer('topics, unless it is "auto",', self.topics, 0, MAX_TOPICS)
        self._check_limits("min_count", "max_words", "top_k")
        if not 0 < self.max_df <= 1:
            raise InputError(f"max_df must be a share above 0 and up to 1, not {self.max_df!r}.")
        if not self.min_pmi >= 0:
            raise InputError(f"min_pmi must be 0 or more, not {self.min_pmi!r}.")

    def check_effects(self, names: Iterable[str] | None = None) -> None:
        """Raise an error if an option is set although another one turns it off.

        ``names`` limits the check to some options. Only building calls this, so a saved graph opens
        with whatever options it has.
        """
        idle = self._idle_options()
        for name in idle if names is None else names:
            if name in idle and getattr(self, name) not in self._usual_values(name):
                raise without_effect(name, idle[name])

    def _idle_options(self) -> dict[str, str]:
        """Return the options that would be ignored, each with the reason."""
        if self.word_edges:
            return {}
        return dict.fromkeys(self._WORD_EDGE_OPTIONS, "without word-word edges")

    def _usual_values(self, name: str) -> list[Any]:
        return [getattr(type(self), name)]

    def stored_options(self) -> dict[str, Any]:
        return {f.name: json_option(f.name, getattr(self, f.name)) for f in fields(self)}

    def check_stored_options(self, stored: Mapping[str, Any], names: Iterable[str]) -> None:
        """Raise an error if the state records other values for these options."""
        own = self.stored_options()
        for name in names:
            if stored.get(name, own[name]) != own[name]:
                raise InputError(
                    f"This state was made with {name}={stored[name]!r:.60}, not "
                    f"{own[name]!r:.60}. Load it into a graph with the same options."
                )

    def _check_limits(self, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), 1)


def json_option(name: str, value: Any) -> Any:
    """Return an option's value in a form that JSON can store, with ``OWN`` in place of code."""
    if value is None or isinstance(value, str):
        return value
    if name in CODE:
        return OWN
    if isinstance(value, Collection):
        plain = [json_option(name, item) for item in value]
        return sorted(plain) if name == "stop_words" else plain
    return value.item() if isinstance(value, np.generic) else value
