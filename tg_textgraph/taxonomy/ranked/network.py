"""The small fitted models that ship with the package. ``weights/README.md`` credits their data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from tg_textgraph.storage.files import atomic_path

#: Features by name: one number for all rows, one for each row, or a matrix.
Columns = dict[str, Any]

SHIPPED = Path(__file__).parents[2] / "weights/ranker.safetensors"
SHIPPED_PLACEMENT = SHIPPED.with_name("placement.safetensors")
SHIPPED_SPELLINGS = SHIPPED.with_name("spellings.safetensors")
SHIPPED_CLUSTERS = SHIPPED.with_name("clusters.safetensors")
SHIPPED_DESCRIPTIONS = SHIPPED.with_name("descriptions.safetensors")
# In standard deviations. A corpus unlike those of training can give any value.
_WIDEST = 5


def as_matrix(columns: Columns, names: Sequence[str]) -> np.ndarray:
    rows = next(len(values) for values in columns.values() if np.ndim(values))
    parts = (np.full(rows, columns[n]) if not np.ndim(columns[n]) else columns[n] for n in names)
    return np.column_stack(list(parts)).astype(np.float32)


def standardise(x: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.clip((x - mean) / scale, -_WIDEST, _WIDEST)


@dataclass(frozen=True)
class Network:
    """Standardised features, linear layers with ReLU between them, and logits."""

    features: list[str]
    #: The features' mean and scale, and then each layer's weight and bias.
    arrays: list[np.ndarray]

    def __call__(self, columns: Columns) -> np.ndarray:
        return self.of_matrix(as_matrix(columns, self.features))

    def of_matrix(self, x: np.ndarray) -> np.ndarray:
        mean, scale, *layers = self.arrays
        x = standardise(x, mean, scale) @ layers[0] + layers[1]
        for weight, bias in zip(layers[2::2], layers[3::2], strict=True):
            x = np.maximum(x, 0) @ weight + bias
        return x


def save_networks(path: Path, networks: Mapping[str, Network]) -> None:
    arrays = {
        f"{name}/{number}": np.ascontiguousarray(array, np.float32)
        for name, network in networks.items()
        for number, array in enumerate(network.arrays)
    }
    with atomic_path(path) as scratch:
        features = {name: network.features for name, network in networks.items()}
        scratch.write_bytes(save(arrays, {"features": json.dumps(features)}))


@cache
def load_networks(path: Path) -> dict[str, Network]:
    with safe_open(path, "np") as file:
        names, found = file.keys(), {}
        for name, features in json.loads(file.metadata()["features"]).items():
            count = sum(key.startswith(f"{name}/") for key in names)
            found[name] = Network(features, [file.get_tensor(f"{name}/{i}") for i in range(count)])
        return found
