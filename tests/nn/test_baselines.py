import copy

import pytest
import torch
from torch_geometric.explain import Explainer, GraphMaskExplainer
from torch_geometric.nn import SGConv, SSGConv

from tests.graph.test_sampling import random_graph
from tg_textgraph.nn import SGC, SSGC, BertGCN, GatedGCN, TextGCN, TextGCNConv, TextING, WideMLP

DATA = random_graph(0)
GRAPH = DATA.x, DATA.edge_index, DATA.edge_weight


@pytest.mark.parametrize(
    ("ours", "stock"),
    [(SGC(3, 2, hops=3), SGConv(3, 2, 3)), (SSGC(3, 2, hops=3), SSGConv(3, 2, 0, 3))],
)
def test_the_linear_baselines_equal_pygs(ours, stock):
    stock.load_state_dict({"lin.weight": ours.conv.weight.T, "lin.bias": ours.bias})
    torch.testing.assert_close(ours(*GRAPH), stock(*GRAPH))


def test_wide_mlp_is_an_mlp_on_bags_of_length_1():
    model, bags = WideMLP(12, 5, 2).eval(), torch.zeros(12, 12)
    bags[DATA.edge_index[1], DATA.edge_index[0]] = 1
    expected = model.out((torch.nn.functional.normalize(bags) @ model.conv.weight).relu())
    torch.testing.assert_close(model(torch.arange(12)[:, None], DATA.edge_index), expected)


@pytest.mark.parametrize("multi_label", [False, True])
def test_bert_gcn_interpolates_probabilities(multi_label):
    model = BertGCN(3, 5, 4, multi_label=multi_label).eval()
    chances = torch.sigmoid if multi_label else torch.nn.Softmax(1)
    expected = 0.7 * chances(model.gcn(*GRAPH)) + 0.3 * chances(model.head(DATA.x))
    torch.testing.assert_close(chances(model(*GRAPH)), expected)


@pytest.mark.parametrize(("x", "width"), [(DATA.x, 3), (torch.arange(12)[:, None], 12)])
@pytest.mark.parametrize("kind", [TextGCN, GatedGCN])
def test_a_lazy_layer_takes_its_width_from_the_input_or_from_a_state(kind, x, width):
    model = kind(-1, 4, 2).eval()
    other = copy.deepcopy(model)
    other.load_state_dict(model.state_dict())
    found = model(x, *GRAPH[1:])
    assert model.convs[0].in_channels == width
    other.load_state_dict(model.state_dict())
    torch.testing.assert_close(other(x, *GRAPH[1:]), found)
    assert found.std() > 0


def test_a_lazy_layer_takes_its_sources_width_in_a_bipartite_graph():
    conv = TextGCNConv(-1, 2, add_self_loops=False)
    assert conv((DATA.x, torch.zeros(20, 7)), DATA.edge_index).shape == (20, 2)
    assert conv.in_channels == 3


@pytest.mark.parametrize("kind", [TextGCN, GatedGCN])
def test_graph_mask_explainer_gives_a_mask_for_each_edge(kind, sample):
    data, config = (
        sample[0],
        {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"},
    )
    algorithm = GraphMaskExplainer(2, epochs=2, log=False)
    explainer = Explainer(kind(8, 8, 4), algorithm, "model", config, "attributes", "object")
    found = explainer(
        torch.randn(data.num_nodes, 8), data.edge_index, edge_weight=data.edge_weight, index=3
    )
    assert found.edge_mask.shape == data.edge_weight.shape
    assert found.edge_mask.std() > 0


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_wide_mlp_reads_a_sparse_matrix_as_its_edges(layout):
    model, ids = WideMLP(12, 5, 2).eval(), torch.arange(12)[:, None]
    matrix = torch.sparse_coo_tensor(DATA.edge_index.flip(0), DATA.edge_weight + 1, (12, 12))
    found = model(ids, matrix.coalesce().to_sparse(layout=layout))
    torch.testing.assert_close(found, model(ids, DATA.edge_index))


@pytest.mark.parametrize(
    "model",
    [
        SGC(3, 2),
        SSGC(3, 2),
        WideMLP(3, 4, 2),
        BertGCN(3, 4, 2),
        TextING(3, 4, 2),
        TextING(3, 4, 2, embed=True),
    ],
)
def test_reset_parameters_draws_every_weight_as_a_new_model_does(model):
    is_zero = [not weight.any() for weight in model.parameters()]
    for weight in model.parameters():
        weight.data.fill_(7)
    model.reset_parameters()
    assert [not weight.any() for weight in model.parameters()] == is_zero
    assert all(weight.abs().max() < 1.3 for weight in model.parameters())
