"""Concept learning: embeddings of terms, documents and concepts, trained on the corpus.

The loss is L_local + 1.5 L_doc + 10 L_prox. A word predicts its neighbours and its document,
both by negative sampling, and each term of a concept's cluster predicts that concept.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from tg_textgraph._kernels import simd_kernel
from tg_textgraph._progress import progress_bar
from tg_textgraph.text.terms.index import TermIndex

_WIDTH = 100
_WINDOW = 5
_NEGATIVES = 5
_DOCUMENT_WEIGHT = 1.5
_CONCEPT_WEIGHT = 10.0
_EPOCHS = 10
_LEARNING_RATE = 0.025
# As in word2vec, a word commoner than this share of the text is often skipped.
_COMMON_SHARE = 1e-4
_LEAST_UNSKIPPED_COUNT = 50
# A larger corpus is sampled down to this many words an epoch.
_WORDS_PER_EPOCH = 1_200_000
_RAREST_WORD = 5


class ConceptSpace:
    """Unit vectors for terms and concepts, and the cluster that each concept has gathered.

    Training runs on one thread, which makes it repeatable from the seed.

    Args:
        index: The corpus.
        concepts: The term that names each concept, and starts its cluster.
    """

    def __init__(self, index: TermIndex, concepts: Sequence[int], seed: int) -> None:
        self.index = index
        self.seed = seed
        self.clusters = [[term] for term in concepts]

    def fit(self) -> Self:
        index = self.index
        concepts = [cluster[0] for cluster in self.clusters]
        random = np.random.default_rng(self.seed)
        stream, sentences = _word_stream(index)
        documents = index.sentences.documents[sentences]
        counts = np.bincount(stream, minlength=len(index))
        common = max(_COMMON_SHARE * len(stream), _LEAST_UNSKIPPED_COUNT)
        keep = np.minimum(np.sqrt(common / np.maximum(counts, 1)), 1)
        keep_document = min(1, _WORDS_PER_EPOCH / (keep @ counts))
        noise = np.repeat(np.arange(len(counts)), np.ceil(counts**0.75).astype(int))

        words = random.uniform(-0.5, 0.5, (len(counts), _WIDTH)).astype(np.float32) / _WIDTH
        contexts = np.zeros_like(words)
        document_vectors = np.zeros((documents.max() + 1, _WIDTH), np.float32)
        concept_vectors = np.zeros((len(concepts), _WIDTH), np.float32)
        concept_of = np.full(len(counts), -1)
        companions = [_associated(index, term) for term in concepts]
        for epoch in progress_bar("Learning concepts", "epoch", range(_EPOCHS)):
            for concept, cluster in enumerate(self.clusters):
                concept_of[cluster] = concept
            # Whole documents are shuffled and sampled, so that windows stay intact.
            draws = random.random(len(document_vectors))[documents]
            kept = np.flatnonzero(
                (draws < keep_document) & (random.random(len(stream)) < keep[stream])
            )
            kept = kept[np.argsort(draws[kept], kind="stable")]
            rates = _LEARNING_RATE * (1 - (epoch + np.linspace(0, 1, len(kept))) / _EPOCHS)
            _train_epoch(
                stream[kept], sentences[kept], documents[kept], rates, noise, concept_of,
                words, contexts, document_vectors, concept_vectors, random,
            )  # fmt: skip
            # Remove the direction that all words share, which says nothing of their meaning.
            self.terms = normalize(words[: len(index)] - words[: len(index)].mean(axis=0))
            if concepts:
                self._grow_clusters(words[: len(index)] @ concept_vectors.T, companions)
        return self

    def _grow_clusters(self, logits: np.ndarray, companions: list[np.ndarray]) -> None:
        """Add to each cluster the unused companion that is most similar and specific to it."""
        taken = [term for cluster in self.clusters for term in cluster]
        distinctness = special.softmax(logits, axis=1)
        for concept, cluster in enumerate(self.clusters):
            scores = distinctness[:, concept] * (self.terms @ self.terms[cluster[0]])
            scores[~companions[concept]] = scores[taken] = 0
            if scores.max() > 0:
                cluster.append(int(scores.argmax()))
                taken.append(cluster[-1])


def _associated(index: TermIndex, term: int) -> np.ndarray:
    """Return a mask of the terms that share sentences with this one far more than by chance.

    Only these may join its cluster, because in the first epochs the vectors are still random.
    """
    shared = index.companions(term)
    chance = index.counts * index.counts[term] / len(index.sentences.texts)
    return (shared >= 3) & (shared > 5 * chance)


def _word_stream(index: TermIndex) -> tuple[np.ndarray, np.ndarray]:
    """Return the corpus as a sequence of ids, and the sentence number of each.

    Terms keep their own ids, and the other content words are numbered after them.
    """
    words = index.words
    in_term = np.zeros(len(words.ids) + 1, np.int8)
    in_term[index.starts] += 1
    in_term[index.stops] -= 1
    loose = words.is_content & (np.cumsum(in_term[:-1], dtype=np.int8) == 0)
    loose &= np.bincount(words.ids[loose], minlength=len(words.keys))[words.ids] >= _RAREST_WORD
    stream = np.full(len(words.ids), -1, np.int32)
    stream[loose] = len(index) + np.unique(words.ids[loose], return_inverse=True)[1]
    stream[index.starts] = index.terms
    positions = np.flatnonzero(stream >= 0)
    return stream[positions], index.sentences.of(positions)


@simd_kernel
def _train_epoch(
    stream: np.ndarray,
    sentences: np.ndarray,
    documents: np.ndarray,
    rates: np.ndarray,
    noise: np.ndarray,
    concept_of: np.ndarray,
    words: np.ndarray,
    contexts: np.ndarray,
    document_vectors: np.ndarray,
    concepts: np.ndarray,
    random: np.random.Generator,
) -> None:
    step = np.zeros(words.shape[1], np.float32)
    for here, word in enumerate(stream):
        vector = words[word]
        rate = rates[here]
        step[:] = 0
        reach = 1 + int(random.random() * _WINDOW)
        neighbours = 0
        for there in range(max(here - reach, 0), min(here + reach + 1, len(stream))):
            if there != here and sentences[there] == sentences[here]:
                logistic_step(vector, contexts[stream[there]], 1.0, rate, step)
                neighbours += 1
        # The neighbours share one set of negatives, each of which counts for all of them.
        for _ in range(_NEGATIVES):
            other = noise[int(random.random() * len(noise))]
            logistic_step(vector, contexts[other], 0.0, rate * neighbours, step)

        logistic_step(vector, document_vectors[documents[here]], 1.0, rate * _DOCUMENT_WEIGHT, step)
        for _ in range(_NEGATIVES):
            other = int(random.random() * len(document_vectors))
            logistic_step(vector, document_vectors[other], 0.0, rate * _DOCUMENT_WEIGHT, step)

        if concept_of[word] >= 0:
            softmax_step(vector, concepts, concept_of[word], rate * _CONCEPT_WEIGHT, step)
        vector += step


@simd_kernel
def logistic_step(
    vector: np.ndarray, target: np.ndarray, label: float, rate: float, step: np.ndarray
) -> None:
    """Take a gradient step on the logistic loss of the dot product of two vectors.

    ``target`` is updated in place, and the update for ``vector`` is added to ``step``.
    """
    dot = np.float32(0)
    for lane in range(len(vector)):
        dot += vector[lane] * target[lane]
    error = np.float32(rate * (label - 1 / (1 + np.exp(-dot))))
    for lane in range(len(vector)):
        step[lane] += error * target[lane]
        target[lane] += error * vector[lane]


@simd_kernel
def softmax_step(
    vector: np.ndarray, targets: np.ndarray, label: int, rate: float, step: np.ndarray
) -> None:
    """Take a gradient step on the cross-entropy of choosing row ``label`` among ``targets``.

    ``targets`` is updated in place, and the update for ``vector`` is added to ``step``.
    """
    logits = (targets * vector).sum(axis=1)
    shares = np.exp(logits - logits.max())
    shares /= shares.sum()
    for row in range(len(targets)):
        error = np.float32(rate * ((row == label) - shares[row]))
        step += error * targets[row]
        targets[row] += error * vector
