"""Accuracy on the test documents from class names alone, beside the nearest name by the encoder.

The names, in benchmarks/names, are model-written, and Ohsumed's are those of MeSH. All texts are
filed together. A document that stops above a level, or fits nowhere, is wrong at that level.
"""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import common, records
from tg_textgraph.classify.evaluation.protocol import Protocol
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.taxonomy import assign


def paths_by_label(names, above=()):
    for name, below in names.items():
        if isinstance(below, str):
            yield below, (*above, name)
        else:
            yield from paths_by_label(below, (*above, name))


def run(corpus, paths, setting, arguments, seed):
    test = [row for row, split in enumerate(corpus.splits) if split == "test"]
    leaves = [path[-1] for path in paths.values()]
    # Encoding here also fills the cache, so the time below is without the encoder's own.
    encode = DocumentEncoder(arguments.encoder, torch.device(arguments.device))
    nearest = (encode(corpus.texts) @ encode(leaves).T).argmax(axis=1)
    true = [paths[corpus.labels[row]] for row in test]

    taxonomy, labels = leaves, None
    if setting == "tree":
        taxonomy = {top: [p[1] for p in paths.values() if p[0] == top] for top, _ in paths.values()}
    if setting == "1%":
        labels = [
            label and paths[label][-1]
            for label in Protocol(label_share=0.01).corpus(corpus, seed).labels
        ]
        labels = [
            None if split == "test" else label
            for label, split in zip(labels, corpus.splits, strict=True)
        ]
    started = time.perf_counter()
    filing = assign(
        corpus.texts,
        taxonomy,
        labels,
        encoder=arguments.encoder,
        seed=seed,
        device=arguments.device,
    )
    seconds = time.perf_counter() - started

    pairs = [(filing.assignments[row].path, path) for row, path in zip(test, true, strict=True)]
    result = {
        "accuracy": np.mean([found[-1:] == path[-1:] for found, path in pairs]),
        "nearest_name": np.mean(
            [leaves[i] == path[-1] for i, path in zip(nearest[test], true, strict=True)]
        ),
        "nowhere": np.mean([not found for found, _ in pairs]),
        "confidence": np.mean([filing.assignments[row].confidence for row in test]),
        "seconds": seconds,
    }
    if setting == "tree":
        allowed = {path[:depth] for path in paths.values() for depth in range(3)}
        result["first_level"] = np.mean([found[:1] == path[:1] for found, path in pairs])
        result["stopped_inside"] = np.mean([len(found) == 1 for found, _ in pairs])
        result["consistent"] = np.mean([a.path in allowed for a in filing.assignments])
    return result


def main() -> None:
    parser = common.parser(__doc__, ["r8", "ohsumed", "20ng"])
    records.add_arguments(parser, [0])
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()

    for name in arguments.datasets:
        names = json.loads((Path(__file__).parent / "names" / f"{name}.json").read_text())
        corpus, paths = common.corpus(name, arguments), dict(paths_by_label(names))
        for setting in ["names", "1%", *["tree"] * (len(names) < len(paths))]:
            key = {"dataset": name, "setting": setting, "encoder": arguments.encoder}
            once = partial(run, corpus, paths, setting, arguments)
            records.run_seeds(arguments.results / "filing.jsonl", key, arguments.seeds, once)


if __name__ == "__main__":
    main()
