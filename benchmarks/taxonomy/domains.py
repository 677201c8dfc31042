"""What the taxonomy scripts share: arguments, mined corpora, and the held-out weights."""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.publish import ROOT
from benchmarks.taxonomy import tasks
from tg_textgraph.encoders.cache import VectorCache, cache_folder
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.encoders.entailment import EntailmentModel
from tg_textgraph.nn import hypernymy
from tg_textgraph.nn.hypernymy import ENCODER, HypernymyHead
from tg_textgraph.taxonomy.mining import MinedCorpus, Miner
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.features import Features
from tg_textgraph.text import Corpus, read_corpus

RELEASE = "2a1ff17"


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="corpora, seeds and gold files")
    parser.add_argument("--results", type=Path, default=Path("results"), help="for recorded runs")
    parser.add_argument(
        "--work", type=Path, default=Path("results/taxonomy"), help="for held-out weights and trees"
    )
    return parser


def held_out_head(arguments: argparse.Namespace) -> Path:
    return arguments.work / "head.safetensors"


def held_out_ranker(arguments: argparse.Namespace, domain: str) -> Path:
    return arguments.work / f"ranker-without-{domain}.safetensors"


def corpus(domain: str, data: Path) -> Corpus:
    return read_corpus(tasks.corpus_path(domain, data), labelled=False)


@cache
def mined(domain: str, data: Path) -> MinedCorpus:
    return Miner()(corpus(domain, data).texts, [], None, 0, cache_folder(True))


@cache
def encoder() -> DocumentEncoder:
    return DocumentEncoder(ENCODER, torch.device("cpu"))


def features(domain: str, arguments: argparse.Namespace, shipped: bool = False) -> Features:
    found = mined(domain, arguments.data)
    head = HypernymyHead.load(hypernymy.SHIPPED if shipped else held_out_head(arguments))
    names = encoder()(found.index.names)
    return Features(found.index, found.statistics, names, head, names)


@cache
def entailment() -> VectorCache:
    return VectorCache(EntailmentModel(), cache_folder(True))


def entail(pairs: list[tuple[str, str]]) -> np.ndarray:
    return entailment()(entailment().encoder.tokenize(pairs), "")[:, 0]


@contextmanager
def held_out_weights(arguments: argparse.Namespace, domain: str | None) -> Iterator[None]:
    """Inside, the package uses a head and a ranker that never saw the domain's gold."""
    ranker = held_out_ranker(arguments, domain) if domain else network.SHIPPED
    with (
        patch.object(hypernymy, "SHIPPED", held_out_head(arguments)),
        patch.object(network, "SHIPPED", ranker),
    ):
        yield


@contextmanager
def released() -> Iterator[str]:
    """A folder with the source of release 0.1, from this checkout's history."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["git", "archive", RELEASE]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder
