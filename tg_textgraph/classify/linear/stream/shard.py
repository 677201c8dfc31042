"""One process's share of a streamed corpus, as word ids in a scratch file."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import IO

import numpy as np

from tg_textgraph._errors import InputError
from tg_textgraph.graph.targets import Targets
from tg_textgraph.ops import processes
from tg_textgraph.text.corpus import Corpus, Document, check_labelled, training_labels
from tg_textgraph.text.vocabulary import Tokens

_NAMED_ROWS = 5000


@dataclass(frozen=True)
class Shard:
    """Every process reads every row, and keeps each n-th. Test rows are dropped.

    Attributes:
        tokens: The shard's documents. Their ids stay on disk, and can be read in any order.
        rows: The place of each among all processes' documents.
        codes: For all processes' documents, the row of ``labels`` that holds its label.
        marked: Likewise, whether the corpus marks it for validation.
        labels: Each distinct label, as if it were a document's.
        ids: The names of the shard's first few documents.
        digest: It changes if any text, label or split does.
    """

    tokens: Tokens
    rows: np.ndarray
    codes: np.ndarray
    marked: np.ndarray
    labels: Targets
    ids: list[str]
    digest: str

    @classmethod
    def read(
        cls,
        corpora: Iterable[Corpus],
        tokenize: Callable[[list[Document]], Tokens],
        scratch: IO[bytes],
    ) -> "Shard":
        words: dict[str, int] = defaultdict(count().__next__)
        distinct: dict[Hashable, int] = defaultdict(count().__next__)
        lengths, codes, marked = [np.zeros(1, np.int64)], [], []
        ids: list[str] = []
        digest, seen = hashlib.sha256(), 0
        for corpus in corpora:
            if not isinstance(corpus, Corpus):
                raise InputError("Give a series of Corpus objects, such as stream_corpus(path).")
            rows = list(given := training_labels(corpus, transductive=False))
            codes.append(np.array([distinct[label] for label in given.values()], np.int32))
            marked.append(np.array([corpus.splits[row] == "val" for row in rows], bool))
            for row in rows:
                digest.update(f"{corpus.texts[row]}\0".encode(errors="replace"))
            own, seen = (
                rows[(processes.rank() - seen) % processes.size() :: processes.size()],
                seen + len(rows),
            )
            if own:
                tokens = tokenize([corpus.texts[row] for row in own])
                scratch.write(np.array([words[w] for w in tokens.words], np.int32)[tokens.ids].data)
                lengths.append(np.diff(tokens.offsets))
                ids += [corpus.ids[row] for row in own[: _NAMED_ROWS - len(ids)]]
        check_labelled(distinct)

        labels = Targets.from_corpus(Corpus([""] * len(distinct), list(distinct)), 0, 0, 0)
        every_code, every_mark = np.concatenate(codes), np.concatenate(marked)
        digest.update(
            labels.y[every_code].tobytes() + every_mark.tobytes() + repr(labels.classes).encode()
        )
        scratch.write(bytes(4))  # An empty file cannot be mapped.
        scratch.flush()
        stored = np.asarray(np.memmap(scratch, np.int32, "r"))[:-1]
        tokens = Tokens(stored, np.cumsum(np.concatenate(lengths)), list(words))
        own_rows = np.arange(processes.rank(), seen, processes.size())
        return cls(tokens, own_rows, every_code, every_mark, labels, ids, digest.hexdigest())
