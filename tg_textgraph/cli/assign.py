"""``tg-textgraph assign``: from a corpus and a taxonomy to each document's place in it."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tg_textgraph.cli import common
from tg_textgraph.cli.summary import describe_levels
from tg_textgraph.storage.outputs import Outputs


def register(commands: Any) -> None:
    summary = "File each document of a corpus under a taxonomy. No labels are needed."
    parser = commands.add_parser("assign", help=summary, description=summary)
    parser.add_argument("corpus", metavar="CORPUS", help="a file, or a folder of text files")
    parser.add_argument(
        "--taxonomy", required=True, type=Path, metavar="FILE",
        help="taxonomy.json, seeds in any format, or one class name a line",
    )  # fmt: skip
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR",
        help="gets assignments.csv, counts.csv, missing.csv, taxonomy.html and a model for predict",
    )  # fmt: skip
    parser.add_argument("--terms", action="store_true", help="add a column of the deciding terms")
    parser.add_argument("--no-labels", action="store_true", help="ignore any labels in the corpus")
    common.add_running(parser)
    common.add_reading(parser, "text", "label", "split", "id")
    about = "copy this column to assignments.csv; repeat it for more"
    parser.get_default("reading").add("--keep", "COLUMN", str, about, action="append")

    filing = common.Group(parser, "filing")
    about = "a sentence encoder, or none (default: one that reads the language)"
    filing.add("--encoder", "NAME", common.model_or_none, about)
    filing.add("--min-fit", "X", float, "higher leaves more documents unfiled; 0 none (default: 1)")
    filing.add_switch(
        "--multi-label", "multi_label", "give every topic that applies, with its sentence"
    )
    parser.set_defaults(run=run, filing=filing, encoder_options=common.add_encoder_options(parser))


def run(options: argparse.Namespace) -> None:
    outputs = Outputs("assign", options.out)
    corpus = common.read(options, labelled=not options.no_labels)
    common.hush_transformers(options.quiet)

    from tg_textgraph.report import save_taxonomy_page
    from tg_textgraph.taxonomy import assign

    filing = assign(
        corpus,
        options.taxonomy,
        **options.filing.given(options),
        encoder_options=options.encoder_options.given(options),
        **common.running(options),
    )
    title = f"Taxonomy of {Path(options.corpus).name}"
    try:
        with outputs:
            filing.save_csv(outputs.folder / "assignments.csv", options.terms)
            filing.save_counts(outputs.folder / "counts.csv")
            filing.save_missing(outputs.folder / "missing.csv")
            filing.classifier.save(outputs.folder)
            save_taxonomy_page(filing.taxonomy, outputs.folder / "taxonomy.html", title, filing)
    finally:
        print(filing)
        if scores := filing.scores:
            print(f"\nOn the test rows:\n{describe_levels(scores.levels, scores.hierarchical_f1)}")
    page = options.out / "taxonomy.html"
    if not options.quiet:
        print(f"Wrote {options.out / 'assignments.csv'}. See {page}", file=sys.stderr)
