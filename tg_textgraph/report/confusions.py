"""Which classes a classifier takes for one another: as a matrix, and as ranked pairs."""

from collections import Counter
from collections.abc import Hashable
from itertools import product
from typing import Any

from tg_textgraph.classify import Evaluation
from tg_textgraph.text.corpus import each_label, plain_texts

_MOST_CONFUSED_CLASSES = 60
_PAIRS_SHOWN = 20
_EXAMPLES_SHOWN = 3


def confused_pairs(evaluation: Evaluation) -> dict[str, Any]:
    """Return the pairs of classes with the most mistakes between them, and the number of pairs.

    A pair has one or two directions, each with its first documents. With several labels, a label
    that was missed is paired with each that was wrongly given.
    """
    pairs: dict[frozenset[Hashable], dict[tuple[Hashable, Hashable], list[int]]] = {}
    rows = zip(evaluation.test_rows, evaluation.true, evaluation.predicted, strict=True)
    for row, true, predicted in rows:
        missed = sorted({*each_label(true)} - {*each_label(predicted)}, key=str)
        wrong = sorted({*each_label(predicted)} - {*each_label(true)}, key=str)
        for direction in product(missed, wrong):
            pairs.setdefault(frozenset(direction), {}).setdefault(direction, []).append(row)

    def described(direction: tuple[Hashable, Hashable], rows: list[int]) -> dict[str, Any]:
        shown = evaluation.corpus.select(rows[:_EXAMPLES_SHOWN])
        examples = list(zip(shown.ids, plain_texts(shown.texts), strict=True))
        label, predicted = direction
        return {"label": label, "predicted": predicted, "count": len(rows), "examples": examples}

    ranked = sorted(pairs.values(), key=lambda directions: -sum(map(len, directions.values())))
    shown = [
        [described(*entry) for entry in sorted(pair.items(), key=lambda entry: -len(entry[1]))]
        for pair in ranked[:_PAIRS_SHOWN]
    ]
    return {"shown": shown, "count": len(pairs)}


def confusion_matrix(evaluation: Evaluation) -> dict[str, Any]:
    """Return the confusion matrix. It shows the most confused classes, then the commonest."""
    classes = [row.label for row in evaluation.scores.per_class] if evaluation.scores else []
    support = Counter(evaluation.true)
    counts = Counter(zip(evaluation.true, evaluation.predicted, strict=True))
    # Under a hierarchy, a prediction may be no label.
    mistakes = [({a, b} - {None}, count) for (a, b), count in counts.most_common() if a != b]
    commonest = [{label} for label in sorted(classes, key=lambda label: -support[label])]
    shown: set[Hashable] = set()
    for group in [pair for pair, _ in mistakes] + commonest:
        if len(shown | group) <= _MOST_CONFUSED_CLASSES:
            shown |= group
    labels = [label for label in classes if label in shown]
    return {
        "labels": labels,
        "columns": [*labels, None] if None in evaluation.predicted else labels,
        "left_out": len(classes) - len(labels),
        "mistakes_left_out": sum(count for pair, count in mistakes if not pair <= shown),
        "counts": counts,
        "support": support,
    }
