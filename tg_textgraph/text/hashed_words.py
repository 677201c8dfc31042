"""Vocabularies as a saved model holds them, with hashes in place of the words of a single text."""

import hashlib
import re
from collections.abc import Iterable, Sequence

_HASH = re.compile(r"#[0-9a-f]{16}")


def hash_word(word: str, salt: str) -> str:
    """The name that stands for a word in a vocabulary with this salt."""
    content = (salt + word).encode(errors="surrogatepass")
    return "#" + hashlib.blake2b(content, digest_size=8).hexdigest()


def is_hash(name: str) -> bool:
    """Whether a vocabulary's entry has the form that :func:`hash_word` gives."""
    return _HASH.fullmatch(name) is not None


def hide(words: Sequence[str], hidden: Iterable[bool]) -> tuple[list[str], str]:
    """The vocabulary with the marked words hashed, and the salt.

    The salt is a digest of the whole vocabulary, so that no table of hashes serves two models.
    """
    salt = hashlib.sha256("\n".join(words).encode(errors="surrogatepass")).hexdigest()[:32]
    marked = zip(words, hidden, strict=True)
    return [hash_word(word, salt) if mark else word for word, mark in marked], salt


def spell_out(names: Sequence[str], words: Iterable[str], salt: str | None) -> list[str]:
    """The names, with each hash of one of these words replaced by that word."""
    if salt is None:
        return list(names)
    word_of = {hash_word(word, salt): word for word in words}
    return [word_of.get(name, name) for name in names]
