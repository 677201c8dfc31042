import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from tests.graph.test_sampling import batch_of, random_graph
from tg_textgraph.nn import GatedGCN, TextGCN, TextGCNConv, partial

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


def test_the_last_layer_reads_only_the_first_hop():
    batch = batch_of(random_graph(0, nodes=30, edges=200), [3, 3], torch.tensor([5, 2]))
    model = TextGCN(3, 5, 4)
    read = []
    model.convs[1].register_forward_pre_hook(lambda _, inputs: read.append(len(inputs[0][0])))
    model(batch.x, batch.edge_index, batch.edge_weight, batch.num_sampled_nodes)
    assert read == [sum(batch.num_sampled_nodes[:2])] < [batch.num_nodes]


def test_a_subclass_keeps_its_own_hidden_layers_in_a_batch():
    class Centred(TextGCN):
        def embed(self, *graph):
            hidden = super().embed(*graph)
            return hidden - hidden.mean(0)

    batch = batch_of(random_graph(0), [3, 3], torch.tensor([5, 2]))
    model = Centred(3, 5, 4).eval()
    graph = batch.x, batch.edge_index, batch.edge_weight
    assert torch.equal(model(*graph, batch.num_sampled_nodes), model(*graph)[:2])
