"""Golds of other relations than "is a kind of", and seed tasks drawn from them."""

import random
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import gold as golds
from benchmarks.gold import Gold, normalise, read_rows
from benchmarks.taxonomy import domains, tasks
from benchmarks.taxonomy.tasks import SeedTree

#: The corpus of each relation.
CORPORA = {"parts": "encyclopedia", "ingredients": "recipes", "subtasks": "ai-papers"}

# A scored parent has at least so many true children among the mined terms.
_FEWEST_CHILDREN = 10
_TREES = 4
_THINGS = {"noun.artifact", "noun.body", "noun.object", "noun.plant", "noun.time"}
# A dish ends the titles of so many recipes, and its ingredients are listed in this share of them.
_FEWEST_RECIPES = 25
_LEAST_SHARE = 0.1
_FEWEST_LISTINGS = 5


class Parts(Gold):
    """WordNet's parts, members and substances, at any distance. A name has all its senses."""

    def __init__(self, data: Path) -> None:
        super().__init__([], {})
        self.wordnet = golds.wordnet(data)
        self.known = self.wordnet.known
        self.wholes: dict[str, set[str]] = defaultdict(set)
        for whole, part, _ in read_rows(data / "wordnet_noun_parts.tsv.gz"):
            self.wholes[part].add(whole)

    def ancestors(self, term: str) -> set[str]:
        if term not in self._ancestors:
            wholes = set().union(*map(self._above, self.wordnet.senses[term]))
            self._ancestors[term] = self.wordnet.terms_of(wholes) - {term}
        return self._ancestors[term]

    def is_clear(self, parent: str, child: str) -> bool:
        """Return whether a third of the child's senses are parts of a thing that the parent names.

        The parent must be that thing's first name, so that each whole is a parent once.
        """
        wordnet = self.wordnet
        wholes = {
            sense
            for sense in wordnet.senses[parent]
            if wordnet.fields[sense] in _THINGS and normalise(wordnet.names[sense][0]) == parent
        }
        parts = [not wholes.isdisjoint(self._above(sense)) for sense in wordnet.senses[child]]
        return 3 * sum(parts) >= len(parts)

    def _above(self, synset: str) -> set[str]:
        found: set[str] = set()
        frontier = {synset}
        while frontier := {whole for part in frontier for whole in self.wholes[part]} - found:
            found |= frontier
        return found


class Ingredients(Gold):
    """The foods that a tenth of a dish's recipes list. A listing is a sentence led by a number."""

    def __init__(self, data: Path) -> None:
        index = domains.mined("recipes", data).index
        wordnet = golds.wordnet(data)
        names = list(map(normalise, index.names))
        sentences = index.sentences
        is_listing = np.array([text[:1].isdigit() for text in sentences.texts])
        listed = defaultdict(set)
        for term, sentence in zip(index.terms, index.mention_sentences, strict=True):
            senses = wordnet.senses.get(names[term].split()[-1], ())
            is_food = any(wordnet.fields[sense] == "noun.food" for sense in senses)
            if is_listing[sentence] and is_food:
                listed[sentences.documents[sentence]].add(names[term])
        recipes = defaultdict(list)
        titles = np.unique(sentences.documents, return_index=True)
        for document, title in zip(*titles, strict=True):
            recipes[normalise(sentences.texts[title].replace(",", " ")).rpartition(" ")[2]].append(
                listed[document]
            )
        edges = [
            (dish, food)
            for dish, lists in recipes.items()
            if len(lists) >= _FEWEST_RECIPES
            for food, count in Counter(food for foods in lists for food in foods).items()
            if count >= _LEAST_SHARE * len(lists) and food != dish
        ]
        super().__init__(edges, {})
        counts = Counter(food for foods in listed.values() for food in foods)
        self.known |= {food for food, count in counts.items() if count >= _FEWEST_LISTINGS}
        #: The dishes that are no ingredient themselves, as "soup" is and "chicken" is not.
        self.dishes = {dish for dish, _ in edges if counts[dish] < len(recipes[dish])}

    def ancestors(self, term: str) -> set[str]:
        return self.parents.get(term, set()) & self.dishes


@cache
def load(relation: str, data: Path) -> Gold:
    if relation == "subtasks":
        return golds.load("ai-papers", data)
    return Parts(data) if relation == "parts" else Ingredients(data)


def branches(relation: str, data: Path) -> dict[str, list[str]]:
    """Return each parent's true children among the mined terms, commonest first."""
    corpus = CORPORA[relation]
    return tasks.branches(corpus, domains.mined(corpus, data).index, load(relation, data))


def draw(relation: str, data: Path) -> list[SeedTree]:
    """Return trees of up to three unrelated parents, each with three of its commoner children."""
    gold = load(relation, data)
    index = domains.mined(CORPORA[relation], data).index
    known = tasks.known_terms(index, gold)
    below = branches(relation, data)
    draws = random.Random(0)
    parents = sorted(p for p in below if _FEWEST_CHILDREN <= len(below[p]) <= tasks.MOST)
    draws.shuffle(parents)
    trees: list[dict[str, list[str]]] = [{} for _ in range(_TREES)]
    for parent in parents:
        for tree in sorted(trees, key=len):
            taken = {*tree, *(child for children in tree.values() for child in children)}
            is_nested = any(other in below[parent] or parent in below[other] for other in tree)
            if len(tree) < 3 and not is_nested and parent not in taken:
                common = [child for child in below[parent] if child not in taken]
                tree[parent] = draws.sample(common[: max(6, len(common) // 3)], 3)
                break
    return [
        {index.names[known[p]]: [index.names[known[c]] for c in tree[p]] for p in tree}
        for tree in trees
        if tree
    ]
