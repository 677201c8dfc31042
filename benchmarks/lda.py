"""The default topic fit beside scikit-learn's online LDA: time, and held-out perplexity.

Both see the training documents. Half of each test document's tokens give its topic shares, and
the other half are scored. scikit-learn's own variational bound on the test documents is also given.
"""

import time

import numpy as np
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks import common
from tg_textgraph.graph import TopicModel
from tg_textgraph.text import english_stop_words


def perplexities(model: TopicModel, test: sparse.csr_array) -> dict[str, float]:
    entries = test.tocoo()
    hidden = np.random.default_rng(0).binomial(entries.data, 0.5)
    shares = model.topic_given_document(
        sparse.csr_array((entries.data - hidden, entries.coords), test.shape)
    )
    likelihood = np.einsum(
        "ek,ke->e", shares[entries.row], model.word_given_topic()[:, entries.col]
    )
    model._lda.topic_word_prior_ = 1 / len(model)
    return {
        "completion": float(np.exp(-np.average(np.log(likelihood), weights=hidden))),
        "bound": float(model._lda.perplexity(test.astype(float))),
    }


def main() -> None:
    parser = common.parser(__doc__, ["20ng"])
    parser.add_argument("--topics", type=int, default=20)
    arguments = parser.parse_args()
    for name in arguments.datasets:
        corpus = common.corpus(name, arguments)
        vectorizer = CountVectorizer(stop_words=sorted(english_stop_words()), min_df=5)
        train = sparse.csr_array(vectorizer.fit_transform(common.split(corpus, "train").texts))
        test = sparse.csr_array(vectorizer.transform(common.split(corpus, "test").texts))
        words = vectorizer.get_feature_names_out()
        TopicModel.fit(train[:50], words, arguments.topics, 0)  # This loads the kernels.

        started = time.perf_counter()
        ours = TopicModel.fit(train, words, arguments.topics, 0)
        middle = time.perf_counter()
        online = LatentDirichletAllocation(
            arguments.topics, learning_method="online", random_state=0
        )
        theirs = TopicModel(online.fit(train).components_, words)
        seconds = {"ours": middle - started, "online": time.perf_counter() - middle}
        common.report(
            dataset=name,
            seconds=seconds,
            speedup=seconds["online"] / seconds["ours"],
            ours=perplexities(ours, test),
            online=perplexities(theirs, test),
        )


if __name__ == "__main__":
    main()
