"""The folder in which a run in mini-batches keeps its progress."""

import hashlib
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.ops import processes
from tg_textgraph.storage import bundle
from tg_textgraph.storage.caches import warn_of_unsaved
from tg_textgraph.storage.migrate import CHECKPOINT


class Checkpoint:
    """A checkpoint folder, and the state that it held when the run began.

    Every process must make one, though only the first needs to see the folder. With no folder,
    nothing is kept. The ``run`` that the methods take is all that must agree for a run to resume.

    Attributes:
        folder: The folder in the first process, and otherwise ``None``.
        state: The stored state, which is empty if the run is new.
    """

    def __init__(self, folder: StrPath | None) -> None:
        self.name = folder
        self.folder = None
        state = {}
        if folder is not None and processes.rank() == 0:
            self.folder = Path(folder).expanduser()
            bundle.check_destination(self.folder, CHECKPOINT)
            if (self.folder / bundle.MANIFEST).exists():
                state = bundle.read_bundle(self.folder, CHECKPOINT)
        self.state: dict[str, Any] = processes.from_rank(state)

    @property
    def reads_in_parts(self) -> bool:
        """Whether each process may read only its part of the corpus, as a new run does."""
        return self.state.get("reads_in_parts", True)

    def check_run(self, run: object) -> None:
        """Raise an error if the stored state is that of another run."""
        if self.state and self.state["run"] != _digest(run):
            raise InputError(
                f"The checkpoint in {self.name} is of another corpus, other options or another "
                "number of processes. Delete it, or name another folder."
            )

    def write(self, run: object, state: dict[str, Any]) -> None:
        """Save the progress. If that fails, the earlier checkpoint stays and training goes on."""
        if self.folder is None:
            return
        state = {"run": _digest(run), "reads_in_parts": self.reads_in_parts, **state}
        try:
            bundle.write_bundle(self.folder, state, CHECKPOINT)
        except (InputError, OSError) as error:
            warn_of_unsaved(self.folder, error)


def _digest(run: object) -> str:
    return hashlib.sha256(repr(run).encode()).hexdigest()
