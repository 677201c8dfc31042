"""The default classifier's time to fit and to predict, beside TF-IDF with bigrams and an SVM."""

import time
from itertools import cycle

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import common
from tg_textgraph import TextGraphClassifier


def compare(name, arguments):
    corpus = common.corpus(name, arguments)
    train, texts = common.split(corpus, "train"), common.split(corpus, "test").texts
    started = time.perf_counter()
    ours = TextGraphClassifier(device=arguments.device).fit(train)
    fit = time.perf_counter() - started
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(tol=0.01))
    svm.fit(train.texts, train.labels)

    bulk = common.median_seconds(
        {"ours": lambda: ours.predict(texts), "svm": lambda: svm.predict(texts)}, 3
    )
    singles = cycle(texts)
    one = common.median_seconds({"ours": lambda: ours.predict([next(singles)])}, 500)["ours"]
    common.report(
        dataset=name,
        fit_seconds=fit,
        bulk_seconds=bulk,
        ratio=bulk["ours"] / bulk["svm"],
        one_ms=1000 * one,
    )


if __name__ == "__main__":
    arguments = common.parser(__doc__, ["r8", "20ng"]).parse_args()
    for name in arguments.datasets:
        compare(name, arguments)
