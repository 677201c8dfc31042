import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GCNConv, SimpleConv

from tests import reference
from tg_textgraph import InputError
from tg_textgraph.nn import GatedGCNConv, Propagation, TextGCN, TextGCNConv


def in_format(name, edge_index, weights):
    order = (edge_index[1] * 6 + edge_index[0]).argsort()
    if name == "edge_index":
        return edge_index, weights
    if name == "int32":
        return edge_index.int(), weights
    if name == "EdgeIndex":
        return EdgeIndex(edge_index, sparse_size=(6, 6)), weights
    if name == "sorted EdgeIndex":
        return EdgeIndex(edge_index[:, order].contiguous(), sort_order="col"), weights[order]
    if name == "SparseTensor":
        sparse_tensor = pytest.importorskip("torch_sparse").SparseTensor
        return (sparse_tensor.from_edge_index(edge_index.flip(0), weights, (6, 6)),)
    if name == "csr":
        offsets = torch.searchsorted(edge_index[1, order], torch.arange(7).to(weights.device))
        return (torch.sparse_csr_tensor(offsets, edge_index[0, order], weights[order], (6, 6)),)
    return (torch.sparse_coo_tensor(edge_index.flip(0), weights, (6, 6)),)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("learnable", [False, True])
@pytest.mark.parametrize(
    "name", ["edge_index", "int32", "EdgeIndex", "sorted EdgeIndex", "csr", "coo", "SparseTensor"]
)
def test_every_adjacency_format_gives_the_formula(name, learnable, fuse, device):
    edge_index, weights = reference.lopsided_graph(device)
    conv, x = TextGCNConv(4, 3).to(device), torch.randn(6, 4, device=device, requires_grad=True)
    conv.fuse = fuse
    inputs = [x, conv.weight, *[weights.requires_grad_(learnable)] * learnable]
    expected = reference.normalized(edge_index, weights, 6) @ x @ conv.weight
    actual = conv(x, *in_format(name, edge_index, weights))
    reference.assert_same_with_gradients(actual, expected, inputs)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", [{}, {"normalize": False}, {"add_self_loops": False}])
def test_it_equals_stock_gcnconv(options, weighted):
    graph, x = reference.lopsided_graph()[: 1 + weighted], torch.randn(6, 4, requires_grad=True)
    ours, stock = TextGCNConv(4, 3, bias=True, **options), GCNConv(4, 3, **options)
    ours.weight.data, ours.bias.data = stock.lin.weight.data.T, stock.bias.data.normal_()
    reference.assert_same_with_gradients(ours(x, *graph), stock(x, *graph), [x])


@pytest.mark.parametrize("ids", [[0, 1, 2, 3, 4, 5], [5, 0, 0, 2, 3, 1]])
def test_node_ids_stand_for_one_hot_rows_dense_or_sparse(ids, device):
    conv, graph = TextGCNConv(6, 3).to(device), reference.lopsided_graph(device)
    one_hot, ids = torch.eye(6, device=device)[ids], torch.tensor(ids, device=device)
    for x in (ids[:, None], ids, one_hot.to_sparse(), one_hot.to_sparse_csr()):
        reference.assert_same_with_gradients(conv(x, *graph), conv(one_hot, *graph), [conv.weight])


def test_dropout_on_node_ids_drops_whole_rows():
    conv = TextGCNConv(400, 8, dropout=0.5)
    out = conv(torch.arange(400)[:, None], torch.empty(2, 0, dtype=torch.long))
    dropped = (out == 0).all(1)
    assert 150 < dropped.sum() < 250
    torch.testing.assert_close(out[~dropped], 2 * conv.weight[~dropped])


def test_the_fast_path_goes_through_propagate_without_messages():
    conv, calls = TextGCNConv(4, 3), []
    conv.register_message_forward_hook(lambda *_: calls.append("message"))
    conv.register_message_and_aggregate_forward_hook(lambda *_: calls.append("fused"))
    conv.register_propagate_forward_hook(lambda *_: calls.append("propagate"))
    conv(torch.randn(6, 4), *reference.lopsided_graph())
    assert calls == ["fused", "propagate"]


@pytest.mark.parametrize("explain", [False, True])
def test_nothing_as_large_as_edges_by_hidden_or_nodes_by_nodes_is_allocated(explain):
    nodes, edges, hidden = 3000, 60_000, 64
    edge_index, model = torch.randint(nodes, (2, edges)), TextGCN(nodes, hidden, 4)
    if explain:
        set_masks(model, torch.zeros(edges, requires_grad=True), edge_index)
    with torch.profiler.profile(profile_memory=True) as profile:
        model(torch.arange(nodes)[:, None], edge_index, torch.rand(edges)).sum().backward()
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 4 * nodes * hidden <= largest < 4 * edges * hidden / 4


class Squared(TextGCNConv):
    def message(self, x_j, edge_weight):
        return (edge_weight[:, None] * x_j).square()


def test_a_subclass_can_define_its_own_message():
    conv, graph, x = Squared(4, 3), reference.lopsided_graph(), torch.randn(6, 4)
    expected = reference.normalized(*graph, 6).square() @ (x @ conv.weight).square()
    torch.testing.assert_close(conv(x, *graph), expected)


