"""The arguments and helpers that several commands share."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError
from tg_textgraph.storage.files import check_writable

if TYPE_CHECKING:
    from tg_textgraph.text import Corpus

#: The help of the roles that a corpus has only if their columns are named.
_NAMED_ROLES = {
    "links": "a column with the ids of the documents that a row links to; repeat it for more",
    "node": "a column of names, such as authors or tags, that become nodes; repeat it for more",
}


def section(parser: argparse.ArgumentParser, title: str) -> Any:
    return parser.add_argument_group(title, argument_default=argparse.SUPPRESS)


class Group:
    """A group of flags that become a library call's keyword arguments.

    Flags that the user does not give are left out, so the library's defaults apply.
    """

    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        #: The part of ``--help`` that the next flags are listed in.
        self.section = section(parser, title)
        self._names: list[str] = []
        #: The flags that take a value, each with its argument's name and its type.
        self.valued: dict[str, tuple[str, Callable[[str], Any]]] = {}

    def add(
        self, flag: str, metavar: Any, type: Callable[[str], Any], help: str, **more: Any
    ) -> None:
        action = self.section.add_argument(flag, metavar=metavar, type=type, help=help, **more)
        self._names.append(action.dest)
        self.valued[flag] = action.dest, type

    def add_switch(self, flag: str, dest: str, help: str) -> None:
        """Add a flag that sets ``dest`` to true, or to false if the flag starts with ``--no-``."""
        action = "store_false" if flag.startswith("--no-") else "store_true"
        self.section.add_argument(flag, dest=dest, action=action, help=help)
        self._names.append(dest)

    def given(self, options: argparse.Namespace) -> dict[str, Any]:
        """Return the values of this group's flags that the user gave, by name."""
        return {name: value for name, value in vars(options).items() if name in self._names}


def add_reading(parser: argparse.ArgumentParser, *roles: str) -> None:
    group = Group(parser, "reading the corpus")
    for role in roles:
        several = {"action": "append"} if role in ("text", *_NAMED_ROLES) else {}
        more = "; repeat it to join several" if several else ""
        group.add(
            f"--{role}-column",
            "NAME",
            str,
            _NAMED_ROLES.get(role, f"the {role} column, if its name is unusual{more}"),
            **several,
        )
    if "label" in roles:
        group.add(
            "--label-separator", "TEXT", str, "what parts several labels in a cell, such as |"
        )
        help = "a label cell that means no label, such as ? or []; repeat it for more"
        group.add("--unlabelled", "TEXT", str, help, action="append")
        group.add_switch("--exact-labels", "exact_labels", "keep the labels just as written")
    group.add_switch("--no-header", "header", "the table has no header: columns are 1, 2, ...")
    group.add("--encoding", "NAME", str, "the text encoding (default: UTF-8)")
    group.add(
        "--format",
        "NAME",
        str,
        "csv, tsv, json, jsonl, lines, fasttext, parquet or xlsx (default: by ending); quoted or "
        "unquoted for a table whose quotes enclose cells, or are text",
    )
    group.add("--sheet", "NAME", str, "a workbook's sheet (default: the visible one that fits)")
    parser.set_defaults(reading=group)


def read(options: argparse.Namespace, labelled: bool = True) -> "Corpus":
    from tg_textgraph.text import read_corpus

    return read_corpus(options.corpus, labelled=labelled, **options.reading.given(options))


def add_source(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "corpus", nargs="?", metavar="CORPUS", help="a file, a folder, or - for standard input"
    )
    source.add_argument("--sample", action="store_true", help="use the built-in sample corpus")


def read_labelled(options: argparse.Namespace) -> "Corpus":
    if options.sample and options.reading.given(options):
        raise InputError("--sample takes no options for reading a corpus.")
    from tg_textgraph.text import sample_corpus

    corpus = sample_corpus() if options.sample else read(options)
    if all(label is None for label in corpus.labels):
        raise InputError(
            "There are no training rows: no document has a label. Give a table with a label "
            "column (--label-column names it), or a folder with one folder per class."
        )
    return corpus


def add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="seeds everything (default: 0)"
    )
    add_device(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def running(options: argparse.Namespace) -> dict[str, Any]:
    return {"seed": options.seed, "device": options.device, "progress": not options.quiet}


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")


def check_file(path: Path, flag: str, taken: Iterable[Path | str | None]) -> None:
    """Raise an error if an output file is not writable, or is among the ``taken`` paths."""
    others = [Path(other).expanduser().resolve() for other in taken if other]
    if path.is_dir() or path.expanduser().resolve() in others:
        raise InputError(f"{flag} needs a file of its own, and {path} is not one.")
    if path.is_file() or not path.exists():
        check_writable(path.expanduser().resolve().parent)


def model_or_none(name: str) -> str | None:
    return None if name == "none" else name


def add_encoder_options(parser: argparse.ArgumentParser) -> Group:
    group = Group(parser, "the encoder")
    group.add("--max-length", "N", int, "the most tokens to read at once (default: 128)")
    group.add_switch("--no-excerpts", "excerpts", "read only the opening of a long document")
    group.add(
        "--pooling", "NAME", str, "mean, cls, max, lasttoken or weightedmean (default: its own)"
    )
    group.add("--prefix", "TEXT", str, "put before each text (default: what the model asks for)")
    group.add_switch("--bfloat16", "bfloat16", "encode in 16 bits, on a device that has them")
    add_cache(group)
    return group


def add_cache(group: Group) -> None:
    group.add("--cache", "DIR", Path, "for work that a rerun can use (default: your cache folder)")
    group.add_switch("--no-cache", "cache", "keep none of that work")


def hush_transformers(quiet: bool) -> None:
    """Silence the messages of transformers, and its progress bars if they are unwanted.

    It would otherwise list the weights of pretraining heads, which are rightly unused. The
    environment variables take effect without importing the library, which most runs never need.
    """
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if quiet or not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
