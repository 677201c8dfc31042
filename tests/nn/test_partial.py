import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.explain import Explainer, GNNExplainer

from tests import reference
from tests.graph.test_sampling import batch_of, random_graph
from tg_textgraph import InputError
from tg_textgraph.classify import Schedule, train
from tg_textgraph.classify.gnn.frozen import WithHead
from tg_textgraph.nn import GatedGCN, TextGCN, TextGCNConv, partial
from tg_textgraph.ops import neighbour_sum

OPTIONS = st.sampled_from([{}, {"normalize": False}, {"add_self_loops": False}, {"bias": True}])


@given(
    seed=st.integers(0, 1000), at_once=st.integers(1, 70), weighted=st.booleans(), options=OPTIONS
)
def test_a_graph_in_parts_gives_what_the_whole_graph_gives(seed, at_once, weighted, options):
    data = random_graph(seed)
    graph = data.edge_index, data.edge_weight if weighted else None
    conv = TextGCNConv(3, 4, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partial, "_EDGES_AT_ONCE", at_once)
        found = partial.PartialGraph(*graph, data.num_nodes).in_parts(conv, data.x)
    torch.testing.assert_close(found, conv(data.x, *graph))


@pytest.mark.parametrize("stack", [TextGCN, GatedGCN])
@given(seed=st.integers(0, 1000), layers=st.integers(2, 3), hops=st.integers(1, 4), options=OPTIONS)
def test_trimmed_layers_give_the_input_nodes_the_same_logits(stack, seed, layers, hops, options):
    batch = batch_of(random_graph(seed, nodes=30, edges=90), [2] * hops, torch.tensor([5, 2]))
    model = stack(40 if seed % 2 else 3, 5, 4, num_layers=layers, dropout=0.0, **options)
    graph = batch.n_id[:, None] // 2 if seed % 2 else batch.x, batch.edge_index, batch.edge_weight
    found = model(*graph, batch.num_sampled_nodes)
    reference.assert_same_with_gradients(found, model(*graph)[:2], list(model.parameters()))


def sampled(seed=0):
    batch = batch_of(random_graph(seed, nodes=30, edges=200), [3, 3], torch.tensor([5, 2]))
    return batch.x, batch.edge_index, batch.edge_weight, batch.num_sampled_nodes


def assert_trimming_changes_nothing(model, *batch):
    torch.testing.assert_close(model.eval()(*batch), model(*batch[:3])[: batch[3][0]])


@pytest.fixture
def summed(monkeypatch):
    """The number of rows in each product of a trimmed layer."""
    counts = []

    def count(*graph, num_targets):
        counts.append(num_targets)
        return neighbour_sum(*graph, num_targets=num_targets)

    monkeypatch.setattr(partial, "neighbour_sum", count)
    return counts


def test_each_layer_computes_only_the_rows_that_the_next_one_reads(summed):
    x, *graph, counts = sampled()
    TextGCN(3, 5, 4)(x, *graph, counts)
    assert summed == [counts[0] + counts[1], counts[0]]
    assert summed[0] < len(x)


def test_a_model_with_a_head_for_an_encoder_is_trimmed_too(summed):
    x, *graph, counts = sampled()
    model = WithHead(TextGCN(3, 5, 4), 3, 4).eval()
    torch.nn.init.normal_(model.head)
    torch.testing.assert_close(model(x, *graph, num_sampled_nodes=counts), model(x, *graph)[:2])
    assert len(summed) == 2


@given(seed=st.integers(0, 1000), scored=st.integers(1, 12), edges=st.integers(0, 40))
def test_edges_may_reach_beyond_the_next_hop_as_in_an_induced_subgraph(seed, scored, edges):
    data = random_graph(seed, edges=edges)
    graph = data.x, data.edge_index, data.edge_weight
    assert_trimming_changes_nothing(
        TextGCN(3, 5, 4, num_layers=3), *graph, [scored, 0, 12 - scored]
    )


