"""The gold taxonomies, and the rule by which an added edge is judged against them.

MeSH is the US National Library of Medicine's. The Intelligence Task Ontology is OpenBioLink's.
Open English Wordnet follows Princeton WordNet.
"""

import csv
import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import inflect

_INFLECT = inflect.engine()
_WORD_ALIASES = {"cancer": "neoplasm", "tumor": "neoplasm"}
_NAME_ALIASES = {
    "renal disease": "kidney disease",
    "computer vision": "vision process",
    "machine learning": "fundamental ai process",
}


@cache
def _singular(word: str) -> str:
    # inflect would cut the last letter off "abscess", "lupus" and "stenosis".
    word = word if word.endswith(("ss", "us", "is")) else _INFLECT.singular_noun(word) or word
    return _WORD_ALIASES.get(word, word)


@cache
def normalise(name: str) -> str:
    words = re.findall(r"[^\W_]+", " ".join(reversed(name.split(","))).lower())
    name = " ".join(map(_singular, words))
    return _NAME_ALIASES.get(name, name)


class Gold:
    """Parents by child, under normalised names."""

    def __init__(self, edges: list[tuple[str, str]], synonyms: dict[str, str]) -> None:
        self.parents: dict[str, set[str]] = defaultdict(set)
        for parent, child in edges:
            self.parents[normalise(child)].add(normalise(parent))
        self.known = {normalise(name) for edge in edges for name in edge}
        self.synonyms = {normalise(other): normalise(name) for other, name in synonyms.items()}
        self._ancestors: dict[str, set[str]] = {}
        #: By term, its kinds: MeSH's categories or WordNet's fields. No edge is judged by them.
        self.categories: dict[str, set[str]] = defaultdict(set)

    def term(self, name: str) -> str | None:
        """The gold's term for a name, if it has one."""
        name = normalise(name)
        return name if name in self.known else self.synonyms.get(name)

    def ancestors(self, term: str) -> set[str]:
        if term not in self._ancestors:
            found, frontier = set(), {term}
            while frontier := {p for t in frontier for p in self.parents.get(t, ())} - found:
                found |= frontier
            self._ancestors[term] = found - {term}
        return self._ancestors[term]

    def is_clear(self, parent: str, child: str) -> bool:
        """Return whether a true edge holds for the usual senses of its two terms."""
        return True

    def judge(self, parent: str, child: str) -> bool | None:
        """Whether the parent is an ancestor of the child; ``None`` if either is unknown."""
        above, below = self.term(parent), self.term(child)
        return None if above is None or below is None else above in self.ancestors(below)


class WordNet(Gold):
    """A name has the ancestors of all its senses.

    Attributes:
        senses: By normalised name, its synsets.
        fields: By synset, its lexicographer field, such as ``noun.food``.
        names: By synset, its names as WordNet spells them.
        hypernyms: By synset, the synsets just above it.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__([], {})
        synsets = read_rows(folder / "wordnet_noun_synsets.tsv.gz")
        self.fields = {synset: field for synset, field, _ in synsets}
        self.names = {synset: names.split("|") for synset, _, names in synsets}
        self.senses: dict[str, set[str]] = defaultdict(set)
        self.hypernyms: dict[str, set[str]] = defaultdict(set)
        for synset, names in self.names.items():
            for name in names:
                self.senses[normalise(name)].add(synset)
        for parent, child in read_rows(folder / "wordnet_noun_edges.tsv.gz"):
            self.hypernyms[child].add(parent)
            for name in self.names[child]:
                self.parents[normalise(name)] |= self.terms_of([parent])
        self.known = set(self.senses)
        for term, senses in self.senses.items():
            counts = Counter(self.fields[sense] for sense in senses)
            self.categories[term] = {f for f, count in counts.items() if 3 * count >= len(senses)}
        self._above: dict[str, set[str]] = {}

    def terms_of(self, synsets: Iterable[str]) -> set[str]:
        return {normalise(name) for synset in synsets for name in self.names[synset]}

    def above(self, synset: str) -> set[str]:
        """Its hypernyms at any distance."""
        if synset not in self._above:
            parents = self.hypernyms[synset]
            self._above[synset] = parents.union(*map(self.above, parents))
        return self._above[synset]

    def ancestors(self, term: str) -> set[str]:
        if term not in self._ancestors:
            above = set().union(*map(self.above, self.senses[term]))
            self._ancestors[term] = self.terms_of(above) - {term}
        return self._ancestors[term]

    def judge(self, parent: str, child: str) -> bool | None:
        """WordNet files many compounds away from their heads, so those are not judged."""
        if normalise(child).endswith(f" {normalise(parent)}"):
            return None
        return super().judge(parent, child)


def read_rows(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [line.rstrip("\n").split("\t") for line in file]


def mesh(path: Path) -> Gold:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        names = {row["tree_number"]: row["name"] for row in csv.DictReader(file, delimiter="\t")}
    gold = Gold([(names.get(n.rpartition(".")[0], "MeSH"), name) for n, name in names.items()], {})
    # A name can have several tree numbers. Only each number's own prefixes are its ancestors.
    lineage: dict[str, set[str]] = defaultdict(set)
    for number, name in names.items():
        parts = number.split(".")
        above = [names.get(".".join(parts[:cut]), "MeSH") for cut in range(1, len(parts))]
        if parts[0] in ("C01", "C02", "C03") or "Respiratory Tract Infections" in above:
            above.append("infection")
        lineage[normalise(name)] |= set(map(normalise, above)) - {normalise(name)}
        gold.categories[normalise(name)].add(number[0])
    gold._ancestors |= lineage
    return gold


def ito(path: Path) -> Gold:
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    synonyms = {
        other: row["child"] for row in rows for other in row["child_synonyms"].split("|") if other
    }
    return Gold([(row["parent"], row["child"]) for row in rows], synonyms)


@cache
def wordnet(folder: Path) -> WordNet:
    return WordNet(folder)


@cache
def load(corpus: str, folder: Path) -> Gold:
    """The gold for a corpus: MeSH for medline, ITO for ai-papers, and WordNet for any other."""
    if corpus == "medline":
        return mesh(folder / "mesh-2015.tsv.gz")
    return ito(folder / "ito-tasks.tsv") if corpus == "ai-papers" else wordnet(folder)
