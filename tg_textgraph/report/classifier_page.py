"""A trained classifier as one self-contained HTML page."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tg_textgraph._files import StrPath
from tg_textgraph.classify import Evaluation, Explanation
from tg_textgraph.report.confusions import confused_pairs, confusion_matrix
from tg_textgraph.report.pages import write_page
from tg_textgraph.report.thresholds import thresholds
from tg_textgraph.text.corpus import label_text, plain_texts

_PASSAGES_SHOWN = 600
_SUSPECTS_SHOWN = 30


def save_classifier_page(
    evaluation: Evaluation,
    path: StrPath,
    title: str = "Classifier",
    *,
    suspects: Sequence[Any] = (),
    refitted: bool = False,
) -> None:
    """Write an HTML page of the scores, thresholds, curves, confusions, words, map and mistakes.

    Args:
        suspects: The result of :func:`~tg_textgraph.classify.suspect_labels`. The page shows the
            first rows whose label the model disputes.
        refitted: Say that the saved model also learned from the test rows.
    """
    classifier = evaluation.classifier
    history = evaluation.classifier.history_
    losses = {"training": history.train_loss, "validation": history.val_loss}
    curves = {"Loss": losses, "Accuracy": {"validation": history.val_accuracy}}
    disputed = [suspect for suspect in suspects if suspect.is_disputed]
    write_page(
        "classifier.html",
        path,
        title=title,
        evaluation=evaluation,
        summary=classifier.summary_,
        charts=[_chart(name, c, history.epochs) for name, c in curves.items() if any(c.values())],
        confusion=None if evaluation.corpus.multi_label else confusion_matrix(evaluation),
        pairs=confused_pairs(evaluation),
        top_words=classifier.top_words(),
        points=_points(evaluation),
        highlights=_highlights,
        name=label_text,
        coverage=_coverage(evaluation) if evaluation.test_rows else None,
        suspects=[
            suspect._replace(text=plain_texts([suspect.text])[0])
            for suspect in disputed[:_SUSPECTS_SHOWN]
        ],
        judged=len(suspects),
        disputed=len(disputed),
        refitted=refitted,
    )


def _chart(name: str, curves: dict[str, list[float]], steps: int) -> dict[str, Any]:
    """Return a chart's data, with the curves scaled to fill a box of 100 by 100."""
    values = [value for curve in curves.values() for value in curve]
    low = min(values)
    high = max(values)
    lines = {
        rows: " ".join(
            f"{100 * step / max(steps - 1, 1):.1f},{100 * (high - value) / (high - low or 1):.1f}"
            for step, value in enumerate(curve)
        )
        for rows, curve in curves.items()
        if curve
    }
    return {"name": name, "low": low, "high": high, "steps": steps, "lines": lines}


def _coverage(evaluation: Evaluation) -> dict[str, Any]:
    """Return a chart of the precision against the share of test rows answered, and its table."""
    precision = evaluation.coverage()[1]
    curve = precision[np.ceil(np.arange(1, 101) * len(precision) / 100).astype(int) - 1].tolist()
    return _chart("Precision", {"test": curve}, 100) | {"thresholds": thresholds(evaluation)}


def _points(evaluation: Evaluation) -> dict[Hashable, list[tuple[float, float, str]]]:
    """Return the map's points by label: x and y from 0 to 100, and the document's caption."""
    corpus, places = evaluation.map()
    places = 100 * (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    points: dict[Hashable, list[tuple[float, float, str]]] = {}
    for (x, y), text, label, name in zip(
        places, corpus.texts, corpus.labels, corpus.ids, strict=True
    ):
        start = text[:120] if isinstance(text, str) else " ".join(text[:20])
        points.setdefault(label_text(label), []).append((x, y, f"{name}: {start}"))
    return dict(sorted(points.items(), key=lambda item: str(item[0])))


def _highlights(explanation: Explanation) -> list[tuple[str, float]]:
    """Return the first passages, each with its contribution relative to the strongest."""
    shown = explanation.passages[:_PASSAGES_SHOWN]
    strongest = max((abs(value) for _, value in shown), default=0) or 1
    rest = [(" …", 0.0)] if len(shown) < len(explanation.passages) else []
    return [(text[:200], value / strongest) for text, value in shown] + rest
