"""Topics without seeds: clusters of documents, each named by a term that its documents use."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, option
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy, name_key
from tg_textgraph.text.corpus import Corpus, Document, is_legible, plain_texts
from tg_textgraph.text.tokenize import english_stop_words

Encode = Callable[[list[Document]], np.ndarray]

_FEWEST_DOCUMENTS = 5
_CANDIDATES, _TERMS = 60, 10
_MOST_CLUSTERED = 20_000
_CHARACTERS_READ = 3000
_TOKEN = regex.compile(r"\p{L}[\p{L}\p{M}'’-]*\p{M}*|[^\p{L}\s]+")
_BEFORE_A_NOUN = regex.compile(r"an?|the|this|my|y?our|his|her|their|some|of|for|with|about|in|on")
# What is added to a name's cosine with its group, for each unit of these logarithms.
_FROM_TYPICAL, _FROM_NOUN, _FROM_COLLOCATION = 0.04, 0.06, 0.05


class Naming(NamedTuple):
    """``share`` is that of the name's documents that are in the group."""

    name: str
    terms: list[str]
    share: float


class Namer:
    """Names groups of one corpus's documents, and gives no name twice.

    A name is frequent in its group, rarer outside it, and near the group's centroid. It
    should be of nouns, which in English shows in the words around them, and two words should be a
    collocation.
    """

    def __init__(
        self, texts: list[Document], vectors: np.ndarray, encode: Encode, taken: Iterable[str]
    ) -> None:
        self.vectors, self.encode, self.taken = vectors, encode, set(map(stem, taken))
        self._stop_words = set(english_stop_words())
        self._uses, self._uses_as_noun = Counter[str](), Counter[str]()
        counter = CountVectorizer(analyzer=self._terms, binary=True, max_features=200_000)
        self.counts = counter.fit_transform([*plain_texts(texts), "filler"])[:-1]
        self.terms = counter.get_feature_names_out()

    def __call__(self, rows: np.ndarray, among: np.ndarray | None = None) -> Naming | None:
        """Return a name, terms and a score for some documents, or ``None`` if no term fits.

        ``among`` are the rows that the group is to be told apart from, its own included.
        """
        among = np.arange(len(self.vectors)) if among is None else among
        inside, everywhere = (self.counts[r].sum(axis=0).A1 for r in (rows, among))
        lift = (inside / len(rows) + 1e-9) / ((everywhere + 1) / (len(among) + 1))
        typical = inside * np.log(np.maximum(lift, 1)) * (inside > 1)
        best = np.argsort(-typical, kind="stable")[:_CANDIDATES]
        best = np.array([i for i in best if typical[i] and stem(self.terms[i]) not in self.taken])
        if not len(best):
            return None
        centroid, background = self.vectors[rows].mean(axis=0), self.vectors[among].mean(axis=0)
        direction = normalize([centroid])[0] + normalize([centroid - background])[0]
        names = self.terms[best].tolist()
        fit = self.encode(names) @ direction / 2 + _FROM_TYPICAL * np.log(typical[best])
        fit += list(map(self._form, names))
        best = best[np.argsort(-fit, kind="stable")]
        terms = list({stem(term): term for term in self.terms[best[::-1]]}.values())
        terms = [term for term in self.terms[best].tolist() if term in terms][:_TERMS]
        self.taken.add(stem(terms[0]))
        return Naming(terms[0], terms, round(float(inside[best[0]] / everywhere[best[0]]), 3))

    def _form(self, term: str) -> float:
        """Return 0 for a term that is plainly a noun or a fixed phrase, and less for any other."""
        words, uses = term.split(), self._uses
        noun = min(self._uses_as_noun[word] / uses[word] for word in words)
        together = uses[term] / max(min(uses[word] for word in words), 1)
        return float(
            _FROM_NOUN * np.log(min(0.01 + 8 * noun, 1)) + _FROM_COLLOCATION * np.log(together)
        )

    def _terms(self, text: str) -> list[str]:
        """Return a text's words and pairs of words without stop words, and count their uses."""
        tokens = _TOKEN.findall(text[:_CHARACTERS_READ].lower())
        words = [
            t if len(t) > 1 and t[0].isalpha() and t not in self._stop_words else "" for t in tokens
        ]
        terms = [*filter(None, words), *(f"{a} {b}" for a, b in pairwise(words) if a and b)]
        around = zip(tokens, words[1:], [*words[2:], ""], strict=False)
        self._uses_as_noun.update(
            word
            for before, word, after in around
            if word and not after and _BEFORE_A_NOUN.fullmatch(before)
        )
        self._uses.update(terms)
        return terms


def cluster(vectors: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Return up to ``count`` arrays of row numbers, largest first, from centred k-means."""
    points = normalize(vectors - vectors.mean(axis=0)).astype(np.float32)
    sample = np.random.default_rng(seed).permutation(points)[:_MOST_CLUSTERED]
    count = max(1, min(count, len(np.unique(sample[:1000], axis=0))))
    labels = KMeans(count, n_init=4, random_state=seed).fit(sample).predict(points)
    groups = (np.flatnonzero(labels == number) for number in range(count))
    return sorted(filter(len, groups), key=len, reverse=True)


def discover(
    corpus: Corpus, encode: Encode, widths: Sequence[int], ban: Sequence[str], seed: int
) -> Taxonomy:
    """Return a taxonomy of topics and subtopics that are named clusters of the documents.

    ``widths`` are the most topics, and the most subtopics of each.
    """
    if widths[0] < 2:
        raise InputError(f"Without seeds, {option('width')} must allow at least 2 topics.")
    texts = [text for text in corpus.texts if is_legible(text)]
    if len(texts) < 4 * _FEWEST_DOCUMENTS:
        raise InputError(
            f"There are {len(texts)} documents: too few to find topics in. Give seeds."
        )
    namer, root = Namer(texts, vectors := encode(texts), encode, ban), Node(ROOT)

    def add_children(parent: Node, rows: np.ndarray, width: int) -> list[tuple[Node, np.ndarray]]:
        added, count = [], min(width, len(rows) // _FEWEST_DOCUMENTS)
        groups = cluster(vectors[rows], count, seed)
        for group in groups if len(groups) > 1 else []:
            if naming := namer(rows[group], rows):
                parent.children.append(Node(naming.name, False, naming.share, naming.terms))
                added.append((parent.children[-1], rows[group]))
        return added

    for topic, rows in add_children(root, np.arange(len(texts)), widths[0]):
        add_children(topic, rows, [*widths, 0][1])
    if not root.children:
        raise InputError("No word sets a group of these documents apart. Give seeds.")
    return Taxonomy(root, rejected=list(ban))


def stem(name: str) -> str:
    """Return a key that a name shares with its plural and its possessive."""
    return regex.sub(r"(ies?|es|['’]?s|y|e)$", "", name_key(name))
