"""The flags that describe a classifier, which train and compare share."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph.cli import common

MODELS = "skip-gcn, text-gcn, gated-gcn, sgc, ssgc, wide-mlp, texting, bert-gcn"


def add_flags(parser: argparse.ArgumentParser, main: common.Group) -> None:
    main.add("--preset", "NAME", str, "paper or paper-mr: the papers' preprocessing and training")
    main.add("--topics", "K", _number_or_word, "the number of LDA topic nodes, or auto")
    main.add("--encoder", "NAME", str, "a Hugging Face model, or a file of word vectors")
    main.add_switch("--fine-tune", "fine_tune", "train the encoder too, as bert-gcn always does")
    main.add_switch("--transductive", "transductive", "let the test texts into the graph")
    main.add("--class-weight", "NAME", str, "balanced, to make rare classes count as much")
    main.add("--val-size", "SHARE", float, "training rows held out at a time (default: by model)")

    encoding = common.add_encoder_options(parser)

    encoding.add("--fine-tune-epochs", "N", int, "passes over the labelled rows (default: 3)")
    encoding.add("--fine-tune-rate", "X", float, "the encoder's learning rate (default: 5e-5)")
    _add_model_flags(parser)
    parser.set_defaults(classifier=main, encoder_options=encoding)


def arguments(options: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of ``TextGraphClassifier`` that the flags give."""
    graph_options = options.graph.given(options)
    if "stop_words" in graph_options:
        graph_options["stop_words"] = _stop_words(graph_options["stop_words"])
    return options.classifier.given(options) | {
        "graph_options": graph_options,
        "model_options": options.training.given(options),
        "encoder_options": options.encoder_options.given(options),
    }


def searched(text: str, options: argparse.Namespace) -> tuple[str, list[Any]]:
    """Return the classifier's parameter that ``--search FLAG=A,B`` names, and its values."""
    name, _, listed = text.partition("=")
    flag = "--" + name.strip().lstrip("-").replace("_", "-")
    groups = {
        "": options.classifier,
        "graph_options__": options.graph,
        "model_options__": options.training,
        "encoder_options__": options.encoder_options,
    }
    prefix = next((prefix for prefix, group in groups.items() if flag in group.valued), None)
    if prefix is None or not listed.strip(", "):
        raise InputError(
            f"--search takes a model's flag and values, as in window=5,20, not {text!r}."
        )
    dest, convert = groups[prefix].valued[flag]
    if dest in options:
        raise InputError(f"Give {flag} or search it, not both.")
    if dest == "stop_words":
        convert = _stop_words
    try:
        return prefix + dest, [convert(part.strip()) for part in listed.split(",") if part.strip()]
    except ValueError as error:
        raise InputError(f"--search {text} has a wrong value: {error}") from error


def model(name: str) -> str:
    """Return a model's name or MODULE:FACTORY, and put a factory's folder on the import path.

    The module may be in the working folder, or be given as the path of a file.
    """
    module, colon, _ = name.strip().rpartition(":")
    if colon:
        sys.path.insert(
            0, str((Path(module).parent if module.endswith(".py") else Path()).resolve())
        )
    return name.strip()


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
    training.add_switch("--no-propagation", "propagation", "pass no messages between documents")

    graph.section = training.section = common.section(
        parser, "for the other models and your own; the defaults are text-gcn's"
    )
    graph.add("--counting", "NAME", str, "windows (default) or pairs")
    graph.add("--topic-scaling", "NAME", str, "the paper's probability (default), or degree")
    graph.add("--topic-weight", "X", float, "a factor on all topic edges (default: 1)")
    graph.add("--link-weight", "X", float, "a factor on links and named nodes' edges (default: 1)")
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

    training.section = common.section(parser, "for sgc and ssgc")
    training.add("--hops", "N", int, "the number of propagation steps")

    training.section = common.section(parser, "for gated-gcn")
    training.add("--gate", "NAME", str, "bi-glu (default), gtu, glu-sigmoid, glu-tanh or glu-relu")
    training.add_switch("--gate-first", "gate_first", "gate before the ReLU, not after it")
    parser.set_defaults(graph=graph, training=training)


def _number_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _stop_words(choice: str) -> str | list[str] | None:
    if choice in ("english", "none"):
        return None if choice == "none" else choice
    try:
        return Path(choice).read_text(encoding="utf-8-sig").split()
    except (OSError, UnicodeError) as error:
        raise InputError(f"--stop-words takes english, none or a UTF-8 file: {error}") from error
