"""``tg-textgraph predict``: a saved classifier's labels for a file of any length."""

import argparse
import io
import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError, check_integer, listing
from tg_textgraph._files import write_records
from tg_textgraph.cli import classifier as flags
from tg_textgraph.cli import common

if TYPE_CHECKING:
    from tg_textgraph.classify.labels import Labels
    from tg_textgraph.classify.model import Prediction
    from tg_textgraph.text import Corpus

COLUMNS = ("id", "label", "confidence")


def register(commands: Any) -> None:
    summary = "Label a corpus with a saved classifier, and print id,label,confidence as CSV."
    parser = commands.add_parser("predict", help=summary, description=summary)
    parser.add_argument(
        "folder", type=Path, metavar="MODEL_DIR", help="the --out of train or assign"
    )
    parser.add_argument(
        "corpus", metavar="CORPUS", help="a file, a folder, or - for standard input"
    )
    parser.add_argument(
        "--abstain",
        action="store_true",
        help="give no label to a text of no class, or an uncertain one",
    )
    parser.add_argument(
        "--precision",
        type=float,
        metavar="SHARE",
        help="abstain until this share of the labels, such as 0.98, should be right",
    )
    parser.add_argument(
        "--top-k",
        type=int,
        metavar="K",
        help="add the K likeliest labels, as label_1,confidence_1,...",
    )
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="copy this column to the output; repeat it for more",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print JSON Lines, in which no cell is altered or rounded",
    )
    common.add_device(parser)
    common.add_reading(parser, "text", "id", "links", "node")
    moved = common.Group(parser, "for a model of your own")
    moved.add("--model", "MODULE:FACTORY", flags.model, "the factory that it was trained with")
    moved.section = common.section(parser, "for a classifier with an encoder")
    moved.add("--encoder", "NAME", str, "where the same encoder is now")
    common.add_cache(moved)
    parser.set_defaults(run=run, moved=moved)


def run(options: argparse.Namespace) -> None:
    common.hush_transformers(quiet=True)
    if options.top_k is not None:
        check_integer("--top-k", options.top_k, 1)
    if options.precision is not None and not 0 < options.precision < 1:
        raise InputError(f"--precision must be above 0 and below 1, not {options.precision}.")

    from tg_textgraph.storage.bundle import read_manifest
    from tg_textgraph.storage.damage import reporting_damage
    from tg_textgraph.text import stream_corpus

    manifest = read_manifest(options.folder)
    given = options.reading.given(options)
    with reporting_damage(options.folder):
        usual = _trained_columns(manifest["summary"], given)
    reading = given | usual | {"keep": options.keep, "trained_on": manifest.get("text_columns", [])}
    corpora = stream_corpus(options.corpus, labelled=False, **reading)
    first = next(corpora)  # Reading the first part now reports a bad file before the model loads.
    wanted = [*usual.get("links_column", ()), *usual.get("node_column", ())]
    if absent := [name for name in wanted if name not in first.links | first.nodes]:
        warnings.warn(
            f"The model was trained with the column {listing(absent)}, which this file lacks. If "
            "it has another name here, pass --links-column or --node-column.",
            stacklevel=1,
        )

    from tg_textgraph import TextGraphClassifier
    from tg_textgraph.classify.model import predict_corpora

    moved = options.moved.given(options)
    model = TextGraphClassifier.load(options.folder, device=options.device, **moved).model_
    ranks = range(1, min(options.top_k or 0, len(model.labels.classes)) + 1)
    header = [*COLUMNS, *(f"{name}_{rank}" for rank in ranks for name in COLUMNS[1:])]
    if model.features.by_sentence:
        header.append("evidence")
    kept = {name: f"input_{name}" if name in header else name for name in options.keep}
    if len(set(kept.values())) < len(kept):
        raise InputError(f"The kept columns {listing(kept)} would share a name in the output.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    parts = predict_corpora(model, chain([first], corpora), options.precision or options.abstain)
    records = _records(parts, model.labels, ranks, kept)
    write_records(sys.stdout, records, [*header, *kept.values()], options.json)


def _trained_columns(summary: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that read the ids, links and names as in training, unless given."""
    columns = {
        "links_column": list(summary.get("links_columns", ())),
        "node_column": list(summary.get("node_columns", ())),
    }
    usual: dict[str, Any] = {k: names for k, names in columns.items() if k not in given}
    optional = [name for names in usual.values() for name in names]
    if summary.get("id_column") and "id_column" not in given:
        usual["id_column"] = summary["id_column"]
        optional.append(summary["id_column"])
    return usual | {"optional": optional}


def _records(
    parts: Iterable[tuple["Corpus", "Prediction"]],
    labels: "Labels",
    ranks: range,
    kept: dict[str, str],
) -> Iterator[dict[str, Any]]:
    """Yield one record of the output for each document."""
    # A hierarchy's first class is its root, which stands for no label.
    classes = [None, *labels.classes[1:]] if labels.parents else labels.classes
    for corpus, found in parts:
        probabilities = found.probabilities
        ranked = (-probabilities).argsort(axis=1, kind="stable") if ranks else probabilities
        rows = zip(corpus.ids, found.labels, found.confidences.tolist(), strict=True)
        for row, cells in enumerate(rows):
            record = dict(zip(COLUMNS, cells, strict=True))
            for rank, number in zip(ranks, ranked[row], strict=False):
                record[f"label_{rank}"] = classes[number]
                record[f"confidence_{rank}"] = float(probabilities[row, number])
            if found.passages is not None:
                best = found.passages[row]
                own = found.labels[row] or ()
                record["evidence"] = {label: best[labels.positions[label]] for label in own}
            yield record | {new: corpus.kept[old][row] for old, new in kept.items()}
