"""Edges from documents and words to topics.

The paper's weights are probabilities. A topic's edges to all words then sum to 1, where one
word's PMI edges sum to hundreds, so topics add little to a word's state. The ``"degree"`` scaling
gives each node's topic edges a tenth of that node's own degree instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tg_textgraph.graph.pmi import strongest_per_row
from tg_textgraph.graph.topics.model import TopicModel

SCALINGS = ("degree", "probability")
# The share was chosen on validation data. At 1, topics outweigh the words, and a gate squares their
# signal.
_PART_OF_DEGREE = 0.1


@dataclass(frozen=True)
class TopicEdges:
    """A topic model, and the builder's options for the edges that it gives."""

    model: TopicModel
    scaling: str
    weight: float
    topics_per_document: int | None
    words_per_topic: int | None

    def of_documents(self, counts: sparse.csr_array, degree: np.ndarray) -> sparse.csr_array:
        """Return the edges ``[documents, topics]``. A document with no usable word gets none."""
        shares = self.model.topic_given_document(counts)
        kept = _strongest(shares, self.topics_per_document)
        return self._scaled(
            kept, _PART_OF_DEGREE * degree if self.scaling == "degree" else degree > 0
        )

    def of_words(self, degree: np.ndarray) -> sparse.csr_array:
        """Return the edges ``[words, topics]``."""
        kept = _strongest(self.model.word_given_topic(), self.words_per_topic).T.tocsr()
        if self.scaling == "probability":
            return self._scaled(kept, np.ones(len(degree)))
        # Bayes' rule turns P(word | topic) into P(topic | word).
        counts = self.model.pseudo_counts
        return self._scaled(
            kept.multiply(counts.sum(axis=1)), _PART_OF_DEGREE * degree / counts.sum(axis=0)
        )

    def _scaled(self, shares: sparse.sparray, factors: np.ndarray) -> sparse.csr_array:
        edges = sparse.csr_array(shares.multiply(self.weight * factors[:, None]), dtype=np.float32)
        edges.eliminate_zeros()
        return edges


def _strongest(shares: np.ndarray, count: int | None) -> sparse.csr_array:
    matrix = sparse.csr_array(shares)
    return matrix if count is None else strongest_per_row(matrix, count)
