"""``tg-textgraph taxonomy``: from a corpus and seeds to a topical taxonomy."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph.cli import common
from tg_textgraph.storage.outputs import Outputs

if TYPE_CHECKING:
    from tg_textgraph.taxonomy import Taxonomy


def register(commands: Any) -> None:
    summary = "Grow a seed taxonomy from English text, or propose one in any language."
    parser = commands.add_parser("taxonomy", help=summary, description=summary)
    parser.add_argument("corpus", metavar="CORPUS", help="a file, or a folder of text files")
    formats = (
        "an outline, paths, a table, JSON or an earlier taxonomy.json (default: propose topics)"
    )
    parser.add_argument("--seeds", type=Path, metavar="FILE", help=formats)
    files = "gets taxonomy.json, .html, .csv (the edges) and .ttl (SKOS)"
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help=files)
    about = "terms to place: one a line, or a table with term and description columns"
    parser.add_argument("--terms", type=Path, metavar="FILE", help=about)
    common.add_running(parser)
    common.add_reading(parser, "text", "id")

    edits = common.Group(parser, "edits")
    edits.add("--ban", "TERM", str, "keep a term out; may be repeated", action="append")
    edits.add(
        "--edge", ("PARENT", "CHILD"), str, "put CHILD under PARENT; may be repeated",
        nargs=2, action="append", dest="edges",
    )  # fmt: skip
    edits.add("--expand", "NODE", str, "add children to this node alone")

    growth = common.Group(parser, "growth")
    growth.add("--preset", "NAME", str, "paper, for the paper's own procedure")
    growth.add("--depth", "N", int, "the deepest level that gets new nodes (default: 3)")
    growth.add(
        "--width", "N[,N...]", widths, "most new children by level (8,50,20; no seeds: 14,4)"
    )
    growth.add("--min-score", "P", float, "add edges that are this likely right (default: 0.7)")
    growth.add("--min-count", "N", int, "the fewest mentions of a term (default: by corpus size)")
    about = "or none (default: all-MiniLM-L6-v2, and BERT for the paper preset)"
    growth.add("--relation-encoder", "NAME", common.model_or_none, f"for the classifier, {about}")
    about = "a causal model that continues the seeds' lists, or none (default: SmolLM2-135M)"
    growth.add("--language-model", "NAME", common.model_or_none, about)
    growth.add("--term-encoder", "NAME", str, "a sentence encoder (default: by language)")
    common.add_cache(growth)
    parser.set_defaults(run=run, edits=edits, growth=growth)


def run(options: argparse.Namespace) -> None:
    outputs = Outputs("taxonomy", options.out)
    corpus = common.read(options, labelled=False)

    common.hush_transformers(options.quiet)

    from tg_textgraph.report import save_taxonomy_page
    from tg_textgraph.taxonomy import CoRel
    from tg_textgraph.taxonomy.io.terms import read_terms

    terms = read_terms(options.terms) if options.terms else []

    corel = CoRel(**common.running(options), **options.growth.given(options))
    taxonomy = corel.fit(corpus, options.seeds, terms=terms, **options.edits.given(options))

    replaced = _saved_tree(options.out / "taxonomy.json")
    if replaced and _decisions(replaced) - _decisions(taxonomy):
        outputs.keep_earlier("taxonomy.json")
    earlier = (options.seeds and _saved_tree(options.seeds)) or replaced
    title = f"Taxonomy of {Path(options.corpus).name}"
    try:
        with outputs:
            taxonomy.save(outputs.folder / "taxonomy.json")
            taxonomy.save_csv(outputs.folder / "taxonomy.csv")
            taxonomy.save_skos(outputs.folder / "taxonomy.ttl")
            save_taxonomy_page(taxonomy, outputs.folder / "taxonomy.html", title, earlier=earlier)
    finally:
        print(_drawn(taxonomy, earlier))
    if not options.quiet:
        print(f"Wrote {len(taxonomy)} nodes. See {options.out / 'taxonomy.html'}", file=sys.stderr)


def _saved_tree(path: Path) -> "Taxonomy | None":
    """Return the result in a file, or ``None`` if there is no file or it holds something else."""
    from tg_textgraph.taxonomy import Taxonomy

    try:
        return Taxonomy.load(path)
    except (FileNotFoundError, InputError):
        return None


def _decisions(tree: "Taxonomy") -> set[tuple[str, ...]]:
    """Return what the user decided of a tree, whether in a review or in the run's seeds."""
    found: set[tuple[str, ...]] = {("rejected", name) for name in tree.rejected}
    for parent, node in tree.edges():
        found |= {("alias", node.name, alias) for alias in node.aliases}
        if node.description:
            found.add(("description", node.name, node.description))
        if node.seed:
            found.add(("edge", parent.name, node.name))
    return found


def _drawn(taxonomy: "Taxonomy", earlier: "Taxonomy | None") -> str:
    """Return the tree as text, with "new" after each node that the earlier result lacks."""
    from tg_textgraph.taxonomy.tree import star_or_score

    marks = {id(node): "  new" for node in taxonomy.added_since(earlier)} if earlier else {}
    return taxonomy.outline(lambda node: star_or_score(node) + marks.get(id(node), ""))


def widths(text: str) -> list[int]:
    return [int(width) for width in text.split(",")]
