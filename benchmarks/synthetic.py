"""A seeded, synthetic corpus of any size, with a Zipfian vocabulary that keeps growing."""

from pathlib import Path

import numpy as np

WORDS_PER_DOCUMENT = 100
_SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]
_RANKS = 20_000_000
_TOPICAL = 0.25


def spell(rank: int) -> str:
    rest, syllable = divmod(rank, len(_SYLLABLES))
    return _SYLLABLES[syllable] + (spell(rest) if rest else "x")


def write_corpus(path: Path, documents: int, test: int, classes: int = 20, seed: int = 0) -> None:
    """A TSV file of ``documents`` training rows and then ``test`` test rows.

    A word's frequency falls as its rank to the power 1.15. Each class owns every n-th word past
    the hundredth, and a share of a document's rarer tokens are moved to its class's nearest word.
    """
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        file.write("split\tlabel\ttext\n")
        for start in range(0, documents + test, 10_000):
            labels = random.integers(classes, size=min(10_000, documents + test - start))
            lengths = random.poisson(WORDS_PER_DOCUMENT, len(labels))
            ranks = (
                (1 - random.random(lengths.sum()) * (1 - _RANKS**-0.15)) ** (-1 / 0.15)
            ).astype(int)
            moved = (ranks > 100) & (random.random(len(ranks)) < _TOPICAL)
            ranks = np.where(moved, ranks - ranks % classes + np.repeat(labels, lengths), ranks)
            distinct, tokens = np.unique(ranks, return_inverse=True)
            words = np.array([spell(rank) for rank in distinct.tolist()], object)[tokens]
            for row, text in enumerate(np.split(words, np.cumsum(lengths)[:-1])):
                split = "train" if start + row < documents else "test"
                file.write(f"{split}\tclass {labels[row]}\t{' '.join(text)}\n")
