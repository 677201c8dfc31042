"""Several topics for each document: a first guess at which topics each sentence speaks of."""

import numpy as np
from scipy import sparse

from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors, unit
from tg_textgraph.text.corpus import Document
from tg_textgraph.text.tokenize import english_stop_words
from tg_textgraph.text.vocabulary import Tokens

#: The score at which a sentence gets a topic, in standard deviations of a common word's
#: similarity to a topic. ``benchmarks.filing threshold`` chose it.
LEAST_EVIDENCE = 5.5
# A document that has no topic by that rule takes its best one, on this share of the evidence.
_FOR_AN_ONLY_TOPIC = 0.5
# Where nearly every word belongs to a topic, their deviation overstates what chance does.
_WIDEST_DEVIATION = 0.15
# A large tree has many topics that are nearly alike, of which a sentence means the best.
_MOST_TOPICS_OF_A_SENTENCE = 3


def evidence(graph: TopicGraph, sentences: list[Document], vectors: Vectors) -> np.ndarray:
    """Return how strongly each sentence speaks of each topic, as ``[sentences, topics]``.

    The score is the sentence's similarity to the topic plus that of its closest word. A word counts
    only for its nearest topic, and a topic's name or alias has the greatest possible similarity.
    """
    mean = graph.word_vectors.best.mean(axis=0)
    x = unit(vectors.best - mean).astype(np.float32)
    words = unit(graph.word_vectors.best - mean).astype(np.float32)
    topics = unit(graph.own_vectors.best - mean).astype(np.float32)
    similar = words @ topics.T
    nearest = similar.argmax(axis=1)
    by_word = np.zeros((len(x), len(topics)), np.float32)
    tokens = graph.graph.tokenize(sentences)
    rows, found = tokens.restrict(graph.words).counts().nonzero()
    np.maximum.at(by_word, (rows, nearest[found]), similar[found, nearest[found]])
    by_word[_named(graph, tokens)] = 1
    scores = (by_word + x @ topics.T) / np.clip(similar.std(), 1e-9, _WIDEST_DEVIATION)
    return np.where(graph.own_vectors.best.any(axis=1), scores, np.float32(-1))


def pseudo_labels(
    scores: np.ndarray,
    owners: np.ndarray,
    known: sparse.csr_array,
    graph: TopicGraph,
    min_fit: float,
) -> np.ndarray:
    """Return which topics to take as each sentence's labels, as ``[sentences, topics]``.

    ``owners`` has each sentence's document. The sentences of a labelled document get only topics
    at or below its labels, and each of its labels goes to at least one of them.
    """
    chosen = scores >= max(min_fit, _FOR_AN_ONLY_TOPIC) * LEAST_EVIDENCE
    if scores.shape[1] > (most := _MOST_TOPICS_OF_A_SENTENCE):
        chosen &= scores >= np.partition(scores, -most, axis=1)[:, -most, None]
    best = scores.argmax(axis=1)
    top = scores.max(axis=1)
    # Each document that has no topic yet offers its strongest sentence.
    order = np.lexsort((-top, owners))
    rows = order[np.unique(owners[order], return_index=True)[1]]
    rows = rows[np.bincount(owners, chosen.any(axis=1))[owners[rows]] == 0]
    least = min_fit * graph.strictness**0.5 * _FOR_AN_ONLY_TOPIC * LEAST_EVIDENCE
    rows = rows[top[rows] >= least] if min_fit else rows
    chosen[rows, best[rows]] = True
    allowed = known @ graph.topics.below
    for document in np.intersect1d(np.flatnonzero(known.sum(axis=1)), owners):
        own = slice(*np.searchsorted(owners, [document, document + 1]))
        chosen[own] &= allowed[[document]].toarray() > 0
        for topic in known[[document]].indices:
            if not chosen[own][:, graph.topics.below[[topic]].indices].any():
                chosen[own.start + scores[own, topic].argmax(), topic] = True
    return chosen


def _named(graph: TopicGraph, sentences: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of a sentence and a topic whose name or alias it has all the words of."""
    topics = graph.topics
    pairs = [
        (i, name)
        for i, node in enumerate(topics.nodes)
        for name in [topics.names[i], *node.aliases]
    ]
    names = graph.graph.tokenize([name for _, name in pairs])
    if not names.words:
        return np.zeros(0, int), np.zeros(0, int)
    wanted = (names.counts() > 0).astype(int)
    present = (sentences.restrict(names.words).counts() > 0).astype(int)
    shared = (present @ wanted.T).tocoo()
    # A name such as "IT" is not meant wherever "it" stands.
    telling = wanted @ ~np.isin(names.words, list(english_stop_words())) > 0
    whole = (shared.data == wanted.sum(axis=1)[shared.col]) & telling[shared.col]
    return shared.row[whole], np.array([i for i, _ in pairs])[shared.col[whole]]
