"""``tg-textgraph train``: from a corpus to test scores."""

import argparse
import json
import sys
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph.cli import classifier as flags
from tg_textgraph.cli import common
from tg_textgraph.cli.predict import COLUMNS
from tg_textgraph.cli.summary import describe
from tg_textgraph.storage.files import write_table
from tg_textgraph.storage.outputs import Outputs

if TYPE_CHECKING:
    from tg_textgraph import TextGraphClassifier
    from tg_textgraph.classify import Evaluation, PathScores, Scores
    from tg_textgraph.text import Corpus

_MOST_OUTSIDE = 1_000_000


def register(commands: Any) -> None:
    summary = "Build a corpus's graph, train a classifier on it, and score the test rows."
    parser = commands.add_parser("train", help=summary, description=summary)
    common.add_source(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the model, and report.html")
    parser.add_argument("--json", action="store_true", help="print the results as one object")
    parser.add_argument(
        "--predictions",
        type=Path,
        metavar="FILE",
        help="write id,label,confidence for every row, as CSV or .jsonl",
    )
    parser.add_argument(
        "--suspects",
        type=Path,
        metavar="FILE",
        help="write the rows likeliest to be mislabelled; takes 5 more fits",
    )
    parser.add_argument(
        "--out-of-scope",
        metavar="FILE",
        help="texts of no class, to set the threshold of predict --abstain",
    )
    common.add_running(parser)
    common.add_reading(parser, "text", "label", "split", "id", "links", "node")

    parser.add_argument(
        "--test-size", type=float, metavar="SHARE",
        help="labelled rows held out to score, if none is marked so (default: 0.2)",
    )  # fmt: skip

    main = common.Group(parser, "the classifier")
    main.add(
        "--model", "NAME", flags.model, f"{flags.MODELS}, or MODULE:FACTORY (default: the first)"
    )
    flags.add_flags(parser, main)

    stream = common.Group(parser, "for skip-gcn on a corpus too large for memory, or in torchrun")
    stream.section.add_argument(
        "--stream", action="store_true", default=False, help="train in mini-batches, with no report"
    )
    stream.add(
        "--batch-size",
        "N",
        int,
        "documents a step (default: 2048); another model samples their neighbours",
    )
    stream.add("--epochs", "N", int, "passes over the corpus (default: 5, or fewer for large ones)")
    stream.add("--checkpoint", "DIR", Path, "save progress here, and resume from it")
    parser.set_defaults(run=run, stream_options=stream)


def run(options: argparse.Namespace) -> None:
    common.hush_transformers(options.quiet)
    if options.stream:
        return _run_stream(options)
    batches = options.stream_options.given(options)
    is_default = getattr(options, "model", getattr(options, "preset", "skip-gcn")) == "skip-gcn"
    if batches.keys() - {"batch_size"} or (batches and is_default):
        raise InputError("--epochs, --checkpoint and, for skip-gcn, --batch-size need --stream.")
    corpus = common.read_labelled(options)
    more = {"out_of_scope": _read_outside(options, corpus)} if options.out_of_scope else {}
    taken = [options.corpus, options.out_of_scope, options.out]
    taken += [options.out / name for name in ("model.json", "report.html")] if options.out else []
    for flag, path in (("--predictions", options.predictions), ("--suspects", options.suspects)):
        if path:
            common.check_file(path, flag, taken)
            taken.append(path)

    outputs = Outputs("train", options.out)

    from tg_textgraph.classify import Evaluation
    from tg_textgraph.classify.evaluation.held_out import labelled_test_rows

    classifier = _classifier(options)
    classifier.model_options = {**(classifier.model_options or {}), **batches}
    test_size = 0.2 if options.test_size is None else options.test_size
    evaluation = Evaluation.run(classifier, corpus, test_size, **more)
    refitted = bool(options.out and evaluation.test_rows and not labelled_test_rows(corpus))
    try:
        with outputs:
            if options.out:
                final = _refit(classifier, corpus, more) if refitted else classifier
                final.save(outputs.folder)
            _write_results(outputs, evaluation, corpus, options, refitted)
    finally:
        _print_summary(
            classifier,
            scores=evaluation.scores,
            test_rows=len(evaluation.test_rows),
            calibration_error=evaluation.calibration_error,
            options=options,
            refitted=refitted,
            path_scores=evaluation.path_scores,
        )
    return None


def _refit(
    classifier: "TextGraphClassifier", corpus: "Corpus", more: dict[str, Any]
) -> "TextGraphClassifier":
    from sklearn.base import clone

    # The first fit has just given the same warnings.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return clone(classifier).fit(corpus, **more)


def _write_results(
    outputs: Outputs,
    evaluation: "Evaluation",
    corpus: "Corpus",
    options: argparse.Namespace,
    refitted: bool,
) -> None:
    """Write whichever of the predictions, the suspects and the report were asked for."""
    from tg_textgraph.classify import suspect_labels

    if options.predictions:
        labels, confidences = evaluation.predictions(list(range(len(corpus))))
        rows = zip(corpus.ids, labels, confidences.tolist(), strict=True)
        records = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
        write_table(outputs.file(options.predictions), records, COLUMNS)
    suspects = suspect_labels(evaluation.classifier, corpus) if options.suspects else []
    if options.suspects:
        likely = (suspect._asdict() for suspect in suspects)
        header = ["id", "label", "suggested", "score", "text"]
        write_table(outputs.file(options.suspects), likely, header)
    if options.out:
        page = outputs.folder / "report.html"
        _write_report(evaluation, page, options, suspects=suspects, refitted=refitted)


def _read_outside(options: argparse.Namespace, corpus: "Corpus") -> "Corpus":
    from tg_textgraph.text import stream_corpus

    how = {k: v for k, v in options.reading.given(options).items() if k == "encoding"}
    return next(
        stream_corpus(
            options.out_of_scope,
            _MOST_OUTSIDE,
            labelled=False,
            trained_on=corpus.text_columns,
            **how,
        )
    )


def _run_stream(options: argparse.Namespace) -> None:
    if (
        options.sample
        or options.predictions
        or options.test_size
        or options.suspects
        or options.out_of_scope
    ):
        raise InputError(
            "--stream takes no --sample, --predictions, --test-size, --suspects or --out-of-scope. "
            "Mark test rows in a split column, and use predict."
        )
    if options.corpus == "-" or Path(options.corpus).is_fifo():
        raise InputError("--stream reads its corpus twice, so it needs a file or a folder.")
    from tg_textgraph.classify.evaluation.held_out import score_stream
    from tg_textgraph.ops import processes
    from tg_textgraph.text import stream_corpus

    corpora = partial(stream_corpus, options.corpus, **options.reading.given(options))
    if (
        options.out
        and "checkpoint" in options
        and options.out.resolve() == options.checkpoint.resolve()
    ):
        raise InputError("--out and --checkpoint each need a folder of their own.")
    outputs = Outputs("train", options.out)
    with processes.joined(options.device):
        classifier = _classifier(options)
        classifier.fit_stream(corpora, **options.stream_options.given(options))
        first = processes.rank() == 0
    if first:
        try:
            if options.out:
                with outputs:
                    classifier.save(outputs.folder)
        finally:
            scores, test_rows, calibration_error = score_stream(classifier, corpora())
            _print_summary(classifier, scores, test_rows, calibration_error, options)


def _classifier(options: argparse.Namespace) -> "TextGraphClassifier":
    from tg_textgraph import TextGraphClassifier

    return TextGraphClassifier(**flags.arguments(options), **common.running(options))


def _print_summary(
    classifier: "TextGraphClassifier",
    scores: "Scores | None",
    test_rows: int,
    calibration_error: float | None,
    options: argparse.Namespace,
    refitted: bool = False,
    path_scores: "PathScores | None" = None,
) -> None:
    summary = {
        **(asdict(scores) if scores else {"accuracy": None, "macro_f1": None, "per_class": []}),
        "calibration_error": calibration_error,
        "epochs": classifier.history_.epochs,
        **classifier.summary_,
        "rows": classifier.summary_["rows"] | {"test": test_rows},
        "seed": classifier.seed,
        "refitted": refitted,
        **(asdict(path_scores) if path_scores else {}),
    }
    print(json.dumps(summary) if options.json else describe(summary), flush=True)


def _write_report(
    evaluation: "Evaluation", page: Path, options: argparse.Namespace, **more: Any
) -> None:
    from tg_textgraph.report import save_classifier_page

    if not options.quiet:
        print(f"Training an SVM to compare with, for {options.out / page.name}", file=sys.stderr)
    name = "the sample corpus" if options.sample else Path(options.corpus).name
    save_classifier_page(evaluation, page, f"Classifier for {name}", **more)
