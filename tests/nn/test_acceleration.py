"""Each accelerated layer beside a stock copy of itself."""

import copy
import gc
import inspect
import pickle
from contextlib import contextmanager

import pytest
import torch
import torch_geometric.nn as pyg
from torch_geometric import EdgeIndex
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer, GraphMaskExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import MessagePassing

from tests import own_models
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import compare
from tg_textgraph.nn import accelerate, acceleration
from tg_textgraph.ops import cpu, csr, memo, prepared, product
from tg_textgraph.text import sample_corpus

NODES = 9
WEIGHTED = {
    "APPNP": lambda: pyg.APPNP(3, 0.2),
    "APPNP with dropout": lambda: pyg.APPNP(3, 0.2, dropout=0.3),
    "ARMAConv": lambda: pyg.ARMAConv(4, 3, num_stacks=2, num_layers=2),
    "ChebConv": lambda: pyg.ChebConv(4, 3, 3),
    "GATConv": lambda: pyg.GATConv(4, 3, heads=2),
    "GATConv with edges": lambda: pyg.GATConv(4, 3, 2, dropout=0.3, edge_dim=1, residual=True),
    "GATConv without loops": lambda: pyg.GATConv(4, 3, 3, False, -0.5, add_self_loops=False),
    "GatedGraphConv": lambda: pyg.GatedGraphConv(5, 2),
    "GCN2Conv": lambda: pyg.GCN2Conv(4, 0.1, 0.5, 2),
    "GCNConv": lambda: pyg.GCNConv(4, 3),
    "GCNConv, improved": lambda: pyg.GCNConv(4, 3, improved=True),
    "GCNConv, mean": lambda: pyg.GCNConv(4, 3, aggr="mean"),
    "GCNConv, raw": lambda: pyg.GCNConv(4, 3, normalize=False),
    "GCNConv, reversed": lambda: pyg.GCNConv(4, 3, flow="target_to_source"),
    "GraphConv": lambda: pyg.GraphConv(4, 3),
    "GraphConv, reversed": lambda: pyg.GraphConv(4, 3, "mean", flow="target_to_source"),
    "LGConv": pyg.LGConv,
    "MixHopConv": lambda: pyg.MixHopConv(4, 3),
    "SGConv": lambda: pyg.SGConv(4, 3, 2),
    "SimpleConv": lambda: pyg.SimpleConv(combine_root="self_loop"),
    "SSGConv": lambda: pyg.SSGConv(4, 3, 0.1, 3),
    "TAGConv": lambda: pyg.TAGConv(4, 3),
    "WLConvContinuous": pyg.WLConvContinuous,
}
UNWEIGHTED = {
    "ClusterGCNConv": lambda: pyg.ClusterGCNConv(4, 3, 0.5),
    "GINConv": lambda: pyg.GINConv(torch.nn.Linear(4, 3), train_eps=True),
    "MFConv": lambda: pyg.MFConv(4, 3, 3),
    "SAGEConv": lambda: pyg.SAGEConv(4, 3, project=True),
    "SignedConv": lambda: pyg.SignedConv(2, 3, first_aggr=False),
}
MAKERS = WEIGHTED | UNWEIGHTED
MAIN = ["APPNP", "GATConv", "GCNConv", "GINConv", "GraphConv", "SAGEConv", "SGConv"]


def awkward_graph(device="cpu"):
    """Asymmetric and unsorted, with a repeated edge and loop, a pure source, and node 8 alone."""
    sources = [3, 0, 2, 1, 0, 4, 2, 1, 0, 2, 7, 5, 6, 5]
    targets = [0, 1, 2, 0, 3, 1, 4, 2, 1, 2, 5, 5, 4, 6]
    weights = torch.linspace(0.25, 3, len(sources), device=device)
    weights[9] = weights[2]  # On a GPU, PyG keeps either one of a node's loops.
    return torch.tensor([sources, targets], device=device), weights.clone()


