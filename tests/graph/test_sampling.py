import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data
from torch_geometric.loader import NodeLoader
from torch_geometric.nn import GCNConv, SimpleConv
from torch_geometric.utils import trim_to_layer

from tg_textgraph import InputError
from tg_textgraph.graph import WeightedSampler
from tg_textgraph.nn import TextGCNConv


def random_graph(seed, nodes=12, edges=60):
    """Directed, with loops, lone nodes and some weights of 0."""
    random = torch.Generator().manual_seed(seed)
    cells = torch.randperm((nodes - 1) ** 2, generator=random)[:edges]
    weights = (torch.rand(edges, generator=random) * 3 - 0.3).relu()
    edge_index = torch.stack([cells // (nodes - 1), cells % (nodes - 1)])
    return Data(torch.randn(nodes, 3, generator=random), edge_index, edge_weight=weights)


def batch_of(data, hops, nodes, reweight=True):
    sampler = WeightedSampler(data, hops)
    loader = NodeLoader(
        data,
        sampler,
        nodes,
        transform=sampler.reweight if reweight else None,
        batch_size=len(nodes),
    )
    return next(iter(loader))


@pytest.mark.parametrize("layer", [TextGCNConv, GCNConv])
@given(st.integers(0, 1000), st.integers(5, 60))
def test_with_every_neighbour_a_batch_gives_what_the_whole_graph_gives(layer, seed, edges):
    data, nodes, conv = random_graph(seed, edges=edges), torch.tensor([3, 11, 0]), layer(3, 3)

    def twice(graph):
        return conv(
            conv(graph.x, graph.edge_index, graph.edge_weight), graph.edge_index, graph.edge_weight
        )

    torch.testing.assert_close(twice(batch_of(data, [-1, -1], nodes))[:3], twice(data)[nodes])


@given(st.integers(0, 1000), st.integers(1, 5))
def test_a_batch_holds_real_edges_within_the_limit_and_keeps_the_degrees(seed, limit):
    data, nodes = random_graph(seed), torch.tensor([5, 2])
    batch = batch_of(data, [limit, limit], nodes, reweight=False)
    assert batch.n_id[:2].tolist() == [5, 2]
    assert len(batch.e_id.unique()) == batch.num_edges
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    assert batch.edge_index[1].bincount(minlength=1).max() <= limit
    batch = batch_of(data, [limit, limit], nodes)
    found, whole = (g.edge_index[1].bincount(g.edge_weight, g.num_nodes) for g in (batch, data))
    inner = sum(batch.num_sampled_nodes[:2])
    torch.testing.assert_close(found[:inner], whole[batch.n_id[:inner]])


def test_edges_are_drawn_in_proportion_to_their_weights():
    weights, count = torch.tensor([1.0, 2, 0, 3, 10]), 4000
    targets = torch.arange(count).repeat_interleave(5)
    edge_index = torch.stack([count + torch.arange(5).repeat(count), targets])
    data = Data(edge_index=edge_index, edge_weight=weights.repeat(count), num_nodes=count + 5)
    drawn = batch_of(data, [2], torch.arange(count), reweight=False).e_id % 5
    torch.testing.assert_close(
        drawn.bincount() / count, (weights / 8).clamp(max=1), atol=0.03, rtol=0
    )


@pytest.mark.parametrize("hops", [[], [0], [2.5]])
def test_bad_limits_are_refused(hops):
    with pytest.raises(InputError, match="num_neighbors"):
        WeightedSampler(random_graph(0), hops)


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 3))
def test_a_reweighted_batch_can_be_trimmed_to_each_layer(seed, hops, limit):
    batch = batch_of(random_graph(seed, nodes=30, edges=90), [limit] * hops, torch.tensor([5, 2]))
    counts = batch.num_sampled_nodes, batch.num_sampled_edges
    assert [*map(sum, counts)] == [batch.num_nodes, batch.num_edges]
    assert [*map(len, (*counts, batch.input_id))] == [hops + 1, hops, 2]
    conv, whole = SimpleConv(combine_root="sum"), batch.x
    x, *graph = batch.x, batch.edge_index, batch.edge_weight
    for layer in range(hops):
        whole = conv(whole, batch.edge_index, batch.edge_weight)
        x, *graph = trim_to_layer(layer, *counts, x, *graph)
        x = conv(x, *graph)
    torch.testing.assert_close(x[:2], whole[:2])


@given(st.integers(0, 1000), st.integers(1, 40))
def test_the_drawn_edges_are_those_under_evenly_spaced_points(seed, limit):
    torch.manual_seed(seed)
    weights = (torch.randn(300) * 2).exp().round()  # Whole numbers add up without rounding.
    edge_index = torch.stack([torch.arange(1, 301), torch.zeros(300, dtype=torch.long)])
    data = Data(edge_index=edge_index, edge_weight=weights, num_nodes=301)
    loader = NodeLoader(data, WeightedSampler(data, [limit]), torch.tensor([0]))
    with torch.random.fork_rng():
        start = torch.rand(1, dtype=torch.float64)
    points = (start + torch.arange(limit)) / limit * weights.sum()
    expected = torch.searchsorted(weights.double().cumsum(0), points, right=True).unique()
    assert torch.equal(loader([0]).e_id, expected)
