"""One process's share of a streamed corpus, as word ids in a scratch file."""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import IO, Any, NamedTuple

import numpy as np

from tg_textgraph._errors import InputError
from tg_textgraph.graph.targets import Targets
from tg_textgraph.ops import processes
from tg_textgraph.text.corpus import Corpus, Document, check_labelled, text_key, training_labels
from tg_textgraph.text.label_doubts import look_alikes
from tg_textgraph.text.label_forms import each_label
from tg_textgraph.text.vocabulary import Tokens

_NAMED_ROWS = 5000

Tokenize = Callable[[list[Document]], Tokens]
#: The same corpora for every process, or a function that gives a process's ``part`` of them.
Corpora = Iterable[Corpus] | Callable[..., Iterable[Corpus]]


class _Rows(NamedTuple):
    """The rows that one process has read. ``codes`` are positions in the distinct ``labels``."""

    labels: list[Hashable]
    codes: np.ndarray
    marked: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Shard:
    """The documents that one process trains on, and the labels of all. Test rows are dropped.

    Attributes:
        tokens: The shard's documents. Their ids stay on disk, and can be read in any order.
        rows: The position of each of those among the documents of all processes.
        codes: For each document of all processes, the row of ``labels`` that holds its label.
        marked: For each document of all processes, whether the corpus marks it for validation.
        keys: For each document of all processes, a hash of its text.
        labels: Each distinct label, as if it were a document's.
        ids: The names of the shard's first few documents.
        digest: A hash that changes if any text, label or split does.
    """

    tokens: Tokens
    rows: np.ndarray
    codes: np.ndarray
    marked: np.ndarray
    keys: np.ndarray
    labels: Targets
    ids: list[str]
    digest: str
    text_columns: list[str]

    @property
    def labelled(self) -> np.ndarray:
        """For each document of all processes, whether it has a label."""
        return (self.labels.splits != "")[self.codes]

    @classmethod
    def read(
        cls, corpora: Corpora, tokenize: Tokenize, scratch: IO[bytes], in_parts: bool
    ) -> "Shard":
        """Read this process's share of the corpora, and write its word ids to ``scratch``.

        If any process fails to read its own part, each reads all rows and keeps every n-th.
        That gets past a quoted cell that lies in two parts, and gives a real fault its true line.
        """
        rank = processes.rank()
        size = processes.size()
        reader = _Reader(tokenize, scratch)
        if callable(corpora) and in_parts and size > 1:
            own = None
            with suppress(InputError):
                own = reader.read(corpora(part=(rank, size)), 0, 1)
            parts: list[Any] = list(processes.gather(own))
            if None not in parts and _spelled_alike(parts):
                first = sum(len(part.codes) for part in parts[:rank])
                digest = hashlib.sha256(np.concatenate([part.keys for part in parts]).tobytes())
                return reader.shard(parts, first + np.arange(len(parts[rank].codes)), digest)
            reader = _Reader(tokenize, scratch)
        every = reader.read(corpora() if callable(corpora) else corpora, rank, size)
        return reader.shard([every], np.arange(rank, len(every.codes), size), reader.digest)


def _spelled_alike(parts: list[_Rows]) -> bool:
    """Return whether the processes chose the same spelling for each class."""
    return not look_alikes(x for part in parts for label in part.labels for x in each_label(label))


class _Reader:
    """Tokenises corpora into the scratch file, and numbers their words as they come."""

    def __init__(self, tokenize: Tokenize, scratch: IO[bytes]) -> None:
        self.tokenize = tokenize
        self.scratch = scratch
        self.digest = hashlib.sha256()
        self.words: dict[str, int] = defaultdict(count().__next__)
        self.lengths = [np.zeros(1, np.int64)]
        self.ids: list[str] = []
        self.text_columns: list[str] = []
        scratch.truncate(scratch.seek(0))

    def read(self, corpora: Iterable[Corpus], first: int, step: int) -> _Rows:
        """Return the labels of all rows, and tokenise every ``step``-th row from ``first`` on."""
        distinct: dict[Hashable, int] = defaultdict(count().__next__)
        codes = array("i")
        marked = bytearray()
        keys = bytearray()
        for corpus in corpora:
            if not isinstance(corpus, Corpus):
                raise InputError("Give a series of Corpus objects, such as stream_corpus(path).")
            given = training_labels(corpus, transductive=False)
            rows = list(given)
            self._store(corpus, rows[(first - len(codes)) % step :: step])
            for row, label in given.items():
                self.digest.update(f"{corpus.texts[row]}\0".encode(errors="replace"))
                codes.append(distinct[label])
                marked.append(corpus.splits[row] == "val")
                keys += text_key(corpus.texts[row])
        return _Rows(
            labels=list(distinct),
            codes=np.array(codes, np.int32),
            marked=np.array(marked, bool),
            keys=np.frombuffer(keys, np.uint64),
        )

    def shard(self, parts: list[_Rows], own: np.ndarray, digest: Any) -> Shard:
        """Return the shard of the rows ``own``, given what each process has read."""
        distinct = dict.fromkeys(label for part in parts for label in part.labels)
        check_labelled(distinct)
        number = {label: code for code, label in enumerate(distinct)}
        corpus = Corpus([""] * len(number), list(number), exact_labels=True)
        labels = Targets.from_corpus(corpus, 0, 0, 0)
        codes = np.concatenate(
            [np.array([number[x] for x in part.labels], np.int32)[part.codes] for part in parts]
        )
        marked = np.concatenate([part.marked for part in parts])
        digest.update(labels.y[codes].tobytes() + marked.tobytes() + repr(labels.classes).encode())
        self.scratch.write(bytes(4))  # An empty file cannot be mapped.
        self.scratch.flush()
        stored = np.asarray(np.memmap(self.scratch, np.int32, "r"))[:-1]
        tokens = Tokens(stored, np.cumsum(np.concatenate(self.lengths)), list(self.words))
        return Shard(
            tokens=tokens,
            rows=own,
            codes=codes,
            marked=marked,
            keys=np.concatenate([part.keys for part in parts]),
            labels=labels,
            ids=self.ids,
            digest=digest.hexdigest(),
            text_columns=self.text_columns,
        )

    def _store(self, corpus: Corpus, rows: list[int]) -> None:
        self.text_columns = self.text_columns or corpus.text_columns
        if rows:
            tokens = self.tokenize([corpus.texts[row] for row in rows])
            self.scratch.write(
                np.array([self.words[w] for w in tokens.words], np.int32)[tokens.ids].data
            )
            self.lengths.append(np.diff(tokens.offsets))
            self.ids += [corpus.ids[row] for row in rows[: _NAMED_ROWS - len(self.ids)]]
