"""The hashing of words that occur in only one text, so that a saved model does not show them."""

import hashlib
import re
from collections.abc import Iterable, Sequence

_HASH = re.compile(r"#[0-9a-f]{16}")


def hash_word(word: str, salt: str) -> str:
    """Return the salted hash that replaces a word in a saved vocabulary."""
    content = (salt + word).encode(errors="surrogatepass")
    return "#" + hashlib.blake2b(content, digest_size=8).hexdigest()


def is_hash(name: str) -> bool:
    """Return whether a vocabulary's entry has the form that :func:`hash_word` gives."""
    return _HASH.fullmatch(name) is not None


def hide(words: Sequence[str], hidden: Iterable[bool]) -> tuple[list[str], str]:
    """Return the vocabulary with the marked words replaced by hashes, and the salt.

    The salt is a digest of the whole vocabulary, so a precomputed table of hashes cannot be reused
    for another model.
    """
    salt = hashlib.sha256("\n".join(words).encode(errors="surrogatepass")).hexdigest()[:32]
    marked = zip(words, hidden, strict=True)
    return [hash_word(word, salt) if mark else word for word, mark in marked], salt


def spell_out(names: Sequence[str], words: Iterable[str], salt: str | None) -> list[str]:
    """Return the names, with each hash that belongs to one of ``words`` replaced by that word."""
    if salt is None:
        return list(names)
    word_of = {hash_word(word, salt): word for word in words}
    return [word_of.get(name, name) for name in names]
