"""A cache of graphs on disk, whose file names are hashes of the texts and the options."""

import hashlib
import json
import unicodedata
import warnings
import zipfile
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

import torch
from torch_geometric.data import Data

from tg_textgraph._errors import InputError
from tg_textgraph._version import __version__
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.graph.options import OWN
from tg_textgraph.storage.files import atomic_path
from tg_textgraph.text import Corpus

# Raise this when the file's layout changes.
FORMAT_VERSION = 1
# The libraries whose versions affect a graph: they tokenise, stem, draw numbers and fit topics.
_LIBRARIES = ("nltk", "numpy", "regex", "scikit-learn")

_STORED_TYPES = {
    "x": torch.int32,
    "edge_index": torch.int32,
    "edge_weight": torch.float32,
    "edge_type": torch.uint8,
    "node_type": torch.uint8,
}


def file_name(corpus: Corpus, builder: TextGraphBuilder) -> str:
    """Return a name that changes with the texts, the options and the code that builds the graph.

    Labels, splits, relations and features are not stored, so they play no part.
    """
    options = builder.stored_options()
    del options["relations"], options["features"]
    if not builder.topics:  # Without topics, the seed only affects the splits.
        del options["seed"]
    code = [__version__, asdict(builder.conventions_), unicodedata.unidata_version, *_versions()]
    digest = hashlib.sha256(json.dumps([code, options], sort_keys=True).encode())
    if OWN in options.values():
        # A user's function may have changed under the same name, so its output is hashed.
        tokens = builder.tokenize(corpus)
        digest.update(tokens.ids.tobytes() + tokens.offsets.tobytes())
        digest.update(json.dumps(tokens.words).encode())
    for document in zip(corpus.ids, corpus.texts, strict=True):
        digest.update(json.dumps(document).encode())
    return f"graph-v{FORMAT_VERSION}-{digest.hexdigest()[:32]}.pt"


def _versions() -> list[str]:
    """Return the versions of those libraries that are installed."""
    return [found.version for name in _LIBRARIES for found in distributions(name=name)]


def save(path: Path, data: Data, builder: TextGraphBuilder) -> None:
    graph = {name: data[name].to(dtype) for name, dtype in _STORED_TYPES.items()}
    state = builder.state_dict()
    del state["options"]  # The file's name already depends on the options.
    stored = {"format_version": FORMAT_VERSION, "graph": graph, "builder": state}
    try:
        with atomic_path(path) as scratch:
            torch.save(stored, scratch)
    except (OSError, InputError, RuntimeError) as error:  # torch's writer raises RuntimeError.
        warnings.warn(f"The graph could not be cached in {path}: {error}", stacklevel=2)


def load(path: Path, builder: TextGraphBuilder) -> Data | None:
    """Return the cached graph and restore the builder's state, or return ``None`` if unusable."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
        stored = torch.load(path, weights_only=True)
        builder.load_state_dict(stored["builder"])
        graph = stored["graph"]
    except MemoryError:
        raise
    except Exception:  # A damaged file can raise almost any error.
        warnings.warn(f"The cached graph {path} is damaged. Building it again.", stacklevel=2)
        return None
    return Data(**{k: v if v.is_floating_point() else v.long() for k, v in graph.items()})
