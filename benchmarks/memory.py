"""Peak memory and time of one whole ``tg-textgraph`` command. Linux and macOS only.

python -m benchmarks.memory train 20ng.jsonl.gz --preset paper --json
"""

import resource
import subprocess
import sys
import time

from benchmarks import common


def main() -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "tg_textgraph", *sys.argv[1:]], check=True)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    common.report(peak_gib=peak / 2**30, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main()
