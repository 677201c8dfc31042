"""Text GCN's peers on the same splits.

Each tries its settings on the validation tenth that Text GCN stops by. TF-IDF and fastText then
train again on all training rows. SGC is transductive, and keeps the tenth out.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import common, peers, records
from benchmarks.papers.setting import Setting
from tg_textgraph import TextGraphClassifier
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text import Corpus

WORD = r"\w+|[!?]"
#: From training texts, their labels, new texts and settings, to predictions for each setting.
Peer = Callable[[np.ndarray, np.ndarray, np.ndarray, list[dict]], Iterator[np.ndarray]]


def grid(**values: tuple) -> list[dict]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def tf_idf(model: Callable[..., Any], texts, y, new, settings) -> Iterator[np.ndarray]:
    features = {}
    for setting in settings:
        if (n := setting["ngrams"]) not in features:
            vectorizer = peers.word_features(n, WORD)
            features[n] = vectorizer.fit_transform(texts), vectorizer.transform(new)
        fitted = OneVsRestClassifier(model(C=setting["C"], dual=True, tol=0.01))
        yield fitted.fit(features[n][0], y).predict(features[n][1])


def fast_text(texts, y, new, settings) -> Iterator[np.ndarray]:
    import fasttext

    def line(text: str) -> str:
        return " ".join(re.findall(WORD, text.lower()))

    with tempfile.TemporaryDirectory() as folder:
        path, order = Path(folder, "train.txt"), np.random.default_rng(0).permutation(len(y))
        path.write_text("".join(f"__label__{y[i]} {line(texts[i])}\n" for i in order), "utf-8")
        for setting in settings:
            # Each thread initialises a tenth of the vectors. With fewer, the rest are garbage.
            model = fasttext.train_supervised(
                str(path), dim=50, lr=1.0, thread=10, verbose=0, **setting
            )
            labels = model.predict([line(text) for text in new])[0]
            yield np.array([int(label[0].removeprefix("__label__")) for label in labels])


TEXT_PEERS: dict[str, tuple[Peer, list[dict]]] = {
    "tf-idf-lr": (
        partial(tf_idf, partial(LogisticRegression, solver="liblinear", random_state=0)),
        grid(ngrams=(1, 2), C=(10, 100, 1000)),
    ),
    "tf-idf-svm": (partial(tf_idf, peers.linear_svm), grid(ngrams=(1, 2), C=(0.3, 1, 3, 10))),
    "fasttext": (fast_text, grid(wordNgrams=(1, 2), epoch=(5, 25, 100))),
}


@dataclass
class Tuned(BaseEstimator):
    peer: str
    random_state: int = 0

    def fit(self, texts: list[str], labels: list[str]) -> "Tuned":
        targets = Targets.from_corpus(Corpus(texts, labels), 0.1, 0, self.random_state)
        (peer, settings), held = TEXT_PEERS[self.peer], targets.splits == "val"
        texts, y, self.classes_ = np.array(texts, object), targets.y, np.array(targets.classes)
        tried = peer(texts[~held], y[~held], texts[held], settings)
        best = settings[np.argmax([(guess == y[held]).mean() for guess in tried])]
        self.predict_ = partial(peer, texts, y, settings=[best])
        return self

    def predict(self, texts: list[str]) -> np.ndarray:
        return self.classes_[next(self.predict_(np.array(texts, object)))]


def run(model: str, setting: Setting, arguments: argparse.Namespace, seed: int) -> dict:
    options = {"preset": common.DATASETS[setting.dataset].preset, "device": arguments.device}
    estimator = Tuned(model) if model in TEXT_PEERS else TextGraphClassifier(model, **options)
    corpus = common.corpus(setting.dataset, arguments)
    return records.run_once(corpus, estimator, seed, label_share=setting.labels)


def main() -> None:
    parser, models = common.parser(__doc__, list(common.DATASETS)), [*TEXT_PEERS, "sgc"]
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--labels", nargs="+", type=float, default=[1.0], help="shares, as 0.05")
    records.add_arguments(parser, [0])
    arguments = parser.parse_args()
    for name, model, share in product(arguments.datasets, arguments.models, arguments.labels):
        records.run_seeds(
            arguments.results / "baselines.jsonl",
            {"dataset": name, "model": model, "labels": share},
            arguments.seeds,
            partial(run, model, Setting(name, labels=share), arguments),
        )


if __name__ == "__main__":
    main()
