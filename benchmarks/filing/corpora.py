"""The corpora that are filed, each with its tree and its documents' right paths."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.text import Corpus, read_corpus
from tg_textgraph.text.corpus import each_label

TopicPath = tuple[str, ...]

NAMES = Path(__file__).parents[1] / "names"
#: Each corpus's file of edges, and the depth below which the texts would give away the answer.
TREES = {
    "attack_procedures": ("attack_techniques", None),
    "esco_occupations": ("esco_occupations", 4),
    "esco_occupations_fr": ("esco_occupations_fr", 4),
}
#: The corpora that share documents or a tree with another, and are left out of a fit with it.
RELATIVES = {"r8": "r52", "esco_occupations_fr": "esco_occupations"}
_LARGEST_SHARE = 0.4
_MOST_IN_THE_LARGEST = 1000
_MOST_AMONG_FEW = 200
_STEEPNESS = 1.2


class Task(NamedTuple):
    """Some texts, the paths of a tree's topics, and each text's right paths."""

    texts: list[str]
    paths: list[TopicPath]
    true: list[set[TopicPath]]

    @property
    def tree(self) -> dict:
        """The topics as nested dicts."""
        tree: dict = {}
        for path in self.paths:
            level = tree
            for name in path:
                level = level.setdefault(name, {})
        return tree

    def select(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        texts = [self.texts[row] for row in rows]
        return self._replace(texts=texts, true=[self.true[row] for row in rows])

    def sample(self, size: int, seed: int) -> Self:
        return self.select(np.random.default_rng(seed).permutation(len(self.texts))[:size])

    def flat(self) -> Self:
        """Return the task with its leaves as a plain list of names."""
        true = [{path[-1:] for path in own} for own in self.true]
        return self._replace(paths=[path[-1:] for path in self.paths], true=true)

    def under(self, branches: Iterable[str]) -> Self:
        """Return the task with only these first-layer topics in its tree, and all of its texts."""
        kept = set(branches)
        return self._replace(paths=[path for path in self.paths if path[0] in kept])

    def lopsided(self, seed: int) -> Self:
        """Return a sample in which a common leaf has 40% of the rows, and the rest fall off.

        The other leaves are in a random order, and their sizes follow a power of their rank.
        """
        random = np.random.default_rng(seed)
        groups = sorted(self._rows_by_leaf(random).values(), key=len, reverse=True)
        largest = groups.pop(random.integers(max(3, len(groups) // 40)))[:_MOST_IN_THE_LARGEST]
        others = [groups[place] for place in random.permutation(len(groups))]
        weights = np.arange(2, len(others) + 2) ** -_STEEPNESS
        chosen = []
        for group, weight in zip(others, weights, strict=True):
            chosen += [(place + random.random()) / weight for place in range(len(group))]
        wanted = round(len(largest) * (1 - _LARGEST_SHARE) / _LARGEST_SHARE)
        rest = np.concatenate(others)[np.argsort(chosen)[:wanted]]
        return self.select(random.permutation([*largest, *rest]))

    def few_topics(self, count: int, empty: int, seed: int) -> Self:
        """Return a small sample under ``count`` leaves, whose sizes fall off very steeply.

        The last ``empty`` of them have no document.
        """
        random = np.random.default_rng(seed)
        groups = self._rows_by_leaf(random)
        common = sorted(groups, key=lambda path: -len(groups[path]))[: max(count, len(groups) // 4)]
        paths = [common[place] for place in random.permutation(len(common))[:count]]
        paths.sort(key=lambda path: -len(groups[path]))
        rows = [
            row
            for rank, path in enumerate(paths[: count - empty], 1)
            for row in groups[path][: _MOST_AMONG_FEW // rank**2 + 2]
        ]
        return self._replace(paths=paths).select(random.permutation(rows)).flat()

    def _rows_by_leaf(self, random: np.random.Generator) -> dict[TopicPath, list[int]]:
        rows: dict[TopicPath, list[int]] = {}
        for row in random.permutation(len(self.texts)):
            rows.setdefault(min(self.true[row]), []).append(row)
        return rows

    def few_labels(self, each: int, seed: int) -> tuple[list[str | None], np.ndarray]:
        """Return up to so many labels a topic from half of the rows, and the other half's rows."""
        order = np.random.default_rng(seed).permutation(len(self.texts))
        labels: list[str | None] = [None] * len(order)
        seen = Counter[TopicPath]()
        for row in order[1::2]:
            path = min(self.true[row])
            seen[path] += 1
            labels[row] = " > ".join(path) if seen[path] <= each else None
        return labels, order[::2]


@cache
def load(data: Path, name: str) -> Corpus:
    return read_corpus(next(data.glob(f"*/{name}.jsonl.gz")))


def names_of(name: str) -> dict:
    return json.loads((NAMES / f"{name}.json").read_text(encoding="utf-8"))


def paths_by_label(names: dict, above: TopicPath = ()) -> Iterator[tuple[str, TopicPath]]:
    for name, below in names.items():
        if isinstance(below, str):
            yield below, (*above, name)
        else:
            yield from paths_by_label(below, (*above, name))


def task_of(data: Path, name: str) -> Task:
    """Return a corpus under its file of names, under its file of edges, or under its own labels."""
    corpus = load(data, name)
    if (NAMES / f"{name}.json").exists():
        named = dict(paths_by_label(names_of(name)))
        return Task(corpus.texts, [*named.values()], [{named[str(own)]} for own in corpus.labels])
    tree, depth = TREES.get(name, (None, None))
    # ESCO's labels repeat a name where a group has one subgroup, and its table of edges does not.
    true = [
        {tuple(name for name, _ in groupby(path.split(" > ")))[:depth] for path in each_label(own)}
        for own in corpus.labels
    ]
    if tree is None:
        true = [{tuple(name.replace("_", " ") for name in path) for path in own} for own in true]
        return Task(corpus.texts, sorted(set().union(*true)), true)
    paths = [path for path, _ in read_tree(data / "taxonomy" / f"{tree}.tsv.gz").paths()]
    if depth:
        inner = {path[:-1] for path in paths}
        paths = [path for path in paths if path in inner and len(path) <= depth]
    return Task(corpus.texts, paths, true)
