"""``tg-textgraph train``: from a corpus to test scores."""

import argparse
import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import check_writable, write_csv
from tg_textgraph.cli import common
from tg_textgraph.cli.summary import describe

if TYPE_CHECKING:
    from tg_textgraph import TextGraphClassifier
    from tg_textgraph.classify import Evaluation, Scores


def register(commands: Any) -> None:
    summary = "Build a corpus's graph, train a classifier on it, and score the test rows."
    parser = commands.add_parser("train", help=summary, description=summary)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("corpus", nargs="?", metavar="CORPUS", help="a file, or class folders")
    source.add_argument("--sample", action="store_true", help="use the built-in sample corpus")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the model, and report.html")
    parser.add_argument("--json", action="store_true", help="print the results as one object")
    parser.add_argument(
        "--predictions", type=Path, metavar="FILE", help="write id,label,confidence for every row"
    )
    common.add_running(parser)
    common.add_reading(parser, "text", "label", "split", "id")

    parser.add_argument(
        "--test-size", type=float, metavar="SHARE",
        help="labelled rows held out to score, if none is marked so (default: 0.2)",
    )  # fmt: skip

    main = common.Group(parser, "the classifier")
    main.add("--model", "NAME", str, "skip-gcn (default; linear), text-gcn or gated-gcn")
    main.add("--preset", "NAME", str, "paper or paper-mr: the papers' preprocessing and training")
    main.add("--topics", "K", _number_or_word, "the number of LDA topic nodes, or auto")
    main.add("--encoder", "NAME", str, "a Hugging Face model, whose frozen vectors become features")
    main.add_switch("--transductive", "transductive", "let the test texts into the graph")
    main.add("--class-weight", "NAME", str, "balanced, to make rare classes count as much")
    main.add("--val-size", "SHARE", float, "training rows held out at a time (default: by model)")

    encoding = common.add_encoder_options(parser)

    _add_model_flags(parser)
    parser.set_defaults(run=run, classifier=main, encoder_options=encoding)


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    graph = common.Group(parser, "the graph, for every model")
    graph.add("--tokenizer", "NAME", str, "unicode (default), paper, treebank or whitespace")
    graph.add("--stop-words", "LIST", str, "english (default), none, or a UTF-8 file of words")
    graph.add("--stemmer", "NAME", str, "porter, or a language such as german")
    graph.add("--min-count", "N", int, "drop rarer words (default: by model and corpus)")
    graph.add("--max-df", "SHARE", float, "drop words in more than this share of documents")
    graph.add("--max-words", "N", int, "keep only the N commonest words")
    graph.add("--window", "N", int, "the sliding window's length (default: 20)")
    graph.add("--min-pmi", "X", float, "drop word-word edges up to this weight (default: 0)")
    graph.add("--top-k", "N", int, "keep each word's N strongest word-word edges")
    graph.add_switch("--no-word-edges", "word_edges", "join words to documents only")

    training = common.Group(parser, "for skip-gcn, the default model")
    graph.section = training.section
    graph.add("--max-paired-words", "N", int, "give only so many words phrases and word-word edges")
    graph.add_switch("--no-phrases", "phrases", "have no two-word phrase nodes")
    training.add_switch("--no-self-training", "self_training", "do not pseudo-label other rows")

    graph.section = training.section = common.section(parser, "for text-gcn and gated-gcn")
    graph.add("--counting", "NAME", str, "windows (default) or pairs")
    graph.add("--topic-scaling", "NAME", str, "degree (default), or the paper's probability")
    graph.add("--topic-weight", "X", float, "a factor on all topic edges (default: 1)")
    graph.add("--topics-per-document", "N", int, "keep each document's N likeliest topics")
    graph.add("--words-per-topic", "N", int, "keep each topic's N likeliest words")
    training.add("--hidden-channels", "N", int, "the hidden size (default: 200)")
    training.add("--num-layers", "N", int, "the number of convolutions (default: 2)")
    training.add("--dropout", "SHARE", float, "on each layer's input (default: 0.5)")
    training.add(
        "--learning-rate", "X", float, "Adam's rate (default: 0.02; gated, 0.04 and falling)"
    )
    training.add("--weight-decay", "X", float, "the L2 penalty (default: 0)")
    training.add("--max-epochs", "N", int, "the most epochs to run (default: 200)")
    training.add("--patience", "N", int, "the epochs that early stopping looks back (default: 10)")

    training.section = common.section(parser, "for gated-gcn")
    training.add("--gate", "NAME", str, "bi-glu (default), gtu, glu-sigmoid, glu-tanh or glu-relu")
    training.add_switch("--gate-first", "gate_first", "gate before the ReLU, not after it")

    stream = common.Group(parser, "for skip-gcn on a corpus too large for memory, or in torchrun")
    stream.section.add_argument(
        "--stream", action="store_true", default=False, help="train in mini-batches, with no report"
    )
    stream.add("--batch-size", "N", int, "documents per step in each process (default: 2048)")
    stream.add("--epochs", "N", int, "passes over the corpus (default: 5, or fewer for large ones)")
    stream.add("--checkpoint", "DIR", Path, "save progress here, and resume from it")
    parser.set_defaults(graph=graph, training=training, stream_options=stream)


