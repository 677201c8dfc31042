"""The rows that a classifier learns from, and the weight of each."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np

from tg_textgraph._errors import InputError, check_positive, listing
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, as_corpus, check_labelled, training_labels


def training_rows(
    corpus: Corpus, unlabelled: Any, sample_weight: Any, transductive: bool
) -> tuple[Corpus, np.ndarray]:
    """Return the rows to learn from, and their weights.

    Test rows are left out or, if training is transductive, are kept without their labels.
    """
    weights = check_sample_weight(sample_weight, len(corpus))
    rows = []
    for i, label in training_labels(corpus, transductive).items():
        used = label if weights[i] else None
        rows.append((corpus.texts[i], used, corpus.splits[i], corpus.ids[i], weights[i]))
    check_labelled(row[1] for row in rows)
    more = list(unlabelled) if isinstance(unlabelled, Iterator) else unlabelled
    if more is not None and not (isinstance(more, Sized) and len(more) == 0):
        rows += [(text, None, None, "", 0.0) for text in as_corpus(more).texts]
    texts, labels, splits, ids, kept = zip(*rows, strict=True)
    return Corpus(texts, labels, splits, ids, exact_labels=True), np.array(kept)


def row_weights(
    targets: Targets,
    class_weight: Any,
    sample_weight: np.ndarray | int = 1,
    repeats: np.ndarray | int = 1,
) -> np.ndarray:
    """Return the weight of each row's errors: one column, or for several labels one a class.

    Each row stands for ``repeats`` documents. The weights of the labelled documents have the mean
    1, so only the ratios of the given weights matter. Rows without a label weigh 0.
    """
    members = targets.members()
    labelled = targets.splits != ""
    counts = np.where(labelled, repeats, 0)
    sizes = np.maximum(counts @ members, 1)
    total = counts.sum()
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in targets.classes]:
            raise InputError(f"class_weight names labels that no row has: {listing(unknown)}.")
        for factor in class_weight.values():
            check_positive("Each class weight", factor)
        factors = np.array([class_weight.get(label, 1) for label in targets.classes], float)
    elif class_weight == "balanced":
        others = np.maximum(total - sizes, 1) if targets.multi_label else total / len(sizes)
        factors = others / sizes
    elif class_weight is None:
        factors = np.ones(len(sizes))
    else:
        raise InputError(
            f'class_weight must be "balanced", a dict by label, or None, not {class_weight!r}.'
        )
    weights = np.where(members, factors, 1) if targets.multi_label else members @ factors[:, None]
    weights = weights * np.where(labelled, sample_weight, 0)[:, None]
    return weights * total / (repeats * weights.mean(axis=1)).sum()


def check_sample_weight(weights: Any, rows: int) -> np.ndarray:
    """Return ``sample_weight`` as an array with one number for each row, which is 1 by default."""
    weights = np.ones(rows) if weights is None else np.asarray(weights, float)
    if weights.shape != (rows,) or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError(f"sample_weight must hold {rows} numbers of 0 or more, one per text.")
    return weights
