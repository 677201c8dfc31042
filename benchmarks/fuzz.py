"""Mutates valid corpora, seed files or bundles, and reads them. Only InputError may come out."""

import argparse
import json
import random
import shutil
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import pandas as pd

from benchmarks import records
from benchmarks.publish import ROOT
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.text import read_corpus

SNIPPETS = [
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\r",
    b"\n",
    b"\t",
    b"  ",
    b"\\ud800",
    b"null",
    b"1e999",
    b" > ",
]
SNIPPETS += [
    *(bytes([mark]) for mark in b"\"',;|[]{}:-#"),
    b"[[",
    b"text",
    b"label",
    b"parent",
    b"ROOT",
]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    1.5,
    10**30,
    float("nan"),
    "",
    "x",
    [],
    [0],
    ["x"],
    [[]],
    {},
    {"x": 1},
]


def corpora(folder):
    table = pd.DataFrame(
        {"id": [1, 2, 3], "text": ['a, "b"', "c\nd", "é"], "label": ["x", "y", None]}
    )
    table["split"] = ["train", "test", "train"]
    for name in ("a.csv", "a.csv.gz"):
        table.to_csv(folder / name, index=False)
    table.to_csv(folder / "a.tsv", sep="\t", index=False)
    table.to_excel(folder / "a.xlsx")
    table.to_parquet(folder / "a.parquet")
    for name, labels in {
        "sets": [["x"], ["x", "y"], []],
        "ones": [[0, 1], [1, 1], None],
        "paths": [[["x", "y"]]] * 3,
    }.items():
        table.assign(label=labels).to_json(folder / f"{name}.jsonl", orient="records", lines=True)
        table.assign(label=labels).to_csv(folder / f"{name}.csv")
    for orient in ("records", "split", "columns", "table"):
        table.to_json(folder / f"{orient}.json", orient=orient)
    (folder / "a.txt").write_text("__label__a one\n__label__b two\n")
    return read_corpus


def seeds(folder):
    files = {
        "corel.txt": "ROOT\tanimal fruit\nanimal\thorse goat\n",
        "outline.txt": "- animal\n  - horse\n    - pony\n- fruit\n",
        "paths.txt": "# tree\nanimal > horse\nfruit > other > pear\n",
        "levels.csv": "level 1,level 2,description,aliases\nanimal,horse,A mount.,nag|mare\n",
        "edges.tsv": "child\tparent\nhorse\tanimal\npony\thorse\n",
        "ids.csv": "id,name,parent_id\n1,animal,\n2,horse,1\n",
        "nested.json": '{"animal": ["horse", {"goat": ["ibex"]}], "fruit": {}}',
    }
    for name, content in files.items():
        (folder / name).write_text(content)
    for fixture in ROOT.glob("tests/taxonomy/taxonomy-v*.json"):
        shutil.copy(fixture, folder)
    return lambda path: str(read_tree(path))


def bundles(folder):
    for number, fixture in enumerate(sorted(ROOT.glob("tests/classify/bundles-v*/*/"))):
        shutil.copytree(fixture, folder / str(number))
    return lambda path: TextGraphClassifier.load(path.parent).predict(["red apple", "old car"])


def mutate_bytes(content, draw):
    for _ in range(draw.randint(1, 4)):
        start, other = draw.randrange(len(content) + 1), draw.randrange(len(content) + 1)
        new = draw.choice(
            [b"", draw.choice(SNIPPETS), draw.randbytes(1), content[other : other + 20]]
        )
        content = content[:start] + new + content[start + draw.choice([0, 0, 1, 5, 50]) :]
    return content


def mutate_value(value, draw):
    if not (isinstance(value, dict | list) and value) or draw.random() < 0.1:
        return draw.choice(VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_value(value[key], draw)
    return value


def fuzz(prepare, seconds, seed):
    """How many files were tried and refused, and one example of each other kind of error."""
    draw, tried, refused, faults = random.Random(seed), 0, 0, {}
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        read, stop = prepare(Path(name)), time.monotonic() + seconds
        files = {path: path.read_bytes() for path in sorted(Path(name).rglob("*.*"))}
        files = {path: content for path, content in files.items() if path.suffix != ".safetensors"}
        while time.monotonic() < stop:
            path, tried = draw.choice(list(files)), tried + 1
            if path.suffix == ".json" and draw.random() < 0.8:
                path.write_text(json.dumps(mutate_value(json.loads(files[path]), draw)))
            else:
                path.write_bytes(mutate_bytes(files[path], draw))
            try:
                read(path)
            except InputError:
                refused += 1
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # A library in Rust panics with one.
                frames = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in frames if "tg_textgraph" in frame.filename][-1]
                faults.setdefault(
                    f"{ours.name}:{ours.lineno} {type(error).__name__}",
                    f"{error!s:.100} {path.read_bytes()!r:.300}",
                )
    return {"tried": tried, "refused": refused, "faults": faults}


def main() -> None:
    targets = {target.__name__: target for target in (corpora, seeds, bundles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=targets)
    parser.add_argument("--seconds", type=float, default=600)
    records.add_arguments(parser, [0])
    arguments = parser.parse_args()
    for name in arguments.targets:
        for seed in arguments.seeds:
            found = fuzz(targets[name], arguments.seconds, seed)
            records.record(
                arguments.results / "fuzz.jsonl",
                target=name,
                seed=seed,
                seconds=arguments.seconds,
                **found,
            )


if __name__ == "__main__":
    main()