@pytest.mark.parametrize("fuse", [True, False])
def test_an_explainers_mask_lands_on_the_same_edges_as_in_stock_gcnconv(fuse):
    graph, x = reference.lopsided_graph(), torch.randn(6, 4)
    ours, stock = TextGCNConv(4, 3), GCNConv(4, 3, bias=False)
    ours.weight.data, ours.fuse = stock.lin.weight.data.T, fuse
    mask = torch.randn(8, requires_grad=True)
    for conv in (ours, stock):
        set_masks(conv, mask, graph[0])
    reference.assert_same_with_gradients(ours(x, *graph), stock(x, *graph), [mask])


def test_one_layer_serves_several_graphs():
    conv, x, (edge_index, weights) = (
        TextGCNConv(4, 3),
        torch.randn(6, 4),
        reference.lopsided_graph(),
    )
    for graph in [(edge_index, weights), (edge_index.flip(0), weights), (edge_index, weights + 1)]:
        expected = reference.normalized(*graph, 6) @ x @ conv.weight
        torch.testing.assert_close(conv(x, *graph), expected)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(6, 1), "integer node ids"),
        (torch.ones(6, 4, dtype=torch.long), "float features"),
        (torch.arange(6)[:, None], "in_channels is 4"),
        ((torch.ones(6, 4), torch.ones(6, 4)), "add_self_loops=False"),
    ],
)
def test_unusable_inputs_are_explained(x, message):
    with pytest.raises(InputError, match=message):
        TextGCNConv(4, 3)(x, *reference.lopsided_graph())


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_model_follows_the_papers_formula_at_any_depth(depth, device):
    graph = reference.lopsided_graph(device)
    model = TextGCN(6, 5, 3, num_layers=depth).to(device).eval()
    matrix, expected = reference.normalized(*graph, 6), torch.eye(6, device=device)
    for weight in model.parameters():
        expected = matrix @ expected.relu() @ weight
    assert len(list(model.parameters())) == depth
    actual = model(torch.arange(6, device=device)[:, None], *graph)
    reference.assert_same_with_gradients(actual, expected, list(model.parameters()))


class Doubled(TextGCNConv):
    def update(self, inputs):
        return 2 * inputs


class Negated(TextGCNConv):
    def aggregate(self, inputs, index, ptr=None, dim_size=None):
        return -super().aggregate(inputs, index, ptr, dim_size)


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize(("layer", "factor"), [(Doubled, 2), (Negated, -1)])
def test_a_subclass_can_define_its_own_update_or_aggregate(layer, factor, explain):
    conv, graph, x = layer(4, 3), reference.lopsided_graph(), torch.randn(6, 4)
    if explain:
        set_masks(conv, torch.ones(8), graph[0], apply_sigmoid=False)
    expected = factor * reference.normalized(*graph, 6) @ x @ conv.weight
    torch.testing.assert_close(conv(x, *graph), expected)


def test_a_rectangular_matrix_sets_the_rows_and_trains_after_inference_mode():
    conv, matrix = TextGCNConv(3, 2, normalize=False), torch.rand(2, 3)
    x, sparse = torch.eye(3), matrix.to_sparse_csr()
    with torch.inference_mode():
        conv((x, None), sparse)
    reference.assert_same_with_gradients(conv(x, sparse), matrix @ conv.weight, [conv.weight])


@pytest.mark.parametrize("layer", [TextGCNConv, GatedGCNConv])
@pytest.mark.parametrize("targets", [4, 7, 9])
def test_size_or_an_edge_index_gives_the_number_of_targets(layer, targets):
    conv, x = layer((5, 2), 6, add_self_loops=False), torch.randn(7, 5)
    edge_index = torch.tensor([[0, 1, 6, 6], [0, 1, 3, 1]])
    expected = conv((x, torch.ones(targets, 2)), edge_index)
    assert expected.shape == (targets, 6)
    for size in [(7, targets), (None, targets)]:
        torch.testing.assert_close(conv((x, None), edge_index, size=size), expected)
    if targets != 7:
        torch.testing.assert_close(conv(x, edge_index, size=(7, targets)), expected)
        sized = EdgeIndex(edge_index, sparse_size=(7, targets))
        torch.testing.assert_close(conv((x, None), sized), expected)


@pytest.mark.parametrize("size", [None, (6, 6), (6, 8), (6, None)])
def test_size_means_what_it_does_in_pyg(size):
    graph, x = reference.lopsided_graph(), (torch.randn(6, 4), None)
    found = Propagation(normalize=False)(x, *graph, size)
    torch.testing.assert_close(found, SimpleConv()(x, *graph, size))


def test_a_square_size_keeps_the_self_loops_and_a_wrong_one_is_refused():
    conv, graph, x = TextGCNConv(4, 3), reference.lopsided_graph(), torch.randn(6, 4)
    torch.testing.assert_close(conv(x, *graph, size=(6, 6)), conv(x, *graph))
    with pytest.raises(InputError, match="x has 6 source rows"):
        conv(x, *graph, size=(5, 6))
    with pytest.raises(InputError, match="x has 6 target rows"):
        conv((x, x), *graph, size=(6, 7))
