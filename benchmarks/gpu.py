"""The CUDA tests, and then an epoch and the product on the GPU, beside stock GCNConv.

It needs no network. Without --data it uses a synthetic corpus with as many tokens as 20NG.
"""

import subprocess
import sys
from pathlib import Path

import torch

from benchmarks import common, epoch, product


def main() -> None:
    parser = common.parser(__doc__, [])
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.set_defaults(device="cuda", mkl=None)
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        raise SystemExit("torch sees no GPU. To try the script itself, add --device cpu.")
    tests = subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda"], check=False)
    for name in arguments.datasets or ["20ng" if arguments.data else common.SYNTHETIC]:
        epoch.compare(name, arguments)
        product.compare(name, arguments)
    raise SystemExit(tests.returncode)


if __name__ == "__main__":
    main()
