"""Grows the seed trees of some tasks. It uses only the API that every release has.

To run an earlier release, put a checkout of it first on PYTHONPATH, and run this file by its path.
"""

import argparse
import json
import warnings
from pathlib import Path

from tg_textgraph.taxonomy import CoRel
from tg_textgraph.text import read_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("trees", type=Path, help="a JSON list of seed trees")
    parser.add_argument("out", type=Path, help="gets 0.json, 1.json and so on")
    parser.add_argument("options", type=json.loads, help="a JSON object of CoRel's options")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    corpus = read_corpus(arguments.corpus, labelled=False)
    corel = CoRel(**arguments.options)
    for number, seeds in enumerate(json.loads(arguments.trees.read_text())):
        if not (path := arguments.out / f"{number}.json").exists():
            corel.fit(corpus, seeds).save(path)


if __name__ == "__main__":
    main()
