"""``tg-textgraph compare``: several models on the same splits, label budgets and seeds."""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

from tg_textgraph.cli import classifier as flags
from tg_textgraph.cli import common


def register(commands: Any) -> None:
    summary = "Train several models on the same rows and seeds, and print their scores."
    parser = commands.add_parser("compare", help=summary, description=summary)
    common.add_source(parser)
    parser.add_argument(
        "--models", required=True, metavar="A,B,...",
        help=f"among svm, logistic, {flags.MODELS} and MODULE:FACTORY; gains are over the first",
    )  # fmt: skip
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one object, not a table")
    form.add_argument("--latex", action="store_true", help="print the table as LaTeX")
    common.add_device(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")

    main = common.Group(parser, "the protocol")
    main.add("--out", "DIR", Path, "gets JSON, LaTeX and each run, so that the command resumes")
    main.add("--seeds", "N", int, "the runs of each model (default: 3)")
    main.add("--labels-per-class", "K", int, "keep only so many training labels of each class")
    main.add("--label-share", "SHARE", float, "keep only this share of the training labels")
    main.add(
        "--test-size",
        "SHARE",
        _share_or_word,
        "rows to score, if none is marked so (default: 0.2); or rest, for all beyond the budget",
    )
    main.section.add_argument(
        "--search", action="append", metavar="FLAG=A,B,...",
        help="choose a flag's value on validation rows, as in window=5,20; repeat it for a grid",
    )  # fmt: skip
    common.add_reading(parser, "text", "label", "split", "id", "links", "node")
    main.section = common.section(
        parser,
        "the models; a flag below goes to those that take it, and an encoder to logistic too",
    )
    flags.add_flags(parser, main)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    common.hush_transformers(quiet=True)
    grid = dict(flags.searched(text, options) for text in getattr(options, "search", ()))
    corpus = common.read_labelled(options)

    from tg_textgraph.classify import compare

    models = [flags.model(name) for name in options.models.split(",") if name.strip()]
    running = {"device": options.device, "progress": not options.quiet}
    # The results are saved again below, where a failure is an error.
    warnings.filterwarnings("ignore", "The comparison is not saved")
    found = compare(corpus, models, search=grid, **flags.arguments(options), **running)
    if options.json:
        print(json.dumps(found.to_dict()))
    else:
        print(found.to_latex() if options.latex else found)
    if "out" in options:
        found.save(options.out)


def _share_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