def run(options: argparse.Namespace) -> None:
    common.hush_transformers(options.quiet)
    if options.stream:
        return _run_stream(options)
    if options.stream_options.given(options):
        raise InputError("--batch-size, --epochs and --checkpoint need --stream.")
    if options.sample and options.reading.given(options):
        raise InputError("--sample takes no options for reading a corpus.")
    from tg_textgraph.text import sample_corpus

    corpus = sample_corpus() if options.sample else common.read(options)
    if all(label is None for label in corpus.labels):
        raise InputError(
            "There are no training rows: no document has a label. Give a table with a label "
            "column (--label-column names it), or a folder with one folder per class."
        )
    if options.predictions:
        _check_output(options.predictions, options.corpus, options.out)

    from tg_textgraph.classify import Evaluation

    classifier = _classifier(options)
    evaluation = Evaluation.run(
        classifier, corpus, 0.2 if options.test_size is None else options.test_size
    )
    if options.out:
        classifier.save(options.out)
    if options.predictions:
        rows = zip(corpus.ids, *evaluation.predictions(list(range(len(corpus)))), strict=True)
        write_csv(options.predictions, common.prediction_rows(rows))
    tested = evaluation.scores, len(evaluation.test_rows), evaluation.calibration_error
    _print_summary(classifier, *tested, options)
    if options.out:
        _write_report(evaluation, options)
    return None


def _run_stream(options: argparse.Namespace) -> None:
    if options.sample or options.predictions or options.test_size:
        raise InputError(
            "--stream takes no --sample, --predictions or --test-size. "
            "Mark test rows in a split column, and use predict."
        )
    from tg_textgraph.classify.evaluation.held_out import score_stream
    from tg_textgraph.ops import processes
    from tg_textgraph.text import stream_corpus

    corpora = partial(stream_corpus, options.corpus, **options.reading.given(options))
    with processes.joined(options.device):
        classifier = _classifier(options)
        classifier.fit_stream(corpora(), **options.stream_options.given(options))
        first = processes.rank() == 0
    if first:
        if options.out:
            if (options.out / "model.json").exists():  # The report is of the earlier model.
                (options.out / "report.html").unlink(missing_ok=True)
            classifier.save(options.out)
        _print_summary(classifier, *score_stream(classifier, corpora()), options)


def _classifier(options: argparse.Namespace) -> "TextGraphClassifier":
    from tg_textgraph import TextGraphClassifier
    from tg_textgraph.classify.storage.bundle import check_destination

    if options.out:
        common.check_out(options.out, "assignments.csv", "assign")
        check_destination(options.out)
        if options.out.resolve() == getattr(options, "checkpoint", options.out / "other").resolve():
            raise InputError("--out and --checkpoint each need a folder of their own.")
    graph_options = options.graph.given(options)
    if "stop_words" in graph_options:
        graph_options["stop_words"] = _stop_words(graph_options["stop_words"])
    return TextGraphClassifier(
        **options.classifier.given(options),
        graph_options=graph_options,
        model_options=options.training.given(options),
        encoder_options=options.encoder_options.given(options),
        **common.running(options),
    )


def _print_summary(
    classifier: "TextGraphClassifier",
    scores: "Scores | None",
    test_rows: int,
    calibration_error: float | None,
    options: argparse.Namespace,
) -> None:
    summary = {
        **(asdict(scores) if scores else {"accuracy": None, "macro_f1": None, "per_class": []}),
        "calibration_error": calibration_error,
        "epochs": classifier.history_.epochs,
        **classifier.summary_,
        "rows": classifier.summary_["rows"] | {"test": test_rows},
        "seed": classifier.seed,
    }
    print(json.dumps(summary) if options.json else describe(summary), flush=True)


def _write_report(evaluation: "Evaluation", options: argparse.Namespace) -> None:
    from tg_textgraph.report import save_classifier_page

    page = options.out / "report.html"
    if not options.quiet:
        print(f"Saved the model. Training an SVM to compare with, for {page}", file=sys.stderr)
    name = "the sample corpus" if options.sample else Path(options.corpus).name
    save_classifier_page(evaluation, page, f"Classifier for {name}")


def _number_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _stop_words(choice: str) -> str | list[str] | None:
    if choice in ("english", "none"):
        return None if choice == "none" else choice
    try:
        return Path(choice).read_text(encoding="utf-8-sig").split()
    except (OSError, UnicodeError) as error:
        raise InputError(f"--stop-words takes english, none or a UTF-8 file: {error}") from error


def _check_output(path: Path, corpus: str | None, out: Path | None) -> None:
    taken = [out, out / "model.json", out / "report.html"] if out else []
    taken += [Path(corpus).expanduser()] if corpus else []
    if path.is_dir() or path.resolve() in map(Path.resolve, taken):
        raise InputError(f"--predictions needs a file of its own, and {path} is not one.")
    check_writable(path.parent)
