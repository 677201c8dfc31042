"""Graphs on disk, named after the texts and options that made them."""

import hashlib
import json
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import torch
from torch_geometric.data import Data

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.storage.files import atomic_path
from tg_textgraph.text import Corpus
from tg_textgraph.text.tokenize import Analyzer
from tg_textgraph.text.vocabulary import Tokens

# Raise this when the file's layout changes, or when the same input gives another graph.
FORMAT_VERSION = 1

_STORED_TYPES = {
    "x": torch.int32,
    "edge_index": torch.int32,
    "edge_weight": torch.float32,
    "edge_type": torch.uint8,
    "node_type": torch.uint8,
}


def file_name(corpus: Corpus, builder: TextGraphBuilder) -> str:
    """Labels, splits, relations and features are not stored, so they play no part."""
    options = builder.get_params(deep=False)
    del options["relations"], options["features"]
    if not builder.topics:  # Then the seed decides only the splits.
        del options["seed"]
        options["topic_scaling"] = builder.topic_scaling or "degree"  # As release 0.1 named it.
    if isinstance(builder.stop_words, Collection) and not isinstance(builder.stop_words, str):
        options["stop_words"] = sorted(builder.stop_words)
    digest = hashlib.sha256()
    if not isinstance(builder.tokenizer, str) or not isinstance(builder.stemmer, str | None):
        # A function's name says nothing of what it does today, but its output does.
        analyzer = Analyzer(options.pop("tokenizer"), builder.stop_words, options.pop("stemmer"))
        tokens = Tokens.from_documents(corpus.texts, analyzer)
        digest.update(tokens.ids.tobytes() + tokens.offsets.tobytes())
        options["words"] = tokens.words
    digest.update(repr(sorted(options.items())).encode())
    for document in zip(corpus.ids, corpus.texts, strict=True):
        digest.update(json.dumps(document).encode())
    return f"graph-v{FORMAT_VERSION}-{digest.hexdigest()[:32]}.pt"


def save(path: Path, data: Data, builder: TextGraphBuilder) -> None:
    graph = {name: data[name].to(dtype) for name, dtype in _STORED_TYPES.items()}
    state = builder.state_dict()
    del state["options"]  # The file's name stands for them.
    stored = {"format_version": FORMAT_VERSION, "graph": graph, "builder": state}
    with atomic_path(path) as scratch:
        torch.save(stored, scratch)


def load(path: Path, builder: TextGraphBuilder) -> Data | None:
    """The stored graph, with the builder's state restored; ``None`` if it must be built."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
        stored = torch.load(path, weights_only=True)
        builder.load_state_dict(stored["builder"])
        graph = stored["graph"]
    except Exception:  # Damage shows in many ways, and the remedy is always the same.
        warnings.warn(f"The cached graph {path} is damaged. Building it again.", stacklevel=2)
        return None
    return Data(**{k: v if v.is_floating_point() else v.long() for k, v in graph.items()})
