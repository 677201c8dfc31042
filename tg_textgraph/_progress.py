"""Progress bars on standard error. Public entry points turn them on for all that they call."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import std
from tqdm.auto import tqdm

SHOWN = ContextVar("progress", default=False)
_SECONDS_BETWEEN_LINES = 30


class _Lines(std.tqdm):
    """A progress bar for log files, which prints whole lines at growing intervals."""

    disable: bool

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.due = 0.0
        super().__init__(*arguments, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        seconds = self.format_dict["elapsed"]
        if msg is None and not self.disable and seconds >= self.due:
            count = f"{self.n:,}" + (f" of {self.total:,}" if self.total else "")
            task = self.desc.removesuffix(": ")
            print(f"{task}: {count} done in {seconds:.0f} s" if self.n else task, file=sys.stderr)
            self.due = max(_SECONDS_BETWEEN_LINES, 1.5 * seconds)

    def close(self) -> None:
        if not self.disable:
            self.due = 0
            self.display()
            self.disable = True
            self._decr_instances(self)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    before = SHOWN.set(shown)
    try:
        yield
    finally:
        SHOWN.reset(before)


def progress_bar(task: str, unit: str, steps: Iterable[Any] | None = None, **more: Any) -> tqdm:
    """Return a ``tqdm`` bar, which is hidden if ``task`` is empty or progress is turned off."""
    redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
    kind: Any = tqdm if redraws else _Lines
    return kind(steps, task, unit=unit, disable=not (task and SHOWN.get()), **more)
