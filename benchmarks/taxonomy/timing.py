"""Time and peak memory of the whole `taxonomy` command on MEDLINE.

The first run starts with an empty cache, and the models downloaded. The rerun takes its result as
the seeds, after one added node was rejected and another was accepted.
"""

import tempfile
from contextlib import chdir, nullcontext
from pathlib import Path

from benchmarks import records
from benchmarks.memory import measure
from benchmarks.publish import ROOT
from benchmarks.taxonomy import domains
from tg_textgraph.taxonomy import Taxonomy


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--release", action="store_true", help="time the last release")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    path = arguments.results.resolve() / "timing.jsonl"
    source = domains.released() if arguments.release else nullcontext(ROOT)
    with source as checkout, tempfile.TemporaryDirectory() as folder, chdir(checkout):
        out = Path(folder, "out")
        command = ["taxonomy", f"{data}/medline.jsonl.gz", "--quiet", "--out", str(out)]
        command += ["--cache", f"{folder}/cache"]
        first = measure([*command, "--seeds", f"{data}/medline.seed.txt"])[1]
        tree = Taxonomy.load(out / "taxonomy.json")
        added = [node for node in tree.level(2) if not node.seed]
        tree.reject(added[0])
        tree.accept(added[1])
        tree.save(edited := Path(folder, "edited.json"))
        rerun = measure([*command, "--seeds", str(edited)])[1]
        later = Taxonomy.load(out / "taxonomy.json")
    changed = sum(place not in later or later[place].terms != n.terms for place, n in tree.paths())
    method = "release" if arguments.release else "default"
    sizes = {"nodes": len(tree), "nodes_after": len(later), "changed": changed}
    records.record(path, method=method, seed=0, first=first, rerun=rerun, **sizes)


if __name__ == "__main__":
    main()
