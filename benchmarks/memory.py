"""The peak memory and the time of one whole command. It works on Linux and macOS only."""

import os
import subprocess
import sys
import time


def measure(arguments: list[str], module: str = "tg_textgraph") -> tuple[str, dict[str, float]]:
    """Run a module in a new process, and return its output and what it used."""
    started, command = time.perf_counter(), [sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return output, {"peak_gib": peak / 2**30, "seconds": time.perf_counter() - started}
