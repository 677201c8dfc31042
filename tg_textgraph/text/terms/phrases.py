"""Phrase mining, which finds the runs of words that are terms, and their positions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tg_textgraph.text.terms.words import Words

_LONGEST = 5
# A term must be a whole noun phrase in at least this share of its occurrences.
_LEAST_WHOLE_SHARE = 0.05
# A phrase must be this many times commoner than chance predicts from its two parts, wherever it is
# cut in two.
_LEAST_COHESION = 5.0


@dataclass
class Occurrences:
    """The places where one term occurs. ``runs`` pairs a length in tokens with start positions."""

    runs: list[tuple[int, np.ndarray]] = field(default_factory=list)
    count: int = 0
    whole: int = 0
    cohesive: bool = False


def mine(words: Words, min_count: int) -> dict[str, Occurrences]:
    """Return the corpus's terms, each as its key with its occurrences.

    A term is frequent and cohesive, ends in a noun, and occurs as a whole noun phrase.
    """
    found: dict[str, Occurrences] = defaultdict(Occurrences)
    for length, starts, cohesion in _repeated_runs(words):
        if len(starts := starts[words.is_noun[starts + length - 1]]):
            first = starts[0]
            entry = found["".join(words.keys[word] for word in words.ids[first : first + length])]
            entry.runs.append((length, starts))
            entry.count += len(starts)
            entry.whole += int((words.opened[starts] & words.closed[starts + length - 1]).sum())
            entry.cohesive |= cohesion >= _LEAST_COHESION
    return {
        key: entry
        for key, entry in found.items()
        if entry.count >= min_count
        and entry.whole >= max(min_count / 4, _LEAST_WHOLE_SHARE * entry.count)
        and entry.cohesive
        and len(key) > 2
    }


def locate(words: Words, key: str) -> Occurrences:
    """Return the occurrences of all runs of tokens whose keys join to form ``key``.

    Runs of only function words are left out, so "are a" does not count as "area".
    """
    entry = Occurrences()
    number = {word: i for i, word in enumerate(words.keys) if word and word in key}

    def extend(starts: np.ndarray | None, length: int, rest: str) -> None:
        if not rest and starts is not None:
            meant = starts[~words.is_function[starts[:, None] + np.arange(length)].all(axis=1)]
            entry.runs.append((length, meant))
            entry.count += len(meant)
        for word in (word for word in number if rest.startswith(word)):
            if starts is None:
                matching = np.flatnonzero(words.ids == number[word])
            else:
                matching = starts[words.ids[starts + length] == number[word]]
            if len(matching):
                extend(matching, length + 1, rest[len(word) :])

    extend(None, 0, key)
    return entry


def segment(terms: Iterable[Occurrences], size: int, first: Iterable[int] = ()) -> np.ndarray:
    """Return non-overlapping mentions of the terms, as rows of ``(start, stop, term)``.

    The text is read from left to right, taking the longest term at each position. No other term may
    overlap an occurrence of the terms whose numbers are in ``first``.
    """
    terms = list(terms)
    longest = np.zeros(size, int)
    term_at = np.zeros(size, int)
    reserved = np.zeros(size, int)
    first = set(first)
    for term in first:
        for length, starts in terms[term].runs:
            reserved[starts[:, None] + np.arange(length)] = 1
    before = np.concatenate([[0], np.cumsum(reserved)])
    for term, occurrences in enumerate(terms):
        for length, starts in occurrences.runs:
            free = (term in first) | (before[starts + length] == before[starts])
            starts = starts[free & (longest[starts] < length)]
            longest[starts] = length
            term_at[starts] = term

    starts = np.flatnonzero(longest)
    taken = []
    reached = 0
    for start, length in zip(starts.tolist(), longest[starts].tolist(), strict=True):
        if start >= reached:
            taken.append(start)
            reached = start + length
    starts = np.array(taken, int)
    return np.stack([starts, starts + longest[starts], term_at[starts]], axis=1)


def _repeated_runs(words: Words) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield the length, start positions and cohesion of each repeated run of content words."""
    starts = np.flatnonzero(words.is_content)
    codes = np.zeros(len(starts), np.int64)
    # For each length and position, the number of occurrences of the run that starts there.
    frequency = np.zeros((_LONGEST + 1, len(words.ids)), np.int32)
    for length in range(1, _LONGEST + 1):
        longer = words.is_content[starts + length - 1]
        starts = starts[longer]
        codes = codes[longer] * len(words.keys) + words.ids[starts + length - 1]
        _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
        frequency[length, starts] = counts[codes]
        repeated = counts[codes] > 1
        starts = starts[repeated]
        codes = codes[repeated]
        if not len(starts):
            return
        grouped = starts[np.argsort(codes, kind="stable")]
        sizes = counts[counts > 1]
        firsts = grouped[np.cumsum(sizes) - sizes]
        cohesion = np.full(len(sizes), np.inf)
        for cut in range(1, length):
            chance = frequency[cut, firsts] / len(words.ids) * frequency[length - cut, firsts + cut]
            cohesion = np.minimum(cohesion, sizes / chance)
        for group, value in zip(np.split(grouped, np.cumsum(sizes)[:-1]), cohesion, strict=True):
            yield length, group, value
