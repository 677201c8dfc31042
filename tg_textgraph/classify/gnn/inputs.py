"""Calling a user's model with the parts of a graph that it asks for."""

import inspect
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import MessagePassing

from tg_textgraph._errors import InputError
from tg_textgraph.nn import TextGCNConv

#: A model gets each of these that its ``forward`` names and the graph has.
ON_REQUEST = ("edge_weight", "edge_type", "node_type", "features", "batch", "num_sampled_nodes")
_EVEN_IF_NONE = ("edge_weight", "features", "num_sampled_nodes")
_REMEDY = (
    "Look them up first, with torch.nn.Embedding(num_nodes, width) on x[:, 0] or with a "
    "TextGCNConv. Or give the graph features, with LSAFeatures() or the builder's features=."
)


def requested(model: torch.nn.Module) -> list[str]:
    """Return the names of the arguments of ``forward`` after the nodes and the edges."""
    parameters = list(inspect.signature(model.forward).parameters.values())
    if any(p.kind is p.VAR_POSITIONAL for p in parameters[:3]):
        return ["*"]
    return [p.name for p in parameters[2:] if p.kind is not p.VAR_KEYWORD]


def logits(model: torch.nn.Module, data: Data | HeteroData) -> Tensor:
    """Return the model's output for each node, or in a ``HeteroData`` for the labelled type."""
    hetero = isinstance(data, HeteroData)

    def part(name: str) -> Any:
        return (data.collect(name, allow_empty=True) or None) if hetero else data.get(name)

    has_matrix = part("adj_t") is not None
    names = requested(model)
    inputs = [part("x"), part("adj_t" if has_matrix else "edge_index")]
    weights = None if has_matrix else part("edge_weight")
    asked = {name: name.removesuffix("_dict") for name in names}
    asked = {name: key for name, key in asked.items() if key in ON_REQUEST}
    given = {name: weights if key == "edge_weight" else part(key) for name, key in asked.items()}
    # A third argument of another name is the weights, unless it is a stock layer's own.
    is_stock = isinstance(model, MessagePassing) and type(model).__module__.startswith("torch_geo")
    is_other = is_stock and not getattr(model, "edge_dim", None)
    if names and names[0] not in asked and "edge_weight" not in asked.values() and not is_other:
        inputs.append(weights)
    passed = {k: v for k, v in given.items() if v is not None or asked[k] in _EVEN_IF_NONE}
    try:
        out = model(*inputs, **passed)
    except (RuntimeError, IndexError, AssertionError) as error:
        if isinstance(inputs[0], Tensor) and not inputs[0].is_floating_point():
            error.add_note(f"x is a column of node ids, of the shape [N, 1]. {_REMEDY}")
        raise
    return out[labelled_type(data)] if isinstance(out, dict) else out


def labelled_type(data: HeteroData) -> str:
    """Return the one node type that has training rows."""
    kinds = [kind for kind, mask in data.collect("train_mask", True).items() if mask.any()]
    if len(kinds) != 1:
        raise InputError(f"One type of node must have training rows, but {len(kinds)} have.")
    return kinds[0]


def has_lazy_weights(model: torch.nn.Module) -> bool:
    """Return whether any of the model's weights still waits for an input to give it a shape."""
    return any(map(is_lazy, model.parameters()))


def hops(model: torch.nn.Module) -> int:
    """Return the number of hops that messages travel. A PyG layer with ``K`` takes that many."""
    layers = (layer for layer in model.modules() if isinstance(layer, MessagePassing))
    return sum(getattr(layer, "K", 1) for layer in layers)


def stop_caching(model: torch.nn.Module) -> None:
    """Turn off the option ``cached`` of PyG's layers, which would ignore any later graph."""
    for layer in model.modules():
        if getattr(layer, "cached", None) is True:
            layer.cached = False  # type: ignore[assignment]


def check_reads_ids(model: torch.nn.Module, x: Tensor) -> None:
    """Refuse a model that would take the node ids in ``x`` for a feature."""
    if x.is_floating_point() or not x.numel():
        return
    highest = int(x.max())
    scalar_layers = []
    for layer in model.modules():
        width = getattr(layer, "in_channels", getattr(layer, "in_features", None))
        if isinstance(layer, TextGCNConv) and not 0 < layer.in_channels <= highest:
            return  # It looks the ids up.
        tables = [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]
        if width is None and any(not is_lazy(t) and t.dim() == 2 for t in tables):
            return  # An embedding, or a table of the model's own.
        if width in (1, -1, 0, (1, 1), (-1, -1)):
            scalar_layers.append(type(layer).__name__)
    if scalar_layers:
        raise InputError(
            f"x holds node ids, and {scalar_layers[0]} would read each id as a number. {_REMEDY}"
        )
