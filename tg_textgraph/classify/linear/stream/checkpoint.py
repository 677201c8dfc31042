"""Where a run in mini-batches keeps its progress. Only the first process needs the folder."""

import hashlib
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.ops import processes
from tg_textgraph.storage import bundle
from tg_textgraph.storage.caches import warn_of_unsaved


class Checkpoint:
    """With no folder, nothing is kept. ``run`` is all that must agree for a run to be resumed."""

    def __init__(self, folder: StrPath | None) -> None:
        self.name = folder
        self.folder = (
            Path(folder).expanduser() if folder is not None and processes.rank() == 0 else None
        )
        if self.folder:
            bundle.check_destination(self.folder, bundle.CHECKPOINT)

    def graph_version(self) -> int | None:
        """That of the stored graph, which decides how the corpus is tokenised."""
        return (state := self._state()) and state["graph"].get("version", 1)

    def read(self, run: object) -> dict[str, Any] | None:
        state = self._state()
        if state and state["run"] != _digest(run):
            raise InputError(
                f"The checkpoint in {self.name} is of another corpus, other options or another "
                "number of processes. Delete it, or name another folder."
            )
        return state

    def _state(self) -> Any:
        """Every process must call this."""
        there = self.folder and (self.folder / bundle.MANIFEST).exists()
        return processes.from_rank(
            bundle.read_bundle(self.folder, bundle.CHECKPOINT) if self.folder and there else None
        )

    def write(self, run: object, state: dict[str, Any]) -> None:
        """Save the progress. If that fails, the earlier checkpoint stays and training goes on."""
        if self.folder:
            try:
                bundle.write_bundle(self.folder, {"run": _digest(run), **state}, bundle.CHECKPOINT)
            except (InputError, OSError) as error:
                warn_of_unsaved(self.folder, error)


def _digest(run: object) -> str:
    return hashlib.sha256(repr(run).encode()).hexdigest()
