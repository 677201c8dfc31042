import gc
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from tg_textgraph import InputError, _kernels
from tg_textgraph.nn import GatedGCN, Propagation, TextGCNConv
from tg_textgraph.ops import cpu, csr, gathered, memo, neighbour_sum, prepared, product
from tg_textgraph.ops.adjacency import to_edge_list
from tg_textgraph.ops.dropout import dropout

GCN = {"normalize": True, "add_self_loops": True}


@pytest.fixture(params=[cpu, csr, gathered], ids=["kernel", "csr", "gathered"])
def backend(request, monkeypatch):
    """Runs the other devices' code paths on the CPU as well."""
    monkeypatch.setattr(product, "_backend", lambda _: request.param)


def random_edges(sources, targets, edges, seed=0):
    random = torch.Generator().manual_seed(seed)
    ends = [torch.randint(count, (edges,), generator=random) for count in (sources, targets)]
    return torch.stack(ends), torch.rand(edges, generator=random) + 0.1


@given(
    sources=st.integers(1, 30),
    targets=st.integers(1, 30),
    edges=st.integers(0, 200),
    width=st.sampled_from([0, 1, 15, 16, 17, 112, 113, 200, 225, 450]),
    seed=st.integers(0, 1000),
)
def test_all_backends_equal_a_dense_product(sources, targets, edges, width, seed):
    (columns, rows), weights = edge_index, _ = random_edges(sources, targets, edges, seed)
    x = torch.randn(sources, width, generator=torch.Generator().manual_seed(seed))
    expected = reference.dense(edge_index, weights, (targets, sources)) @ x
    for module in (cpu, csr, gathered):
        pattern = module.Pattern(rows, columns, (targets, sources))
        actual = pattern.multiply(pattern.arrange(weights), None, x)
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@given(sources=st.integers(0, 9), targets=st.integers(1, 9), edges=st.integers(0, 200))
def test_a_csr_pattern_is_a_valid_matrix_however_many_edges_repeat(sources, targets, edges):
    (columns, rows), weights = random_edges(sources or 1, targets, edges if sources else 0)
    matrix = csr.Pattern(rows, columns, (targets, sources)).arrange(weights)
    parts = matrix.crow_indices(), matrix.col_indices(), matrix.values()
    checked = torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=True)
    assert not checked.to_dense()[targets:].any()


def test_many_tiles_give_the_same_bits_on_any_number_of_threads(threads):
    edge_index, weights = random_edges(3000, 3000, 200_000)
    x, weights = torch.randn(3000, 200, requires_grad=True), weights.requires_grad_()
    assert len(cpu.Pattern(*edge_index, (3000, 3000)).offsets) > 1
    outputs = []
    for count in (1, 3):
        threads(count)
        outputs.append(neighbour_sum(x, edge_index, weights))
    assert torch.equal(*outputs)
    expected = reference.dense(edge_index, weights, (3000, 3000)) @ x
    reference.assert_same_with_gradients(outputs[1] / 100, expected / 100, [x, weights])


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("learnable", [False, True])
def test_normalised_product_and_gradients_follow_the_formula(learnable):
    edge_index, weights = reference.lopsided_graph()
    x = torch.randn(6, 5, requires_grad=True)
    inputs = [x, weights.requires_grad_()] if learnable else [x]
    expected = reference.normalized(edge_index, weights, 6) @ x
    actual = neighbour_sum(x, edge_index, weights, **GCN)
    reference.assert_same_with_gradients(actual, expected, inputs)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("learnable", [False, True])
@pytest.mark.parametrize("width", [3, 230])
def test_source_weights_scale_the_rows_of_x(width, learnable):
    edge_index, weights = random_edges(5000, 5000, 150_000)
    x, factors = torch.randn(5000, width, requires_grad=True), torch.randn(5000).relu()
    inputs = [x, factors.requires_grad_()] if learnable else [x]
    actual = neighbour_sum(x, edge_index, weights, source_weight=factors, **GCN)
    expected = neighbour_sum(x * factors[:, None], edge_index, weights, **GCN)
    reference.assert_same_with_gradients(actual, expected, inputs)


