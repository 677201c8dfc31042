"""``tg-textgraph predict``: a saved classifier's labels for a file of any length."""

import argparse
import io
import sys
from itertools import chain
from pathlib import Path
from typing import Any

from tg_textgraph._files import write_rows
from tg_textgraph.cli import classifier as flags
from tg_textgraph.cli import common


def register(commands: Any) -> None:
    summary = "Label a corpus with a saved classifier, and print id,label,confidence as CSV."
    parser = commands.add_parser("predict", help=summary, description=summary)
    parser.add_argument(
        "folder", type=Path, metavar="MODEL_DIR", help="the --out of train or assign"
    )
    parser.add_argument("corpus", metavar="CORPUS", help="a file, or a folder of text files")
    common.add_device(parser)
    common.add_reading(parser, "text", "id")
    moved = common.Group(parser, "for a model of your own")
    moved.add("--model", "MODULE:FACTORY", flags.model, "the factory that it was trained with")
    moved.section = common.section(parser, "for a classifier with an encoder")
    moved.add("--encoder", "NAME", str, "where the same encoder is now")
    common.add_cache(moved)
    parser.set_defaults(run=run, moved=moved)


def run(options: argparse.Namespace) -> None:
    common.hush_transformers(quiet=True)
    from tg_textgraph.text import stream_corpus

    corpora = stream_corpus(options.corpus, labelled=False, **options.reading.given(options))
    first = next(corpora)  # A file that cannot be read fails before the model loads.

    from tg_textgraph import TextGraphClassifier

    classifier = TextGraphClassifier.load(
        options.folder, device=options.device, **options.moved.given(options)
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    predictions = classifier.predict_stream(chain([first], corpora))
    write_rows(sys.stdout, common.prediction_rows(predictions))
