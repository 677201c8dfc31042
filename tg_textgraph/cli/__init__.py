"""The ``tg-textgraph`` command. Libraries load inside each command, so ``--help`` is instant."""

import argparse
import errno
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from tg_textgraph import InputError, __version__
from tg_textgraph._errors import is_out_of_memory
from tg_textgraph.cli import assign, compare, predict, taxonomy, train

_OUT_OF_MEMORY = (
    "The memory ran out. Use fewer documents or words, train with --stream, "
    "or if it was a GPU's, pass --device cpu."
)


def main(arguments: Sequence[str] | None = None) -> int:
    # An abbreviated flag would stop working when a later release adds a similar one.
    strict: Any = partial(argparse.ArgumentParser, allow_abbrev=False)
    parser = strict(
        prog="tg-textgraph", description="Turn raw text into graphs, and learn from them."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=strict
    )
    train.register(commands)
    predict.register(commands)
    compare.register(commands)
    taxonomy.register(commands)
    assign.register(commands)
    options = parser.parse_args(arguments)

    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        if not sys.warnoptions:  # Future warnings concern how our libraries call each other.
            warnings.simplefilter("ignore", FutureWarning)
        try:
            options.run(options)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, OSError) as error:
            print(f"error: {_describe(error)}", file=sys.stderr)
            return 2
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            print(f"error: {_OUT_OF_MEMORY}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
    return 0


def _describe(error: Exception) -> str:
    """Return the error's message. For a full disk, it names what was being written."""
    full = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
    if not isinstance(error, OSError) or error.errno not in full:
        return str(error)
    place = error.filename or f"standard output, or a scratch file in {tempfile.gettempdir()}"
    return f"Cannot write {place}: {error.strerror}."


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)
