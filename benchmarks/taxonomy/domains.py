"""What the taxonomy scripts share: arguments, mined corpora, and the held-out weights."""

import argparse
import copy
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.publish import ROOT
from benchmarks.taxonomy import tasks
from tg_textgraph.encoders.cache import VectorCache, cache_folder
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.encoders.language_model import LanguageModel
from tg_textgraph.nn import hypernymy
from tg_textgraph.nn.adaptation import adapt_head
from tg_textgraph.nn.hypernymy import ENCODER, HypernymyHead
from tg_textgraph.taxonomy.mining import MinedCorpus, Miner
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.features import Features
from tg_textgraph.taxonomy.ranked.views import TermViews
from tg_textgraph.text import Corpus, read_corpus

RELEASE = "2fa6eab"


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


def held_out_clusters(arguments: argparse.Namespace, domain: str) -> Path:
    return arguments.work / f"clusters-without-{domain}.safetensors"


def corpus(domain: str, data: Path) -> Corpus:
    return read_corpus(tasks.corpus_path(domain, data), labelled=False)


@cache
def mined(domain: str, data: Path) -> MinedCorpus:
    return Miner()(corpus(domain, data).texts, [], None, 0, cache_folder(True))


@cache
def encoder() -> DocumentEncoder:
    return DocumentEncoder(ENCODER, torch.device("cpu"))


@cache
def _head(path: Path) -> HypernymyHead:
    return HypernymyHead.load(path)


@cache
def _views(domain: str, data: Path, head: Path) -> TermViews:
    found = mined(domain, data)
    names = encoder()(found.index.names)
    return TermViews(found.index, found.statistics, names, _head(head), names)


def views(domain: str, arguments: argparse.Namespace, shipped: bool = False) -> TermViews:
    return _views(
        domain, arguments.data, hypernymy.SHIPPED if shipped else held_out_head(arguments)
    )


def adapted_features(
    domain: str,
    seeds: dict[int, tuple[int, ...]],
    concept: np.ndarray,
    arguments: argparse.Namespace,
    shipped: bool,
) -> Features:
    """Return the features that ``CoRel`` reads for these seeds, with the head adapted to them."""
    found = views(domain, arguments, shipped)
    head = copy.deepcopy(_head(hypernymy.SHIPPED if shipped else held_out_head(arguments)))
    edges = [(parent, child) for parent, children in seeds.items() for child in children]
    siblings = [pair for family in (seeds, *seeds.values()) for pair in combinations(family, 2)]
    if edges:
        vectors = found.encoded[:, : found.names.shape[1]]
        adapt_head(head, vectors[torch.tensor(edges + siblings)].flatten(1), len(edges))
    return Features(found, concept, head)


@cache
def _language_model() -> VectorCache:
    return VectorCache(LanguageModel(), cache_folder(True))


def continue_lists(pairs: list[tuple[str, str]]) -> np.ndarray:
    return _language_model()(_language_model().encoder.tokenize(pairs), "")


@contextmanager
def held_out_weights(arguments: argparse.Namespace, domain: str) -> Iterator[None]:
    """Inside, the package uses a head and a ranker that never saw the domain's gold."""
    with (
        patch.object(hypernymy, "SHIPPED", held_out_head(arguments)),
        patch.object(network, "SHIPPED", held_out_ranker(arguments, domain)),
        patch.object(network, "SHIPPED_CLUSTERS", held_out_clusters(arguments, domain)),
    ):
        yield


@contextmanager
def released() -> Iterator[str]:
    """A folder with the source of the last release, from this checkout's history."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["git", "archive", RELEASE]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder
