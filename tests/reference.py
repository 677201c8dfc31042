"""Slow, obvious versions of what the package does fast."""

import math
from collections import Counter
from itertools import permutations

import torch


def pmi(documents, window, counting):
    windows = [
        document[start : start + window]
        for document in documents
        for start in range(max(len(document) - window, 0) + 1)
    ]
    alone = Counter(word for window in windows for word in set(window))
    units = windows if counting == "pairs" else map(set, windows)
    together = Counter((a, b) for unit in units for a, b in permutations(unit, 2) if a != b)
    return {
        (a, b): math.log(count * len(windows) / (alone[a] * alone[b]))
        for (a, b), count in together.items()
        if count * len(windows) > alone[a] * alone[b]
    }


def tf_idf(documents):
    return {
        (str(row), word): document.count(word)
        * math.log(len(documents) / sum(word in other for other in documents))
        for row, document in enumerate(documents)
        for word in document
    }


def named_edges(data, nodes, source_type, target_type):
    """One block of a built graph, as {(source name, target name): weight}."""
    names = list(nodes)
    return {
        (names[source].name, names[target].name): weight
        for (source, target), weight in zip(
            data.edge_index.T.tolist(), data.edge_weight.tolist(), strict=True
        )
        if (names[source].type, names[target].type) == (source_type, target_type)
    }


def dense(edge_index, edge_weight, shape):
    """Target by source."""
    return edge_weight.new_zeros(shape).index_put(
        (edge_index[1], edge_index[0]), edge_weight, accumulate=True
    )


def normalized(edge_index, edge_weight, size):
    loops = edge_weight.new_ones(size)
    loops[edge_index[0, edge_index[0] == edge_index[1]]] = 0
    matrix = dense(edge_index, edge_weight, (size, size)) + loops.diag()
    scale = matrix.sum(1).rsqrt().diag()
    return scale @ matrix @ scale


def lopsided_graph(device="cpu"):
    """Six nodes: unsorted, asymmetric and weighted, with a loop at 2 and nothing at 5."""
    edge_index = torch.tensor([[3, 0, 2, 1, 0, 4, 2, 1], [0, 1, 2, 0, 3, 1, 4, 2]], device=device)
    return edge_index, torch.tensor([0.5, 2.0, 3.0, 0.25, 1.5, 4.0, 0.75, 1.25], device=device)


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    direction = torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(out, inputs, direction, retain_graph=True) for out in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)
