"""The columns that ``assign`` and ``predict`` add after their own: levels, and kept input."""

from collections.abc import Iterable, Sequence
from typing import Any


def level_names(depth: int) -> list[str]:
    """Return the names of the columns for a tree of this depth."""
    return [f"level_{level}" for level in range(1, depth + 1)]


def level_cells(paths: Sequence[Sequence[str]], depth: int, several: bool) -> dict[str, Any]:
    """Return a document's topic at each level, by column, or ``None`` below its path's end.

    If documents may have ``several`` paths, each cell is a list of the distinct names.
    """
    cells: dict[str, Any] = {}
    for level, column in enumerate(level_names(depth)):
        names = sorted({path[level] for path in paths if level < len(path)})
        cells[column] = names if several else next(iter(names), None)
    return cells


def kept_names(kept: Iterable[str], header: Sequence[str]) -> dict[str, str]:
    """Return each kept column's name in the output. One that is taken gets ``input_`` in front."""
    names = {name: name for name in kept}
    for name in [name for name in names if name in header]:
        free = name
        while free in header or free in names.values():
            free = f"input_{free}"
        names[name] = free
    return names