@given(
    seed=st.integers(0, 1000),
    width=st.sampled_from([8, 40, 230]),
    share=st.sampled_from([0.0, 0.1, 0.5, 0.9]),
    dead_until=st.integers(0, 100),
)
def test_skipping_rows_of_zeros_changes_nothing(seed, width, share, dead_until):
    (columns, rows), weights = edge_index, _ = random_edges(100, 100, 9000, seed)
    random = torch.Generator().manual_seed(seed)
    x = torch.randn(100, width, generator=random) * (torch.rand(100, 1, generator=random) < share)
    x[:dead_until, : width // 2 + seed % 2 * width] = 0
    pattern = cpu.Pattern(rows, columns, (100, 100), tile_columns=16)
    assert len(pattern.offsets) > 1
    found = pattern.multiply(pattern.arrange(weights), None, x)
    expected = reference.dense(edge_index, weights, (100, 100)) @ x
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_large_output_is_aligned_and_can_be_changed_in_place(monkeypatch):
    monkeypatch.setattr(cpu, "_LARGE_BYTES", 1)
    edge_index, weights = reference.lopsided_graph()
    x = torch.randn(6, 5, requires_grad=True)
    found = neighbour_sum(x, edge_index, weights, **GCN)
    assert found.data_ptr() % 64 == 0
    expected = reference.normalized(edge_index, weights, 6) @ x
    reference.assert_same_with_gradients(found.relu_(), expected.relu(), [x])


@pytest.mark.parametrize("openmp", [True, False])
def test_threads_cover_every_range_and_pass_errors_on(threads, monkeypatch, openmp):
    threads(3)
    monkeypatch.setenv("TG_TEXTGRAPH_OPENMP", str(int(openmp)))
    if not openmp:
        monkeypatch.setattr(_kernels, "_OPENMP", lambda *_: pytest.fail("OpenMP was used"))
    work = np.arange(101) * 10**6
    spans = _kernels.map_ranges(range, work)
    assert (len(spans), [item for span in spans for item in span]) == (12, [*range(100)])
    with pytest.raises(ZeroDivisionError):
        _kernels.map_ranges(lambda start, stop: 1 / (100 - stop), work)


def test_a_training_step_on_a_prepared_graph_never_reads_a_value_back(sample, monkeypatch):
    """On a GPU, each of these operators would make the host wait."""
    monkeypatch.setattr(product, "_backend", lambda _: csr)
    data, model = sample[0], GatedGCN(sample[0].num_nodes, 8, 4)
    with prepared(data):
        model(data.x, data.edge_index, data.edge_weight).sum().backward()
        monkeypatch.delattr(memo, "_digest")
        with torch.profiler.profile() as profile:
            model(data.x, data.edge_index, data.edge_weight).sum().backward()
    called = {event.key for event in profile.key_averages()}
    assert "tg_textgraph::product" in called
    assert not called & {"aten::item", "aten::nonzero", "aten::equal", "aten::_unique2"}


@pytest.mark.usefixtures("backend")
def test_second_derivatives_in_double_precision():
    edge_index, weights = reference.lopsided_graph()
    inputs = torch.randn(6, 2).double().requires_grad_(), weights.double().requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x, w: neighbour_sum(x, edge_index, w, **GCN), inputs)


def test_a_bipartite_graph_is_normalised_by_each_sides_degrees(device):
    edge_index, weights = (t.to(device) for t in random_edges(4, 7, 60))
    x = torch.randn(4, 3, device=device, requires_grad=True)
    matrix = reference.dense(edge_index, weights, (7, 4))
    expected = matrix / (matrix.sum(1, keepdim=True) * matrix.sum(0)).sqrt() @ x
    actual = neighbour_sum(x, edge_index, weights, num_targets=7, normalize=True)
    reference.assert_same_with_gradients(actual, expected, [x])


@pytest.mark.parametrize("learnable", [False, True])
@pytest.mark.parametrize("bad", [-1.0, math.nan, math.inf])
def test_weights_that_cannot_be_normalised_are_refused(bad, learnable, device):
    edge_index, weights = reference.lopsided_graph(device)
    weights[3] = bad
    with pytest.raises(InputError, match="finite and not negative"):
        neighbour_sum(
            torch.ones(6, 2, device=device), edge_index, weights.requires_grad_(learnable), **GCN
        )


def test_a_node_of_degree_zero_gives_zeros_and_finite_gradients():
    weights = torch.tensor([0.0, 1.0], requires_grad=True)
    out = neighbour_sum(torch.ones(3, 1), torch.tensor([[0, 1], [0, 1]]), weights, normalize=True)
    out.sum().backward()
    assert out.view(-1).tolist() == [0, 1, 0]
    assert weights.grad.isfinite().all()


