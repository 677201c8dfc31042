"""Time and peak memory of ``train --stream`` on synthetic corpora of growing size.

Each size runs one epoch, with the stream's default limits on the graph.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.memory import measure
from benchmarks.synthetic import write_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(path := Path(folder) / "synthetic.tsv", size, test=5000)
            output, usage = measure(["train", str(path), "--stream", "--epochs", "1", "--json"])
        summary = json.loads(output)
        common.report(
            documents=size,
            **usage,
            accuracy=summary["accuracy"],
            stages=summary["seconds"],
            graph=summary["graph"],
        )


if __name__ == "__main__":
    main()
