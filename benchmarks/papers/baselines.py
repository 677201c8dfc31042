"""Text GCN's peers on the same splits.

Each tries its settings on the validation tenth that Text GCN stops by. TF-IDF and fastText then
train again on all training rows. SGC is transductive, and keeps the tenth out, as Text GCN does.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from torch_geometric.data import Data

from benchmarks import common, records
from benchmarks.papers.setting import Setting
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.ops import neighbour_sum

WORD = r"\w+|[!?]"
DECAYS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6)
#: From training texts, their labels, new texts and settings, to predictions for each setting.
Peer = Callable[[np.ndarray, np.ndarray, np.ndarray, list[dict]], Iterator[np.ndarray]]


def grid(**values: tuple) -> list[dict]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def tf_idf(model: Callable[..., Any], texts, y, new, settings) -> Iterator[np.ndarray]:
    features = {}
    for setting in settings:
        if (n := setting["ngrams"]) not in features:
            vectorizer = TfidfVectorizer(token_pattern=WORD, ngram_range=(1, n), sublinear_tf=True)
            features[n] = vectorizer.fit_transform(texts), vectorizer.transform(new)
        fitted = OneVsRestClassifier(model(C=setting["C"], dual=True, tol=0.01, random_state=0))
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
        partial(tf_idf, partial(LogisticRegression, solver="liblinear")),
        grid(ngrams=(1, 2), C=(10, 100, 1000)),
    ),
    "tf-idf-svm": (partial(tf_idf, LinearSVC), grid(ngrams=(1, 2), C=(0.3, 1, 3, 10))),
    "fasttext": (fast_text, grid(wordNgrams=(1, 2), epoch=(5, 25, 100))),
}


def run_on_texts(peer: Peer, settings: list[dict], dataset: TextGraphDataset) -> dict:
    texts, data = np.array(dataset.corpus.texts, object), dataset[0]
    y, train, val, test = (
        data[key][: len(texts)].numpy() for key in ("y", "train_mask", "val_mask", "test_mask")
    )
    tried = peer(texts[train], y[train], texts[val], settings)
    best = settings[np.argmax([(guess == y[val]).mean() for guess in tried])]
    [guess] = peer(texts[train | val], y[train | val], texts[test], [best])
    return {"accuracy": float((guess == y[test]).mean()), "chosen": best}


def run_sgc(data: Data, classes: int) -> dict:
    """Wu et al.'s text SGC: the documents' rows of S squared, min-max scaled, under L-BFGS."""
    documents = int((data.node_type == 0).sum())
    y, train, val, test = (
        data[key][:documents] for key in ("y", "train_mask", "val_mask", "test_mask")
    )
    graph = {"edge_index": data.edge_index, "edge_weight": data.edge_weight}
    spread = partial(neighbour_sum, **graph, normalize=True, add_self_loops=True)
    x = data.edge_weight.new_empty(documents, data.num_nodes)
    for rows in torch.arange(documents, device=x.device).split(512):
        x[rows] = spread(spread(F.one_hot(rows, data.num_nodes).T.float().contiguous())).T
    low, high = x[train].aminmax(dim=0)
    x.sub_(low).div_((high - low).masked_fill(high == low, torch.inf))
    known = x[train]

    def predict(decay: float) -> torch.Tensor:
        linear = torch.nn.Linear(x.size(1), classes, device=x.device)
        optimizer = torch.optim.LBFGS(
            linear.parameters(), max_iter=60, line_search_fn="strong_wolfe"
        )

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            value = F.cross_entropy(linear(known), y[train])
            value = value + decay / 2 * linear.weight.square().sum()
            value.backward()
            return value

        optimizer.step(loss)
        return linear(x).argmax(dim=1) == y

    right = {decay: predict(decay).float() for decay in DECAYS}
    best = max(right, key=lambda decay: right[decay][val].mean())
    return {"accuracy": right[best][test].mean().item(), "chosen": {"weight_decay": best}}


def run(model: str, setting: Setting, arguments: argparse.Namespace, seed: int) -> dict:
    dataset = setting.load(seed, arguments)
    if model in TEXT_PEERS:
        return run_on_texts(*TEXT_PEERS[model], dataset)
    torch.manual_seed(seed)
    result = run_sgc(dataset[0].to(arguments.device), dataset.num_classes)
    return result | {"device": common.device_name(arguments.device)}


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