@pytest.mark.parametrize("learnable", [False, True])
@pytest.mark.parametrize("edges", [[[0], [3]], [[3], [0]], [[-1], [0]]])
def test_edges_outside_the_graph_are_refused(edges, learnable):
    weights = torch.ones(1, requires_grad=learnable)
    with pytest.raises(InputError, match="x has 3 rows"):
        neighbour_sum(torch.ones(3, 2), torch.tensor(edges), weights, **GCN)


def test_misshapen_edges_are_refused():
    edge_index, weights = reference.lopsided_graph()
    with pytest.raises(InputError, match=r"\[2, edges\]"):
        neighbour_sum(torch.ones(6, 2), edge_index.T, weights)
    with pytest.raises(InputError, match="one weight per edge"):
        neighbour_sum(torch.ones(6, 2), edge_index, weights[1:])


def test_a_graph_is_sorted_once_per_direction(monkeypatch):
    sorts, sort = [], cpu._sort_into_tiles
    monkeypatch.setattr(cpu, "_sort_into_tiles", lambda *args: sorts.append(1) or sort(*args))
    edge_index, weights = reference.lopsided_graph()
    for _ in range(3):
        x = torch.ones(6, 2, requires_grad=True)
        neighbour_sum(x, edge_index, weights, **GCN).sum().backward()
    assert len(sorts) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda index, weights: weights[4321:4322].mul_(50),
        lambda index, weights: index[0, 4321:4322].fill_(0),
        lambda index, weights: weights.data.square_(),
        lambda index, weights: index.numpy()[0].sort(),
    ],
)
def test_a_graph_changed_in_place_is_prepared_again(change):
    (edge_index, weights), x = random_edges(50, 50, 5000), torch.randn(50, 2)
    before = neighbour_sum(x, edge_index, weights, **GCN)
    change(edge_index, weights)
    after = neighbour_sum(x, edge_index, weights, **GCN)
    assert not torch.equal(before, after)
    torch.testing.assert_close(after, reference.normalized(edge_index, weights, 50) @ x)


def in_layout(layout, edge_index, weights):
    """The layer's arguments, and the tensor of weights inside them."""
    if layout == "list":
        return (edge_index, weights), weights
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), weights, (50, 50)).coalesce()
    matrix = matrix.to_sparse(layout=getattr(torch, f"sparse_{layout}"))
    return (matrix,), matrix.values()


@given(edge=st.integers(0, 4999), part=st.integers(0, 2), through_data=st.booleans())
def test_any_single_write_that_torch_does_not_count_is_noticed(edge, part, through_data):
    edge_index, weights = random_edges(50, 50, 5000)
    x = torch.randn(50, 2, requires_grad=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memo, "_HASHED_BYTES", 3000)
        neighbour_sum(x, edge_index, weights, **GCN).sum().backward()
        changed = [*edge_index, weights][part]
        changed = changed.data if through_data else changed.numpy()
        changed[edge] = (changed[edge] + 25) % 50
        found = neighbour_sum(x, edge_index, weights, **GCN)
        expected = reference.normalized(edge_index, weights, 50) @ x
        reference.assert_same_with_gradients(found, expected, [x])


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["list", "coo", "csr", "csc"])
def test_a_graph_goes_unchecked_only_while_it_is_prepared(layout, monkeypatch, device):
    graph, weights = in_layout(layout, *(t.to(device) for t in random_edges(50, 50, 5000)))
    layer = Propagation()
    x = torch.randn(50, 2, device=device)

    def assert_fresh():
        torch.testing.assert_close(layer(x, *graph), layer(x, *(part.clone() for part in graph)))

    assert_fresh()
    weights.data[1] = 1000
    with prepared(*graph):
        assert_fresh()
        with prepared(*graph):
            weights[2] = 1000
            assert_fresh()
        with monkeypatch.context() as patch:
            patch.delattr(memo, "_are_same")
            layer(x, *graph)
    weights.data[3] = 1000
    assert_fresh()


def test_changed_node_ids_are_noticed():
    ids = torch.arange(5000)
    edge_index, _ = random_edges(5000, 5000, 10)
    conv = TextGCNConv(5000, 2)
    conv(ids, edge_index)
    ids.numpy()[1] = 2
    torch.testing.assert_close(conv(ids, edge_index), conv(ids.clone(), edge_index))


