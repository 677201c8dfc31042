"""The five corpora of the Text GCN paper, with its splits and, by default, its graphs."""

from pathlib import Path
from typing import Any, ClassVar

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath
from tg_textgraph.datasets.download import blob_id, fetch
from tg_textgraph.datasets.text_graph import TextGraphDataset
from tg_textgraph.text import Corpus, read_corpus
from tg_textgraph.text.reading.source import RAW_TSV, split_rows


class _Benchmark(TextGraphDataset):
    """A corpus from the paper's repository."""

    #: The address that the files are downloaded from. Set it to use a mirror.
    url = (
        "https://raw.githubusercontent.com/yao8839836/text_gcn/"
        "962223652e9bb164ac2d83cd09fc7b8845ce860b/"
    )
    name: str
    #: The git blob ids of the file of labels and of the file of texts.
    checksums: ClassVar[tuple[str, str]]
    #: The builder's preset that gives the paper's graph.
    preset: ClassVar[str] = "paper"

    def __init__(self, root: StrPath, source: StrPath | None = None, **options: Any) -> None:
        """
        Args:
            root: The folder for downloads and cached graphs. Datasets can share one.
            source: A local copy, in place of the download: a checkout of the paper's
                repository, or a file with ``text``, ``label`` and ``split`` columns.
            **options: Passed to :class:`TextGraphDataset`. They change the paper's preset;
                ``preset=None`` starts from the builder's own defaults.
        """
        options.setdefault("preset", self.preset)
        # A file is left to the base class, which knows the options that name its columns.
        is_file = source is not None and not Path(source).expanduser().is_dir()
        corpus = source if source and is_file else self.read(root, source)
        super().__init__(Path(root).expanduser() / self.name, corpus, **options)

    @classmethod
    def read(cls, root: StrPath, source: StrPath | None = None) -> Corpus:
        """Return the corpus with its labels and splits, without building a graph."""
        if source is None:
            return _parse(*cls._download_files(Path(root).expanduser() / cls.name / "raw"))
        if Path(source).expanduser().is_dir():
            return _parse(*cls._read_checkout(Path(source).expanduser()))
        return read_corpus(source)

    @property
    def raw_file_names(self) -> list[str]:
        return list(dict(self._files()))

    @classmethod
    def _files(cls) -> list[tuple[str, str]]:
        names = f"data/{cls.name}.txt", f"data/corpus/{cls.name}.txt"
        return list(zip(names, cls.checksums, strict=True))

    @classmethod
    def _download_files(cls, folder: Path) -> list[bytes]:
        try:
            return [fetch(cls.url + name, folder / name, blob) for name, blob in cls._files()]
        except ConnectionError as error:
            raise ConnectionError(
                f"{error} If you are offline, fetch {' and '.join(dict(cls._files()))} from "
                f"{cls.url} elsewhere and put them under {folder}, or pass a local copy as "
                f"{cls.__name__}(root, source=PATH)."
            ) from error

    @classmethod
    def _read_checkout(cls, folder: Path) -> list[bytes]:
        contents = []
        for name, checksum in cls._files():
            path = folder / name
            if not path.is_file() or blob_id(content := path.read_bytes()) != checksum:
                raise InputError(f"{path} is missing, or differs from {cls.url}{name}.")
            contents.append(content)
        return contents


def _parse(index: bytes, texts: bytes) -> Corpus:
    def lines(content: bytes) -> list[str]:
        # Not splitlines(), which would also break at the byte 0x85 inside MR's sentences.
        return [line.strip() for line in content.decode("latin-1").removesuffix("\n").split("\n")]

    ids, splits, labels = zip(*split_rows(lines(index), **RAW_TSV), strict=True)
    return Corpus(lines(texts), labels, [split.rpartition("-")[2] for split in splits], ids)


class TwentyNewsgroups(_Benchmark):
    """18,846 Usenet posts in 20 groups, collected by Ken Lang and split by Jason Rennie."""

    name = "20ng"
    checksums = (
        "ebec493951e151a85477f68538b78266916c7a6b",
        "de034abac2ffce08a6aa384ab4072f39cda3fa00",
    )


class R8(_Benchmark):
    """7,674 stories on 8 topics: Ana Cardoso-Cachopo's subset of David Lewis's Reuters-21578."""

    name = "R8"
    checksums = (
        "eb6f2618a40f7e79fd970e29073b0f0e054827ff",
        "9407b619db64371530e00e33ed3ab0bd9b0785f2",
    )


class R52(_Benchmark):
    """9,100 stories on 52 topics: Ana Cardoso-Cachopo's subset of David Lewis's Reuters-21578."""

    name = "R52"
    checksums = (
        "9ec04af58916e76df1377fe8c83c53585c51a1fc",
        "b4f6407a052fdc94a17f0e687950f119471050c4",
    )


class Ohsumed(_Benchmark):
    """7,400 medical abstracts in 23 disease classes, from William Hersh and others' OHSUMED."""

    name = "ohsumed"
    checksums = (
        "ab0fc7da34d37b5a9914bb8e3ddc3181fbbb617e",
        "5d1043a014d14ae5a22afb79dd33255d48fafee7",
    )


class MR(_Benchmark):
    """10,662 review sentences by Bo Pang and Lillian Lee, split by Jian Tang and others."""

    name = "mr"
    checksums = (
        "c2919f08e01237e3a574fe24d1be50e1d3749f79",
        "c1fae14d6c91748d78aac02b012b597c46921634",
    )
    preset = "paper-mr"
