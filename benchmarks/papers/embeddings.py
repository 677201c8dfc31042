"""What Text GCN learns: t-SNE of both layers, and each class's top words.

Documents are test documents with their true class. A word's class is its highest second-layer
score, and a class's top words are those of its own that score highest.
"""

import argparse
from functools import partial

import numpy as np
import torch
from sklearn.manifold import TSNE

from benchmarks import common, records
from benchmarks.papers.setting import Setting


def run(name: str, arguments: argparse.Namespace, seed: int) -> dict:
    corpus = common.corpus(name, arguments)
    classifier = Setting(name).classifier(arguments.device).set_params(seed=seed)
    model, data = classifier.fit(corpus).module_, classifier.graph_
    with torch.no_grad():
        graph = data.x, data.edge_index, data.edge_weight
        first, second = model.embed(*graph).cpu().numpy(), model(*graph).cpu().numpy()
    guess, classes = second.argmax(axis=1), classifier.classes_.tolist()
    y = np.array([classes.index(label) for label in corpus.labels])
    test = np.flatnonzero(np.array(corpus.splits) == "test")
    words = np.flatnonzero(data.node_type.cpu().numpy() == 1)

    top_words = {}
    for number, label in enumerate(classes):
        own = words[guess[words] == number]
        top_words[label] = [data.name[i] for i in own[np.argsort(-second[own, number])[:10]]]
    maps, random = {}, np.random.default_rng(seed)
    for kind, nodes, colours in (("documents", test, y), ("words", words, guess)):
        nodes = random.permutation(nodes)[: arguments.points]
        maps[kind] = {"classes": colours[nodes].tolist()}
        for layer, vectors in (("first", first), ("second", second)):
            places = TSNE(random_state=seed).fit_transform(vectors[nodes]).astype(float)
            maps[kind][layer] = places.round(1).tolist()
    return {
        "accuracy": float((guess[test] == y[test]).mean()),
        "top_words": top_words,
        "maps": maps,
    }


def main() -> None:
    parser = common.parser(__doc__, ["20ng"])
    parser.add_argument("--points", type=int, default=3000, help="documents, and words, to map")
    records.add_arguments(parser, [0])
    arguments = parser.parse_args()
    path = arguments.results / "embeddings.jsonl"
    for name in arguments.datasets:
        key = {"dataset": name, "points": arguments.points}
        records.run_seeds(path, key, arguments.seeds, partial(run, name, arguments))


if __name__ == "__main__":
    main()
