"""The documents that fit no topic."""

import numpy as np
from scipy import sparse, stats

from tg_textgraph.taxonomy.filing.neighbours import Neighbours
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit

_FEWEST_WORDS = 20
_DEVIATIONS = 2
# In a corpus of few subjects, even a document's own topic is not much closer than chance. So the
# threshold is at most this part of the closeness that the closest tenth of the documents reach.
_OF_THE_CLOSEST = 0.6
# Without an encoder, a topic's documents are no closer than chance if they seldom use its name.
_LEAST_BY_WORDS_ALONE = 0.25


def lead_over_chance(documents: np.ndarray, topics: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return each document's best cosine to a topic, as a standard score among those to words."""
    chance = documents @ words.T
    lead = (documents @ topics.T).max(axis=1) - chance.mean(axis=1)
    return lead / np.maximum(chance.std(axis=1), 1e-9)


def closeness(
    graph: TopicGraph, vectors: Vectors, neighbours: Neighbours, known: sparse.csr_array
) -> np.ndarray:
    """Return how much closer each document is to its nearest topic than to a common word.

    A document is averaged with its neighbours, since a missing subject has many documents. The
    unit is a standard deviation, so it means the same under any encoder. The better of the two
    spaces counts.
    """
    size = len(vectors.graph)
    fits = []
    edges = neighbours.around(max(size // 150 + 1, min(size // 10, 10)))
    for documents, topics, words in zip(
        vectors, graph.topic_vectors, graph.word_vectors, strict=True
    ):
        if documents.size:
            topics = unit(topics + unit(known.T @ documents)).astype(np.float32)
            smooth = unit(edges @ documents.astype(np.float32))
            fits.append(lead_over_chance(smooth, topics, words.astype(np.float32)))
    return np.max(fits, axis=0)


def misfit(
    graph: TopicGraph,
    vectors: Vectors,
    neighbours: Neighbours,
    known: sparse.csr_array,
    min_fit: float,
) -> np.ndarray:
    """Return a number for each document that is above 0 if the document fits no topic.

    A document fits none if its nearest topic is no closer than the best of as many random words
    would be, or if it is unusually far from all topics for this corpus. Without an encoder, it
    must be hardly closer than an average word.
    """
    if len(graph.words) < _FEWEST_WORDS:  # So few say nothing of chance.
        return np.full(len(vectors.graph), -1.0)
    fit = closeness(graph, vectors, neighbours, known)
    least = _LEAST_BY_WORDS_ALONE
    if vectors.encoder.any():
        least = graph.strictness * _least_closeness(fit, 2 * len(graph.topics))
    found = min_fit * least - fit
    return np.where(known.sum(axis=1) > 0, np.minimum(found, -1), found)


def _least_closeness(fit: np.ndarray, count: int) -> float:
    """Return what the best of so many random words reaches or, if higher, what is unusually low."""
    chance = stats.norm.ppf((count - 0.375) / (count + 0.25))  # Blom's estimate of a maximum.
    chance = min(chance, _OF_THE_CLOSEST * np.quantile(fit, 0.9))
    unusual = np.median(fit) - _DEVIATIONS * stats.median_abs_deviation(fit, scale="normal")
    return max(1, chance, min(unusual, np.median(fit) - 1))
