"""Progress on standard error. The public entry points turn it on for all the work below them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm.auto import tqdm

SHOWN = ContextVar("progress", default=False)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    before = SHOWN.set(shown)
    try:
        yield
    finally:
        SHOWN.reset(before)


def progress_bar(task: str, unit: str, steps: Iterable[Any] | None = None, **more: Any) -> tqdm:
    """A ``tqdm`` bar, hidden if there is no ``task`` or progress is off."""
    return tqdm(steps, task, unit=unit, disable=not (task and SHOWN.get()), **more)
