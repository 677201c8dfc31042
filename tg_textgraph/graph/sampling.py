"""Neighbour sampling by edge weight, which needs no torch-sparse."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput

from tg_textgraph._errors import InputError, check_integer
from tg_textgraph._kernels import kernel
from tg_textgraph.graph.relations import padded
from tg_textgraph.ops.edges import check_edge_ends

ALL = -1
# The search for a point skips this many running sums at a time, which is one cache line.
_STRIDE = 16
# PyG takes anything as long as the edge list for an edge attribute, but these are never one.
_NOT_PER_EDGE = {"n_id", "input_id", "num_sampled_nodes", "num_sampled_edges"}


class WeightedSampler(BaseSampler):
    """A sampler for PyG's ``NodeLoader`` that needs neither torch-sparse nor pyg-lib.

    Each node's incoming edges are drawn without replacement, with probabilities proportional to
    their weights. Give the loader :meth:`reweight` as its ``transform``.

    Args:
        data: A graph with ``edge_index``, and perhaps ``edge_weight``.
        num_neighbors: For each hop, the most edges to draw for a node; -1 takes all.

    Example:
        >>> from torch_geometric.loader import NodeLoader
        >>> from tg_textgraph.graph import TextGraphBuilder
        >>> data = TextGraphBuilder().build(["red apple", "fast car"], ["fruit", "vehicle"])
        >>> sampler = WeightedSampler(data, [10, 10])
        >>> loader = NodeLoader(data, sampler, data.train_mask, transform=sampler.reweight)
        >>> next(iter(loader)).n_id.tolist()
        [0, 2, 5]
    """

    def __init__(self, data: Data, num_neighbors: Sequence[int]) -> None:
        if not isinstance(data, Data) or data.edge_index is None:
            raise InputError("Sampling needs a Data with an edge_index.")
        check_integer("The length of num_neighbors", len(num_neighbors), 1)
        for count in set(num_neighbors) - {ALL}:
            check_integer("Each of num_neighbors, unless it is -1,", count, 1)
        check_edge_ends(data.edge_index, data.num_nodes, data.num_nodes)
        weights = torch.ones(data.num_edges) if data.edge_weight is None else data.edge_weight
        if len(weights) and not 0 <= weights.min() <= weights.max() < torch.inf:
            raise InputError("Edges are drawn by weight, so those must be finite and not negative.")
        self.num_neighbors = list(num_neighbors)
        self._weights = weights.detach().float().cpu().numpy()
        self._sources, targets = data.edge_index.cpu().numpy()
        found = _group_by_target(self._sources, targets, self._weights, data.num_nodes)
        self._offsets, self._edges, self._running_sums, self._degrees, self._has_loop = found

    def sample_from_nodes(self, index: NodeSamplerInput, **_: Any) -> SamplerOutput:
        """Return a sampled neighbourhood. The input nodes come first, as in ``NeighborLoader``."""
        layers = [index.node.cpu().numpy()]
        edges = []
        targets = []
        place = np.full(len(self._degrees), -1)
        size = len(index.node)
        place[layers[0]] = np.arange(size)
        for count in self.num_neighbors:
            starts = torch.rand(len(layers[-1]), dtype=torch.float64).numpy()
            graph = self._offsets, self._edges, self._running_sums
            drawn, owners = _draw(*graph, layers[-1], count, starts)
            edges.append(drawn)
            targets.append(owners + size - len(layers[-1]))
            reached = np.zeros(len(place), bool)
            reached[self._sources[drawn]] = True
            layers.append(np.flatnonzero(reached & (place < 0)))
            place[layers[-1]] = size + np.arange(len(layers[-1]))
            size += len(layers[-1])
        node, column, edge = (np.concatenate(parts) for parts in (layers, targets, edges))
        return SamplerOutput(
            node=torch.from_numpy(node),
            row=torch.from_numpy(place[self._sources[edge]]),
            col=torch.from_numpy(column),
            edge=torch.from_numpy(edge),
            num_sampled_nodes=list(map(len, layers)),
            num_sampled_edges=list(map(len, edges)),
            metadata=(index.input_id, index.time),
        )

    def sample_from_edges(self, *_: Any, **__: Any) -> SamplerOutput:
        raise NotImplementedError("WeightedSampler samples around nodes, for NodeLoader.")

    def reweight(self, batch: Data) -> Data:
        """Return the batch, reweighted so that each node has its degree in the whole graph.

        The sampled edges take on the weight of those left out, and each outermost node gets its
        degree as a self loop. A layer that normalises by degree, such as ours or ``GCNConv``, then
        estimates its output on the whole graph. The loops count as edges of the last hop, so
        PyG's ``trim_to_layer`` drops them with their nodes.
        """
        nodes = batch.n_id.cpu().numpy()
        device = batch.edge_index.device
        degrees = self._degrees[nodes]
        targets = batch.edge_index[1].cpu().numpy()
        limits = np.repeat([*self.num_neighbors, ALL], batch.num_sampled_nodes)
        is_drawn = (limits != ALL) & (np.diff(self._offsets)[nodes] > limits)
        # An edge's weight divided by its probability is the larger of that weight and the spacing
        # of the sampled points.
        spacing = np.where(is_drawn, degrees / limits, 0)
        weights = np.maximum(self._weights[batch.e_id.cpu()], spacing[targets])
        sums = np.bincount(targets, weights, len(nodes))
        weights *= (degrees / np.where(sums, sums, 1))[targets]

        outer = np.arange(len(nodes) - batch.num_sampled_nodes[-1], len(nodes))
        loops = degrees[outer] + ~self._has_loop[nodes[outer]]
        for name in set(batch.edge_attrs()) - _NOT_PER_EDGE - {"edge_index", "edge_weight"}:
            batch[name] = padded(batch[name], len(outer), -1 if name == "e_id" else 0)
        ends: Tensor = torch.from_numpy(outer).to(device).expand(2, -1)
        batch.edge_index = torch.cat([batch.edge_index, ends], dim=1)
        batch.edge_weight = torch.from_numpy(np.concatenate([weights, loops])).float().to(device)
        *inner_hops, last_hop = batch.num_sampled_edges
        batch.num_sampled_edges = [*inner_hops, last_hop + len(outer)]
        return batch


@kernel
def _group_by_target(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, ...]:
    """Return each node's offset, its edges, their running sums, its degree and a loop flag."""
    offsets = np.zeros(size + 1, np.int64)
    degrees = np.zeros(size)
    has_loop = np.zeros(size, np.bool_)
    for edge, target in enumerate(targets):
        offsets[target + 1] += 1
        has_loop[target] |= sources[edge] == target
    offsets = np.cumsum(offsets)
    edges = np.empty(len(targets), np.int32)
    running_sums = np.empty(len(targets), np.float32)
    free = offsets.copy()
    for edge, target in enumerate(targets):
        degrees[target] += weights[edge]
        edges[free[target]] = edge
        running_sums[free[target]] = degrees[target]
        free[target] += 1
    return offsets, edges, running_sums, degrees, has_loop