def test_a_model_that_was_explained_is_still_trimmed_rightly(summed):
    x, edge_index, weights, counts = sampled()
    model = GatedGCN(3, 5, 4)
    task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(epochs=1), "model", task, edge_mask_type="object")
    explainer(x, edge_index, edge_weight=weights, index=0)
    assert_trimming_changes_nothing(model, x, edge_index, weights, counts)
    assert summed


def centred(rows):
    return rows - rows.mean(0)


CHANGES = {
    "hook": lambda m: m.convs[0].register_forward_hook(lambda _, __, out: centred(out)),
    "pre-hook": lambda m: m.convs[1].register_forward_pre_hook(lambda _, a: (*a[:2], a[2] ** 2)),
    "PyG's hook": lambda m: m.convs[0].register_propagate_forward_hook(lambda *a: centred(a[2])),
    "method": lambda m: setattr(m.convs[0], "update", centred),
    "activation": lambda m: setattr(m, "activate", centred),
    "compiled": lambda m: m.compile(backend="aot_eager"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_model_that_its_user_changed_gives_the_same_logits_in_a_batch(change):
    model = TextGCN(3, 5, 4)
    change(model)
    assert_trimming_changes_nothing(model, *sampled())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.long, torch.bool])
def test_a_hubs_degree_is_right_for_weights_of_any_type(dtype):
    edge_index = torch.stack([torch.arange(1, 1000), torch.zeros(999, dtype=torch.long)])
    graph = torch.ones(1000, 3), edge_index, torch.ones(999, dtype=dtype)
    with torch.no_grad():
        assert_trimming_changes_nothing(TextGCN(3, 5, 4, num_layers=1), *graph, [1, 999])


def test_dropout_drops_the_nodes_that_share_an_id_one_by_one():
    edge_index = torch.stack([torch.arange(1, 401), torch.zeros(400, dtype=torch.long)])
    model = TextGCN(1, 5, 1, num_layers=1, normalize=False)
    torch.nn.init.ones_(model.convs[0].weight)
    ids = torch.zeros(401, 1, dtype=torch.long)
    sums = torch.cat([model(ids, edge_index, None, [1, 400]) for _ in range(20)])
    assert 320 < sums.min() < sums.max() < 480


@pytest.mark.parametrize(
    ("place", "spoil", "message"),
    [
        (0, lambda x: x.long().abs(), "must be integer node ids"),
        (0, lambda x: torch.arange(len(x))[:, None], "in_channels is 3"),
        (1, lambda edges: edges + 1, "refers to nodes"),
        (2, lambda weights: -weights, "finite and not negative"),
        (2, lambda weights: weights.index_fill(0, torch.tensor(-1), torch.nan), "must be finite"),
        (2, lambda weights: weights[1:], "one weight per edge"),
    ],
)
def test_a_batch_is_refused_as_a_whole_graph_is(place, spoil, message):
    batch = list(sampled())
    batch[place] = spoil(batch[place])
    for arguments in (batch, batch[:3]):
        with pytest.raises(InputError, match=message):
            TextGCN(3, 5, 4)(*arguments)


@pytest.mark.parametrize("batch_size", [None, 50])
def test_a_model_may_require_the_counts_of_sampled_nodes(sample, batch_size):
    class Counting(TextGCN):
        def forward(self, x, edge_index, edge_weight, num_sampled_nodes):
            assert (num_sampled_nodes is None) == (batch_size is None)
            return super().forward(x, edge_index, edge_weight, num_sampled_nodes)

    data, _ = sample
    model = Counting(data.num_nodes, 4, 4)
    assert train(model, data, Schedule(max_epochs=1), batch_size=batch_size).epochs == 1


def test_a_subclass_keeps_its_own_hidden_layers_in_a_batch():
    class Centred(TextGCN):
        def embed(self, *graph):
            hidden = super().embed(*graph)
            return hidden - hidden.mean(0)

    batch = batch_of(random_graph(0), [3, 3], torch.tensor([5, 2]))
    model = Centred(3, 5, 4).eval()
    graph = batch.x, batch.edge_index, batch.edge_weight
    assert torch.equal(model(*graph, batch.num_sampled_nodes), model(*graph)[:2])
