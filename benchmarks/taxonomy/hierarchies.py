"""The public hierarchies that the relation classifier's head learns from, as pairs of names."""

import csv
import gzip
import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import inflect

from benchmarks import gold as golds
from benchmarks.gold import normalise, read_rows


@dataclass
class Hierarchy:
    """Concepts by id, each with its names and the ids just above it."""

    names: dict[str, list[str]]
    parents: dict[str, list[str]]
    children: dict[str, list[str]] = field(init=False)

    def __post_init__(self) -> None:
        self.parents = defaultdict(list, self.parents)
        self.children = defaultdict(list)
        for child, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(child)

    @classmethod
    def of_edges(cls, edges: list[list[str]]) -> "Hierarchy":
        parents = defaultdict(list)
        for parent, child in edges:
            parents[child] += [parent] * (parent != child)
        return cls({name: [name.lower()] for edge in edges for name in edge}, parents)

    def ancestors(self, concept: str) -> dict[str, int]:
        """Each with its distance."""
        found, level, distance = {concept: 0}, [concept], 0
        while level := [p for c in level for p in self.parents.get(c, ()) if p not in found]:
            distance += 1
            found |= dict.fromkeys(level, distance)
        del found[concept]
        return found

    def without(self, terms: set[str]) -> "Hierarchy":
        """Concepts lose these names, and keep their places."""
        names = {c: [n for n in ns if normalise(n) not in terms] for c, ns in self.names.items()}
        return Hierarchy(names, self.parents)

    def abridged(self) -> "Hierarchy":
        """Return a copy in which a leaf has one name, of at most two words."""
        names = {}
        for concept, given in self.names.items():
            short = [name for name in given if name.count(" ") < 2]
            names[concept] = short if self.children.get(concept) else short[:1]
        return Hierarchy(names, self.parents)


def wordnet(data: Path) -> Hierarchy:
    """Latin names of species are left out. Corpora use plurals, so some of those are added."""
    gold, plural, draws = golds.wordnet(data), inflect.engine().plural_noun, random.Random(0)
    inner, names = set().union(*gold.hypernyms.values()), {}
    for synset, given in gold.names.items():
        is_taxon = gold.fields[synset] in ("noun.animal", "noun.plant")
        names[synset] = [name.lower() for name in given if not (is_taxon and name[0].isupper())]
        if given[0].islower() and draws.random() < (0.6 if synset in inner else 0.15):
            names[synset].append(plural(given[0]))
    return Hierarchy(names, {synset: sorted(above) for synset, above in gold.hypernyms.items()})


def mesh(data: Path) -> Hierarchy:
    with gzip.open(data / "mesh-2015.tsv.gz", "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    names = {r["tree_number"]: [" ".join(reversed(r["name"].lower().split(", ")))] for r in rows}
    above = {number: number.rpartition(".")[0] for number in names}
    return Hierarchy(names, {number: [p] for number, p in above.items() if p in names})


def table(name: str, data: Path) -> Hierarchy:
    return Hierarchy.of_edges(read_rows(data / f"{name}.tsv.gz"))


def load(data: Path) -> dict[str, Hierarchy]:
    others = {name: table(name, data) for name in ("shopify_product", "esco_occupations")}
    return {"wordnet": wordnet(data), "mesh": mesh(data), **others}