@kernel
def _draw(
    offsets: np.ndarray,
    edges: np.ndarray,
    running_sums: np.ndarray,
    nodes: np.ndarray,
    count: int,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sampled edges, and for each the position of its target in ``nodes``.

    This is systematic sampling: it takes the edges under ``count`` evenly spaced points on the
    running sum of a node's weights.
    """
    sizes = offsets[nodes + 1] - offsets[nodes]
    room = sizes if count == ALL else np.minimum(sizes, count)
    drawn = np.empty(room.sum(), np.int64)
    owners = np.empty(room.sum(), np.int64)
    used = 0
    for place, node in enumerate(nodes):
        own = edges[offsets[node] : offsets[node + 1]]
        sums = running_sums[offsets[node] : offsets[node + 1]]
        position = -1
        for point in range(room[place]):
            if room[place] == len(own):
                position = point
            else:
                mark = (starts[place] + point) / count * sums[-1]
                if mark >= sums[-1] or (point and mark < sums[position]):
                    continue  # All the weights are 0, or one edge lies under several points.
                position += 1
                while position + _STRIDE < len(own) and sums[position + _STRIDE - 1] <= mark:
                    position += _STRIDE
                while sums[position] <= mark:
                    position += 1
            drawn[used] = own[position]
            owners[used] = place
            used += 1
    return drawn[:used], owners[:used]
