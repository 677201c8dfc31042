"""Topics without seeds: clusters of documents, each named by a term that its documents use."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError, option
from tg_textgraph.taxonomy.naming import Encode, Namer
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy
from tg_textgraph.text.corpus import Corpus, is_legible

_FEWEST_DOCUMENTS = 5
_MOST_CLUSTERED = 20_000
_MOST_MERGED = 4000


def cluster(vectors: np.ndarray, count: int, seed: int | None = None) -> list[np.ndarray]:
    """Return up to ``count`` arrays of row numbers, largest first, from centred k-means.

    With a ``seed``, it starts at random. Without one, it starts from Ward's clusters of a fixed
    sample, which takes longer for many clusters, but gives the same result in every run.
    """
    points = normalize(vectors - vectors.mean(axis=0)).astype(np.float32)
    sample = np.random.default_rng(seed or 0).permutation(points)[:_MOST_CLUSTERED]
    count = min(count, len(np.unique(sample[:1000], axis=0)))
    if count < 2:
        return [np.arange(len(points))]
    means = KMeans(count, n_init=4, random_state=seed)
    if seed is None:
        merged = sample[:_MOST_MERGED]
        first = AgglomerativeClustering(count).fit_predict(merged)
        centres = np.array([merged[first == number].mean(axis=0) for number in range(count)])
        means = KMeans(count, init=centres)
    labels = means.fit(sample).predict(points)
    groups = (np.flatnonzero(labels == number) for number in range(count))
    return sorted(filter(len, groups), key=len, reverse=True)


def discover(corpus: Corpus, encode: Encode, widths: Sequence[int], ban: Sequence[str]) -> Taxonomy:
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
    vectors = encode(texts)
    namer = Namer(texts, vectors, encode, ban)
    root = Node(ROOT)

    def add_children(parent: Node, rows: np.ndarray, width: int) -> list[tuple[Node, np.ndarray]]:
        added = []
        groups = cluster(vectors[rows], min(width, len(rows) // _FEWEST_DOCUMENTS))
        for group in groups if len(groups) > 1 else []:
            if naming := namer(rows[group], rows):
                parent.children.append(Node(naming.name, False, naming.score, naming.terms))
                added.append((parent.children[-1], rows[group]))
        return added

    for topic, rows in add_children(root, np.arange(len(texts)), widths[0]):
        add_children(topic, rows, [*widths, 0][1])
    if not root.children:
        raise InputError("No word sets a group of these documents apart. Give seeds.")
    return Taxonomy(root, rejected=list(ban))
