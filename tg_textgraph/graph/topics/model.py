"""The topic model behind topic nodes: LDA, and the choice of its size."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse, special
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.preprocessing import normalize

from tg_textgraph._errors import check_integer
from tg_textgraph.text.hashed_words import is_hash

METHODS = ("batch", "online")
_AUTO_CANDIDATES = (10, 20, 40, 80)
_AUTO_DOCUMENTS = 2000
_AUTO_DOCUMENTS_PER_TOPIC = 5
# The gain is in nats per token, so this is about 2% of perplexity.
_AUTO_LEAST_GAIN = 0.02


class TopicModel:
    """A fitted LDA model.

    Attributes:
        pseudo_counts: ``[topics, words]``, scikit-learn's ``components_``.
        words: The word of each column.
    """

    def __init__(self, pseudo_counts: np.ndarray, words: Sequence[str]) -> None:
        self.pseudo_counts = pseudo_counts
        self.words = list(words)
        # These documented attributes are all that scikit-learn needs to infer topics, so the
        # model can be stored as one array.
        self._lda = LatentDirichletAllocation(len(self))
        self._lda.components_ = pseudo_counts
        self._lda.doc_topic_prior_ = 1 / len(self)
        self._lda.exp_dirichlet_component_ = np.exp(
            special.psi(pseudo_counts) - special.psi(pseudo_counts.sum(axis=1, keepdims=True))
        )

    @classmethod
    def fit(
        cls,
        counts: sparse.csr_array,
        words: Sequence[str],
        topics: int | str,
        seed: int,
        method: str = "batch",
    ) -> Self:
        """Return a model fitted to the word counts, with both priors at 1/K.

        ``method="online"`` uses scikit-learn's online fit, as the gated GCN paper does.
        """
        from tg_textgraph.graph.topics.lda import fit_lda

        count = choose_topic_count(counts, seed) if topics == "auto" else int(topics)
        if method == "batch":
            return cls(fit_lda(counts, count, seed)[1], words)
        lda = LatentDirichletAllocation(
            count, learning_method="online", learning_offset=50.0, random_state=seed
        )
        return cls(lda.fit(counts.astype(np.float64)).components_, words)

    def __len__(self) -> int:
        return len(self.pseudo_counts)

    def top_words(self, count: int = 10) -> list[list[str]]:
        """Return each topic's likeliest words, without those that a saved model has hashed."""
        check_integer("count", count, 1)
        readable = np.flatnonzero([not is_hash(word) for word in self.words])
        order = np.argsort(-self.pseudo_counts[:, readable], axis=1, kind="stable")
        ranks = readable[order[:, :count]]
        return [[self.words[word] for word in topic] for topic in ranks]

    def word_given_topic(self) -> np.ndarray:
        """Return P(word | topic), as ``[topics, words]``."""
        return self.pseudo_counts / self.pseudo_counts.sum(axis=1, keepdims=True)

    def topic_given_document(self, counts: sparse.csr_array) -> np.ndarray:
        """Return P(topic | document), as ``[documents, topics]``, from the word counts."""
        return self._lda.transform(counts.astype(np.float64))


def choose_topic_count(counts: sparse.csr_array, seed: int) -> int:
    """Return a number of topics, doubled while that predicts hidden words clearly better.

    A fifth of the tokens of a sample of documents are hidden, and LDA is fitted to the rest.
    No label is read, and the cost does not grow with the corpus.
    """
    from tg_textgraph.graph.topics.lda import fit_lda

    random = np.random.default_rng(seed)
    sample = counts[random.permutation(counts.shape[0])[:_AUTO_DOCUMENTS]]
    sample = sample[:, np.unique(sample.indices)].tocoo()
    hidden = random.binomial(sample.data, 0.2)
    visible = sparse.csr_array((sample.data - hidden, sample.coords), sample.shape, dtype=float)

    chosen = _AUTO_CANDIDATES[0]
    best = -np.inf
    for topics in _AUTO_CANDIDATES:
        if not hidden.any() or topics * _AUTO_DOCUMENTS_PER_TOPIC > sample.shape[0]:
            break
        shares, words = (normalize(part, "l1") for part in fit_lda(visible, topics, seed))
        likelihood = np.einsum("ek,ke->e", shares[sample.row], words[:, sample.col])
        score = np.average(np.log(likelihood), weights=hidden)
        if score < best + _AUTO_LEAST_GAIN:
            break
        chosen = topics
        best = score
    return chosen
