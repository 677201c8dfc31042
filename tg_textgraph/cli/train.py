"""``tg-textgraph train``: from a corpus to test scores."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import check_writable, write_csv
from tg_textgraph.cli import common

if TYPE_CHECKING:
    from tg_textgraph.classify import Evaluation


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
        "--test-size", type=float, default=0.2, metavar="SHARE",
        help="labelled rows held out to score, if none is marked so (default: 0.2)",
    )  # fmt: skip

    main = common.Group(parser, "the classifier")
    main.add("--model", "NAME", str, "skip-gcn (default), text-gcn or gated-gcn")
    main.add("--preset", "NAME", str, "paper or paper-mr: the papers' preprocessing and training")
    main.add("--topics", "K", _number_or_word, "the number of LDA topic nodes, or auto")
    main.add("--encoder", "NAME", str, "a Hugging Face model, whose frozen vectors become features")
    main.add_switch("--transductive", "transductive", "let the test texts into the graph")
    main.add("--class-weight", "NAME", str, "balanced, to make rare classes count as much")
    main.add("--val-size", "SHARE", float, "training rows held out at a time (default: by model)")

    encoding = common.add_encoder_options(parser)

    graph = common.Group(parser, "the graph")
    graph.add("--tokenizer", "NAME", str, "unicode (default), paper, treebank or whitespace")
    graph.add("--stop-words", "LIST", str, "english (default), none, or a UTF-8 file of words")
    graph.add("--stemmer", "NAME", str, "porter, or a language such as german")
    graph.add("--min-count", "N", int, "drop rarer words (default: by model and corpus)")
    graph.add("--max-df", "SHARE", float, "drop words in more than this share of documents")
    graph.add("--max-words", "N", int, "keep only the N commonest words")
    graph.add("--window", "N", int, "the sliding window's length (default: 20)")
    graph.add("--counting", "NAME", str, "windows (default) or pairs; not for skip-gcn")
    graph.add("--min-pmi", "X", float, "drop word-word edges up to this weight (default: 0)")
    graph.add("--top-k", "N", int, "keep each word's N strongest word-word edges")
    graph.add_switch("--no-word-edges", "word_edges", "join words to documents only")
    graph.add("--topic-scaling", "NAME", str, "degree (default), or the paper's probability")
    graph.add("--topic-weight", "X", float, "a factor on all topic edges (default: 1)")
    graph.add("--topics-per-document", "N", int, "keep each document's N likeliest topics")
    graph.add("--words-per-topic", "N", int, "keep each topic's N likeliest words")

    recipe = common.Group(parser, "training: the first is for skip-gcn, the rest for the others")
    recipe.add_switch("--no-self-training", "self_training", "guess no labels for unlabelled rows")
    recipe.add("--hidden-channels", "N", int, "the hidden size (default: 200)")
    recipe.add("--num-layers", "N", int, "the number of convolutions (default: 2)")
    recipe.add("--dropout", "SHARE", float, "on each layer's input (default: 0.5)")
    recipe.add("--gate", "NAME", str, "bi-glu (default), gtu, glu-sigmoid, glu-tanh or glu-relu")
    recipe.add_switch("--gate-first", "gate_first", "gate before the ReLU, not after it")
    recipe.add(
        "--learning-rate", "X", float, "Adam's rate (default: 0.02; gated, 0.04 and falling)"
    )
    recipe.add("--weight-decay", "X", float, "the L2 penalty (default: 0)")
    recipe.add("--max-epochs", "N", int, "the most epochs to run (default: 200)")
    recipe.add("--patience", "N", int, "the epochs that early stopping looks back (default: 10)")
    parser.set_defaults(
        run=run, classifier=main, encoder_options=encoding, graph=graph, recipe=recipe
    )


def run(options: argparse.Namespace) -> None:
    from tg_textgraph.text import sample_corpus

    corpus = sample_corpus() if options.sample else common.read(options)
    if all(label is None for label in corpus.labels):
        raise InputError(
            "There are no training rows: no document has a label. Give a table with a label "
            "column (--label-column names it), or a folder with one folder per class."
        )
    if options.predictions:
        _check_output(options.predictions, options.corpus)
    common.hush_transformers(options.quiet)

    from tg_textgraph.classify import Evaluation, TextGraphClassifier
    from tg_textgraph.classify.bundle import check_destination

    if options.out:
        check_destination(options.out)
    graph_options = options.graph.given(options)
    if "stop_words" in graph_options:
        graph_options["stop_words"] = _stop_words(graph_options["stop_words"])
    classifier = TextGraphClassifier(
        **options.classifier.given(options),
        graph_options=graph_options,
        model_options=options.recipe.given(options),
        encoder_options=options.encoder_options.given(options),
        seed=options.seed,
        device=options.device,
        progress=not options.quiet,
    )
    evaluation = Evaluation.run(classifier, corpus, options.test_size)

    if options.out:
        classifier.save(options.out)
    if options.predictions:
        rows = zip(corpus.ids, *evaluation.predictions(list(range(len(corpus)))), strict=True)
        write_csv(options.predictions, common.prediction_rows(rows))
    summary = _summary(evaluation)
    print(json.dumps(summary) if options.json else _describe(summary), flush=True)
    if options.out:
        _write_report(evaluation, options)


def _summary(evaluation: "Evaluation") -> dict[str, Any]:
    classifier, scores = evaluation.classifier, evaluation.scores
    return {
        **(asdict(scores) if scores else {"accuracy": None, "macro_f1": None, "per_class": []}),
        "calibration_error": evaluation.calibration_error,
        "epochs": classifier.history_.epochs,
        **classifier.summary_,
        "rows": classifier.summary_["rows"] | {"test": len(evaluation.test_rows)},
        "seed": classifier.seed,
    }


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


def _check_output(path: Path, corpus: str | None) -> None:
    if path.is_dir() or (corpus and path.resolve() == Path(corpus).expanduser().resolve()):
        raise InputError(f"--predictions needs a file of its own, and {path} is not one.")
    check_writable(path.parent)


def _describe(summary: dict[str, Any]) -> str:
    graph, rows, seconds = summary["graph"], summary["rows"], summary["seconds"]
    nodes = [f"{graph[kind]:,} {kind}" for kind in ("documents", "words", "topics") if graph[kind]]
    lines = [
        f"Graph     {', '.join(nodes)}; built in {seconds['build']:.1f} s",
        f"Rows      {rows['labelled']:,} labelled, "
        f"{rows['unlabelled']:,} unlabelled, {rows['test']:,} test",
        f"Training  {summary['model']}, in {seconds['train']:.1f} s on {summary['device']}",
    ]
    if summary["accuracy"] is None:
        return "\n".join([*lines, "There are no labelled test rows to score."])
    # Quotes reveal outer spaces, and keep a label's control codes from the terminal.
    labels = [row["label"] for row in summary["per_class"]]
    names = [text if text.isprintable() and text == text.strip() else repr(text) for text in labels]
    width = max(map(len, ["class", *names]))
    lines += ["", f"{'class':{width}}  precision  recall      F1  support"]
    lines += [
        f"{name:{width}}  {row['precision']:9.1%}  {row['recall']:6.1%}  {row['f1']:6.1%}"
        f"  {row['support']:7,}"
        for name, row in zip(names, summary["per_class"], strict=True)
    ]
    lines += ["", f"Accuracy  {summary['accuracy']:.2%}", f"Macro-F1  {summary['macro_f1']:.2%}"]
    return "\n".join(lines)
