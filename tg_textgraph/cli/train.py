"""``tg-textgraph train``: from a corpus to test scores."""

import argparse
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import check_writable, write_csv
from tg_textgraph.cli import common

if TYPE_CHECKING:
    from tg_textgraph.classify import Result


def register(commands: Any) -> None:
    summary = "Build a corpus's graph, train a classifier on it, and score the test rows."
    parser = commands.add_parser("train", help=summary, description=summary)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("corpus", nargs="?", metavar="CORPUS", help="a file, or class folders")
    source.add_argument("--sample", action="store_true", help="use the built-in sample corpus")
    parser.add_argument("--model", default="text-gcn", choices=["text-gcn", "gated-gcn"])
    parser.add_argument(
        "--preset",
        choices=["paper", "paper-mr"],
        help="the paper's preprocessing, counting and schedule; paper-mr drops no words",
    )
    parser.add_argument("--json", action="store_true", help="print the results as one object")
    parser.add_argument(
        "--predictions", type=Path, metavar="FILE", help="write id,label,confidence for every row"
    )
    common.add_running(parser)
    common.add_reading(parser, "text", "label", "split", "id")

    split = common.Group(parser, "splitting, where the corpus has no such rows")
    split.add("--test-size", "SHARE", float, "labelled rows held out to score (default: 0.2)")
    split.add("--val-size", "SHARE", float, "training rows held out to stop by (default: 0.1)")

    graph = common.Group(parser, "the graph")
    graph.add("--tokenizer", "NAME", str, "unicode (default), paper, treebank or whitespace")
    graph.add("--stop-words", "LIST", str, "english (default), none, or a UTF-8 file of words")
    graph.add("--stemmer", "NAME", str, "porter, or a language such as german")
    graph.add("--min-count", "N", int, "drop rarer words (default: 5, or less in a small corpus)")
    graph.add("--max-df", "SHARE", float, "drop words in more than this share of documents")
    graph.add("--max-words", "N", int, "keep only the N commonest words")
    graph.add("--window", "N", int, "the sliding window's length (default: 20)")
    graph.add("--counting", "NAME", str, "windows (default) or pairs")
    graph.add("--min-pmi", "X", float, "drop word-word edges up to this weight (default: 0)")
    graph.add("--top-k", "N", int, "keep each word's N strongest word-word edges")
    graph.add_switch("--no-word-edges", "word_edges", "join words to documents only")
    graph.add("--topics", "K", _number_or_word, "the number of LDA topic nodes, or auto")
    graph.add("--topic-scaling", "NAME", str, "degree (default), or the paper's probability")
    graph.add("--topic-weight", "X", float, "a factor on all topic edges (default: 1)")
    graph.add("--topics-per-document", "N", int, "keep each document's N likeliest topics")
    graph.add("--words-per-topic", "N", int, "keep each topic's N likeliest words")

    recipe = common.Group(parser, "the model and its training")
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
    parser.set_defaults(run=run, split=split, graph=graph, recipe=recipe)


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

    from tg_textgraph.classify import Recipe
    from tg_textgraph.graph import TextGraphBuilder, graph_counts
    from tg_textgraph.ops.device import choose_device

    device = choose_device(options.device)
    recipe = Recipe.paper(options.model) if options.preset else Recipe(options.model)
    recipe = recipe.replace(**options.recipe.given(options))
    graph_options = options.graph.given(options)
    if "stop_words" in graph_options:
        graph_options["stop_words"] = _stop_words(graph_options["stop_words"])
    builder = TextGraphBuilder.from_preset(options.preset, seed=options.seed, **graph_options)

    started = time.perf_counter()
    data = builder.build(corpus, **{"test_size": 0.2} | options.split.given(options))
    built = time.perf_counter()
    counts = graph_counts(data)
    result = recipe.run(
        data, builder.classes_, seed=options.seed, device=device, progress=not options.quiet
    )
    no_scores: dict[str, Any] = {"accuracy": None, "macro_f1": None, "per_class": []}
    summary = {
        **(asdict(result.scores) if result.scores else no_scores),
        "epochs": result.history.epochs,
        "seconds": {"build": built - started, "train": time.perf_counter() - built},
        "graph": counts,
        "rows": {name: int(data[f"{name}_mask"].sum()) for name in ("train", "val", "test")},
        "topic_words": builder.topic_model_.top_words() if builder.topic_model_ else [],
        "model": options.model,
        "seed": options.seed,
        "device": str(device),
    }
    if options.predictions:
        _write_predictions(options.predictions, corpus.ids, result)
    print(json.dumps(summary) if options.json else _describe(summary))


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


def _write_predictions(path: Path, ids: list[str], result: "Result") -> None:
    confidences = (f"{confidence:.4f}" for confidence in result.probabilities.max(axis=1))
    rows = zip(ids, result.predictions, confidences, strict=True)
    write_csv(path, [("id", "label", "confidence"), *rows])


def _describe(summary: dict[str, Any]) -> str:
    graph, rows, seconds = summary["graph"], summary["rows"], summary["seconds"]
    nodes = [f"{graph[kind]:,} {kind}" for kind in ("documents", "words", "topics") if graph[kind]]
    lines = [
        f"Graph     {', '.join(nodes)}; built in {seconds['build']:.1f} s",
        f"Rows      {rows['train']:,} train, {rows['val']:,} validation, {rows['test']:,} test",
        f"Training  {summary['epochs']} epochs in {seconds['train']:.1f} s on {summary['device']}",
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
