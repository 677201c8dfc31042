"""The public surface is what docs/api.rst lists, and surface.txt holds it still.

A released line of surface.txt may gain optional arguments, and never goes. After an addition,
`python -m tests.test_surface > tests/surface.txt` writes the file again.
"""

import argparse
import inspect
import json
import pkgutil
import re
from importlib import import_module
from pathlib import Path

from tg_textgraph import TextGraphClassifier
from tg_textgraph.cli import assign, compare, predict, taxonomy, train

REFERENCE = (Path(__file__).parents[1] / "docs/api.rst").read_text()
PACKAGES = [
    "",
    ".text",
    ".ops",
    ".graph",
    ".datasets",
    ".encoders",
    ".nn",
    ".classify",
    ".taxonomy",
    ".report",
]


def documented():
    """Each module's name, and the names listed under it, each with its members."""
    for section in REFERENCE.split(".. currentmodule:: ")[1:]:
        entries = re.findall(r"\.\. auto\w+:: (\w+)(?:\n +:members: (.*))?", section)
        yield section.split()[0], {name: re.findall(r"\w+", members) for name, members in entries}


def arguments(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    return str(inspect.Signature(bare))


def surface():
    for module, entries in documented():
        for name, members in entries.items():
            owner = getattr(import_module(module), name)
            yield f"{module}.{name}{arguments(owner)}"
            yield from (f"    .{member}{arguments(getattr(owner, member))}" for member in members)
    commands = argparse.ArgumentParser().add_subparsers()
    for command in (train, predict, compare, taxonomy, assign):
        command.register(commands)
    for name, parser in commands.choices.items():
        flags = sorted(re.findall(r"--[a-z-]+", parser.format_usage()))
        yield f"tg-textgraph {name} {' '.join(flags)}"


def test_the_reference_lists_every_exported_name():
    exported = {
        f"tg_textgraph{p}": set(import_module(f"tg_textgraph{p}").__all__) for p in PACKAGES
    }
    exported["tg_textgraph"].remove("__version__")
    assert {module: set(entries) for module, entries in documented()} == exported


def test_the_classifier_has_no_method_that_the_reference_leaves_out():
    own = {name for name in vars(TextGraphClassifier) if name[0] != "_"}
    methods = {name for name in own if inspect.isfunction(getattr(TextGraphClassifier, name))}
    listed = dict(documented())["tg_textgraph"]["TextGraphClassifier"]
    # scikit-learn adds the methods that route metadata.
    assert {name for name in methods if not name.endswith("_request")} <= set(listed)


def test_no_name_argument_default_or_flag_changed_unnoticed():
    assert list(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_every_argument_of_the_first_release_is_still_taken(shared):
    released = json.loads((shared.parent / "released/2a1ff17/expected.json").read_text())
    for name, before in released["surface"].items():
        if before:
            now = inspect.signature(pkgutil.resolve_name(name)).parameters
            positional = [argument for argument, kind, _ in before if "POSITIONAL" in kind]
            assert list(now)[: len(positional)] == positional, name
            assert {argument for argument, *_ in before} <= set(now), name


if __name__ == "__main__":
    print(*surface(), sep="\n")