def test_a_prepared_graph_is_freed_with_its_tensors():
    gc.collect()
    before = set(memo._entries)
    edge_index, weights = reference.lopsided_graph()
    neighbour_sum(torch.ones(6, 2), edge_index, weights, **GCN)
    assert set(memo._entries) - before
    del edge_index, weights
    assert not set(memo._entries) - before


def test_inference_mode(device):
    with torch.inference_mode():
        (edge_index, weights), x = reference.lopsided_graph(device), torch.randn(6, 2).to(device)
        expected = reference.normalized(edge_index, weights, 6) @ x
        torch.testing.assert_close(neighbour_sum(x, edge_index, weights, **GCN), expected)


def test_the_operators_keep_torchs_contract(device):
    edge_index, weights = reference.lopsided_graph(device)
    x = torch.randn(6, 3, device=device, requires_grad=True)
    arguments = x, edge_index, weights.requires_grad_(), None, 6, 7, False, False, False
    assert set(torch.library.opcheck(product._product, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(share, device):
    x = torch.ones(1001, 201, device=device, requires_grad=True)
    out = dropout(x, share, training=True)
    out.sum().backward()
    assert (out == 0).float().mean().item() == pytest.approx(share, abs=0.005)
    assert out.max().item() == pytest.approx(1 / (1 - share), rel=1e-3)
    assert torch.equal(x.grad, out)
    assert dropout(x, share, training=False) is x


def test_a_device_without_csr_gathers_a_bounded_number_of_rows(monkeypatch):
    assert product._backend(torch.empty(1, device="meta")) is gathered
    monkeypatch.setattr(gathered, "_GATHERED_ELEMENTS", 700)
    (columns, rows), weights = edge_index, _ = random_edges(50, 40, 5000)
    x, pattern = torch.randn(50, 7), gathered.Pattern(rows, columns, (40, 50))
    with torch.profiler.profile(record_shapes=True) as profile:
        found = pattern.multiply(pattern.arrange(weights), None, x)
    gathers = [e.input_shapes[2][0] for e in profile.events() if e.name == "aten::index_select"]
    assert gathers == [100] * 50
    expected = neighbour_sum(x, edge_index, weights, num_targets=40)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["uncoalesced", "coo", "csr", "csc"])
def test_a_sparse_matrix_of_any_layout_is_sorted_once(layout, monkeypatch):
    edge_index, weights = random_edges(30, 30, 200)
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), weights, (30, 30))
    if layout != "uncoalesced":
        matrix = matrix.coalesce().to_sparse(layout=getattr(torch, f"sparse_{layout}"))
    sorts, sort, x = [], cpu.Pattern, torch.randn(30, 4)
    monkeypatch.setattr(cpu, "Pattern", lambda *a, **k: sorts.append(1) or sort(*a, **k))
    for _ in range(3):
        torch.testing.assert_close(
            neighbour_sum(x, *to_edge_list(matrix, None)), matrix.to_dense() @ x
        )
    assert len(sorts) == 1


@pytest.mark.parametrize("num_targets", [2, 9])
def test_self_loops_are_refused_between_sets_of_different_sizes(num_targets):
    with pytest.raises(InputError, match="no self loops"):
        neighbour_sum(
            torch.ones(6, 8), torch.tensor([[5], [0]]), num_targets=num_targets, add_self_loops=True
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_narrow_width_follows_the_formula(dtype):
    edge_index, weights = random_edges(30, 30, 400)
    matrix = reference.normalized(edge_index, weights.to(dtype), 30)
    for width in range(1, 35):
        x = torch.randn(30, width, dtype=dtype)
        found = neighbour_sum(x, edge_index, weights.to(dtype), **GCN)
        torch.testing.assert_close(found, matrix @ x)


@pytest.mark.parametrize("backend", [cpu, csr, gathered])
def test_the_output_may_be_changed_in_place(backend, monkeypatch):
    monkeypatch.setattr(product, "_backend", lambda _: backend)
    monkeypatch.setattr(cpu, "_LARGE_BYTES", 0)
    edge_index, weights = random_edges(6, 6, 20)
    x = torch.randn(6, 3, requires_grad=True)
    found = neighbour_sum(x, edge_index, weights, **GCN).mul_(2)
    expected = 2 * reference.normalized(edge_index, weights, 6) @ x
    reference.assert_same_with_gradients(found, expected, [x])