def twins(stock):
    return accelerate(copy.deepcopy(stock)), stock


def call(layer, x, edges, *rest, **options):
    torch.manual_seed(1)
    if isinstance(layer, pyg.GCN2Conv):
        return layer(x, x.flip(0), edges, *rest)
    if isinstance(layer, pyg.SignedConv):
        return layer(x, edges, edges.flip(0))
    return layer(x, edges, *rest, **options)


@contextmanager
def no_messages():
    """Fails whatever gathers a row for each edge."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_index_select", "_lift"):
            patch.setattr(MessagePassing, name, lambda *_, **__: pytest.fail("messages were made"))
        yield


def results(layer, x, *graph, learned=(), **options):
    """The output, and the gradients of the features, the weights and what else is learned."""
    out = call(layer, x, *graph, **options)
    features = [part for part in (x if isinstance(x, tuple) else [x]) if part is not None]
    weights = [weight for name, weight in layer.named_parameters() if "_edge_mask" not in name]
    direction = torch.linspace(-1, 2, out.numel()).view(out.shape).to(out)
    inputs = [*features, *weights, *learned]
    return out, torch.autograd.grad(out, inputs, direction, materialize_grads=True)


def assert_same(ours, stock, *inputs, **options):
    with no_messages():
        found = results(ours, *inputs, **options)
    torch.testing.assert_close(found, results(stock, *inputs, **options), rtol=1e-4, atol=1e-4)


def features(*shape, device="cpu"):
    return torch.randn(*shape or (NODES, 4), device=device, requires_grad=True)


@pytest.mark.parametrize("name", MAKERS)
def test_outputs_gradients_and_state_are_those_of_the_stock_layer(name, device):
    ours, stock = twins(MAKERS[name]().to(device))
    (edge_index, weights), x = awkward_graph(device), features(device=device)
    for _ in range(2):  # The second round reuses the graph.
        assert_same(ours, stock, x, edge_index)
        if name in WEIGHTED:
            assert_same(ours, stock, x, edge_index, weights)
            learned = weights.clone().requires_grad_()
            assert_same(ours, stock, x, edge_index, learned, learned=[learned])
    assert_same(ours.eval(), stock.eval(), x, edge_index[:, :1])
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), rtol=0, atol=0)
    assert (repr(ours), inspect.signature(ours.forward)) == (
        repr(stock),
        inspect.signature(stock.forward),
    )


def test_the_layers_with_other_arguments():
    (edge_index, weights), x = awkward_graph(), features()
    assert_same(*twins(pyg.PDNConv(4, 3, 1, 5)), x, edge_index, weights[:, None])
    ours, stock = twins(pyg.LabelPropagation(3, 0.8))
    with no_messages():
        found = ours(torch.arange(NODES) % 3, edge_index)
    torch.testing.assert_close(found, stock(torch.arange(NODES) % 3, edge_index))
    tested = {type(make()) for make in MAKERS.values()} | {pyg.PDNConv, pyg.LabelPropagation}
    assert tested == set(acceleration.LAYERS)


@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("form", ["EdgeIndex", "sorted", "csr", "coo", "no edges"])
@pytest.mark.filterwarnings("ignore:Converting sparse")
def test_every_form_of_a_graph_means_what_it_does_to_the_stock_layer(name, form):
    edge_index, weights = awkward_graph()
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), weights, (NODES, NODES)).coalesce()
    sized = EdgeIndex(edge_index, sparse_size=(NODES, NODES))
    graph = {
        "EdgeIndex": sized,
        "sorted": EdgeIndex(matrix.indices().flip(0), sparse_size=(NODES, NODES), sort_order="col"),
        "csr": matrix.to_sparse_csr(),
        "coo": matrix,
        "no edges": edge_index[:, :0],
    }[form]
    ours, stock = twins(MAKERS[name]())
    for _ in range(2):
        assert_same(ours, stock, features(), graph)
    with torch.profiler.profile() as profile:
        ours(features(), graph)
    assert "tg_textgraph::product" in {event.key for event in profile.key_averages()}


@pytest.mark.parametrize("targets", [7, 12])
@pytest.mark.parametrize(
    "make",
    [
        lambda: pyg.SAGEConv((4, 2), 3),
        lambda: pyg.GraphConv((4, 2), 3, aggr="mean"),
        lambda: pyg.GATConv((4, 2), 3, heads=2),
        lambda: pyg.GATConv((4, 2), 3, heads=2, add_self_loops=False),
    ],
)
def test_bipartite_input(make, targets):
    (ours, stock), (edge_index, _), x = twins(make()), awkward_graph(), features()
    assert_same(ours, stock, (x, features(targets, 2)), edge_index)
    assert_same(ours, stock, (x, None), edge_index, size=(NODES, targets))
    assert_same(ours, stock, (x, None), edge_index)
    with pytest.raises(ValueError, match="expected size 10"):
        ours((x, None), edge_index, size=(10, targets))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_batch_of_signals_on_one_graph(name):
    assert_same(*twins(MAKERS[name]()), features(2, 3, NODES, 4), awkward_graph()[0])


def test_negative_weights_are_normalised_as_pyg_does():
    edge_index, weights = awkward_graph()
    weights[1] = -0.1
    assert_same(*twins(pyg.GCNConv(4, 3)), features(), edge_index, weights)


@pytest.mark.parametrize("name", ["GCNConv", "GraphConv", "SAGEConv", "GATConv with edges"])
@pytest.mark.parametrize("part", [0, 1, 2])
def test_an_edit_through_numpy_is_noticed(name, part):
    (ours, stock), (edge_index, weights), x = twins(MAKERS[name]()), awkward_graph(), features()
    graph = (edge_index, weights)[: 1 + (name in WEIGHTED)]
    assert_same(ours, stock, x, *graph)
    [*edge_index, weights][part].numpy()[4] = 8
    assert_same(ours, stock, x, *graph)


def test_weights_that_a_fused_optimizer_changes_are_noticed_on_a_prepared_graph():
    (edge_index, weights), x = awkward_graph(), features()
    weights = torch.nn.Parameter(weights)
    optimizer = torch.optim.Adam([weights], 0.1, fused=True)
    with prepared(edge_index, weights):
        for ours, stock in [twins(pyg.GCNConv(4, 3)), twins(pyg.GraphConv(4, 3))] * 2:
            ours(x, edge_index, weights).square().sum().backward()
            optimizer.step()
            with torch.no_grad():
                found = ours(x, edge_index, weights)
            torch.testing.assert_close(found, stock(x, edge_index, weights))


def test_the_returned_attention_is_pygs_and_is_the_callers_to_change():
    (ours, stock), (edge_index, _), x = twins(MAKERS["GATConv"]()), awkward_graph(), features()
    for _ in range(2):
        with no_messages():
            found = ours(x, edge_index, return_attention_weights=True)
        torch.testing.assert_close(found, stock(x, edge_index, return_attention_weights=True))
        found[1][0].numpy()[:] = 0


@pytest.mark.parametrize("name", ["GCNConv", "LGConv", "SAGEConv", "GATConv", "GCNConv, reversed"])
@pytest.mark.parametrize("learnable", [False, True])
def test_a_graph_is_sorted_once_and_freed_with_its_tensors(name, learnable, monkeypatch):
    sorts, sort = [], cpu._sort_into_tiles
    monkeypatch.setattr(cpu, "_sort_into_tiles", lambda *args: sorts.append(1) or sort(*args))
    before = set(memo._entries)
    edge_index, weights = awkward_graph()
    graph = (edge_index, weights.requires_grad_(learnable))[: 1 + (name in WEIGHTED)]
    for _ in range(3):
        accelerate(MAKERS[name]())(features(), *graph).sum().backward()
    assert len(sorts) == 2
    del edge_index, weights, graph
    if set(memo._entries) - before:
        gc.collect()
    assert not set(memo._entries) - before


@pytest.mark.parametrize("make", [pyg.GCNConv, lambda *w: pyg.GATConv(*w, heads=2, edge_dim=1)])
def test_no_row_is_allocated_for_each_edge(make):
    edges, layer = 60_000, accelerate(make(32, 32))
    with torch.profiler.profile(profile_memory=True) as profile:
        graph = torch.randint(500, (2, edges)), torch.rand(edges)
        layer(features(500, 32), *graph).sum().backward()
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 4 * edges * 32 / 4


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_other_precisions(name):
    (ours, stock), (edge_index, _), x = twins(MAKERS[name]()), awkward_graph(), features()
    with torch.autocast("cpu"):
        torch.testing.assert_close(ours(x, edge_index), stock(x, edge_index), rtol=0.05, atol=0.03)
    for dtype, error in [(torch.float64, 1e-12), (torch.bfloat16, 0.05)]:
        found, expected = (layer.to(dtype)(x.to(dtype), edge_index) for layer in (ours, stock))
        torch.testing.assert_close(found, expected, rtol=error, atol=error)


def test_the_gpus_product_runs_attention_too(monkeypatch):
    monkeypatch.setattr(product, "_backend", lambda _: csr)
    assert_same(*twins(MAKERS["GATConv with edges"]()), features(), *awkward_graph())


@pytest.mark.parametrize("name", [*MAIN, "GATConv without loops", "LGConv"])
def test_an_explainers_mask_lands_on_the_same_edges(name):
    (ours, stock), (edge_index, _), x = twins(MAKERS[name]()), awkward_graph(), features()
    mask = features(edge_index.size(1))
    for layer in (ours, stock):
        set_masks(layer, mask, edge_index)
    assert_same(ours, stock, x, edge_index, learned=[mask])
    for layer in (ours, stock):
        clear_masks(layer)
    # Explaining leaves a method on the layer.
    for layer in (copy.deepcopy(ours), accelerate(copy.deepcopy(stock))):
        assert_same(layer, stock, x, edge_index)


@pytest.mark.parametrize(
    ("model", "algorithm", "node_mask"),
    [
        (pyg.GCN, lambda: GNNExplainer(3), "attributes"),
        (pyg.GAT, lambda: GNNExplainer(3), "attributes"),
        (pyg.GCN, lambda: GraphMaskExplainer(2, 2, log=False), "attributes"),
        (pyg.GAT, AttentionExplainer, None),
    ],
)
def test_pygs_explainers_give_the_same_explanation(model, algorithm, node_mask):
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    x, edge_index = torch.randn(NODES, 4), awkward_graph()[0]
    edge_index = edge_index[:, edge_index[0] != edge_index[1]]
    masks = []
    for network in twins(model(4, 5, 2, 3)):
        torch.manual_seed(0)
        explainer = Explainer(network, algorithm(), "model", config, node_mask, "object")
        masks.append(explainer(x, edge_index, index=1).edge_mask)
    assert masks[0].any()
    torch.testing.assert_close(*masks, rtol=1e-3, atol=1e-4)


class Doubled(pyg.GCNConv):
    def forward(self, x, edge_index):
        return 2 * super().forward(x, edge_index)


@pytest.mark.parametrize("make", [Doubled, pyg.GCNConv, pyg.GATConv, pyg.SAGEConv])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copy_is_accelerated_and_has_its_own_weights(make, clone):
    ours, stock = twins(make(4, 3))
    copied = clone(accelerate(ours))
    assert type(copied) is type(ours)
    assert isinstance(copied, make)
    for weight in ours.parameters():
        weight.data.zero_()
    assert_same(copied, stock, features(), awkward_graph()[0])


class TwoLayers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = pyg.SAGEConv((-1, -1), 5)
        self.second = pyg.GATConv((-1, -1), 3, add_self_loops=False, edge_dim=-1)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


@pytest.mark.parametrize("order", ["before", "after"])
def test_to_hetero_with_lazy_layers(order):
    edge_index = awkward_graph()[0]
    x = {"a": torch.randn(NODES, 4), "b": torch.randn(7, 2)}
    edges = {("a", "to", "b"): edge_index, ("b", "to", "a"): edge_index.flip(0)}
    outputs = []
    for change in (accelerate, lambda model: model):
        torch.manual_seed(0)
        model = change(TwoLayers()) if order == "before" else TwoLayers()
        model = pyg.to_hetero(model, (list(x), list(edges)))
        model = change(model) if order == "after" else model
        if change is accelerate:
            with no_messages():
                model(x, edges)
        outputs.append(model(x, edges))
    torch.testing.assert_close(*outputs)


class Squared(pyg.GCNConv):
    def message(self, x_j, edge_weight):
        return super().message(x_j, edge_weight).square()


class Negated(pyg.SAGEConv):
    def propagate(self, edge_index, size=None, **kwargs):
        return -super().propagate(edge_index, size=size, **kwargs)


class Shifted(pyg.SAGEConv):
    def update(self, inputs):
        return inputs + 1


def test_other_layers_and_other_instances_are_left_as_they_are():
    layers = [make(4, 3) for make in (Squared, Negated, Shifted, pyg.GATv2Conv, pyg.LEConv)]
    layers += [pyg.SAGEConv(4, 3, aggr) for aggr in ("max", ["mean", "sum"])]
    types = [*map(type, layers)]
    accelerate(torch.nn.ModuleList([*layers, pyg.GCNConv(4, 3)]))
    assert [*map(type, layers)] == types
    stock = pyg.GCNConv(4, 3)
    with no_messages(), pytest.raises(pytest.fail.Exception):
        stock(features(), awkward_graph()[0])
    with pytest.raises(InputError, match=r"torch\.nn\.Module"):
        accelerate(pyg.GCNConv)


def test_hooks_get_their_messages_and_cannot_spoil_the_graph():
    (ours, stock), graph, x = twins(pyg.GCNConv(4, 3)), awkward_graph(), features()

    def halve_weights(_layer, inputs):
        inputs[2]["edge_weight"].div_(2)

    for register, hook in [
        (MessagePassing.register_message_forward_hook, lambda *given: given[-1].square()),
        (MessagePassing.register_propagate_forward_pre_hook, halve_weights),
    ]:
        with register(ours, hook), register(stock, hook):
            torch.testing.assert_close(ours(x, *graph), stock(x, *graph))
        assert_same(ours, stock, x, *graph)


@pytest.mark.filterwarnings("ignore")
def test_torchs_tools_give_the_same_result():
    graph = torch.randn(NODES, 4), awkward_graph()[0]
    ours, stock = twins(pyg.GraphSAGE(4, 5, 2, 3))
    expected = stock(*graph)
    with no_messages():
        compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
        torch.testing.assert_close(compiled(*graph), expected)
    torch.testing.assert_close(torch.jit.trace(ours, graph)(*graph), expected)
    torch.testing.assert_close(torch.func.jacrev(ours)(*graph), torch.func.jacrev(stock)(*graph))
    torch.testing.assert_close(torch.jit.script(ours.convs[0])(*graph), stock.convs[0](*graph))


def test_the_classifier_and_compare_accelerate_a_users_model(tmp_path):
    model = own_models.StockLayers
    classifier = TextGraphClassifier(model, model_options={"max_epochs": 3})
    with no_messages():
        classifier.fit(sample_corpus()).save(tmp_path / "model")
        loaded = TextGraphClassifier.load(tmp_path / "model", model=model)
        assert loaded.predict(["garlic"]) == classifier.predict(["garlic"])
        assert compare(sample_corpus(), {"own": classifier}, seeds=1).runs["own"]
