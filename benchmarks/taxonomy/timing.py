"""Time and peak memory of the whole `taxonomy` command on MEDLINE, beside release 0.1's.

Each first run starts with an empty cache, and the models downloaded. The rerun bans one term.
"""

import tempfile
from contextlib import chdir

from benchmarks import records
from benchmarks.memory import measure
from benchmarks.publish import ROOT
from benchmarks.taxonomy import domains


def main() -> None:
    arguments = domains.parser(__doc__).parse_args()
    data, path = arguments.data.resolve(), arguments.results.resolve() / "timing.jsonl"
    command = ["taxonomy", f"{data}/medline.jsonl.gz", "--seeds", f"{data}/medline.seed.txt"]
    with domains.released() as release:
        for method, source in {"release": release, "default": ROOT}.items():
            with tempfile.TemporaryDirectory() as folder, chdir(source):
                flags = [*command, "--quiet", "--out", folder, "--cache", folder]
                first, rerun = measure(flags)[1], measure([*flags, "--ban", "leukemia"])[1]
            records.record(path, method=method, seed=0, first=first, rerun=rerun)


if __name__ == "__main__":
    main()
