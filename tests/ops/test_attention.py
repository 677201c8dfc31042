import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.utils import softmax

from tests import reference
from tests.ops.test_product import random_edges
from tg_textgraph import InputError
from tg_textgraph.ops import attention
from tg_textgraph.ops.attention import edge_attention
from tg_textgraph.ops.product import head_sum


def scores_of(sources, targets, edges, heads, **options):
    return [torch.randn(n, heads, requires_grad=True, **options) for n in (sources, targets, edges)]


@given(
    sources=st.integers(1, 9),
    targets=st.integers(1, 9),
    edges=st.integers(0, 400),
    heads=st.integers(1, 5),
    width=st.sampled_from([1, 3, 8, 16, 41]),
    slope=st.sampled_from([0.0, 0.2, -1.0]),
)
def test_attention_follows_the_formula(sources, targets, edges, heads, width, slope):
    torch.manual_seed(edges)
    (j, i) = edge_index = random_edges(sources, targets, edges)[0]
    source, target, edge = scores = scores_of(sources, targets, edges, heads)
    x = torch.randn(sources, heads, width, requires_grad=True)
    alpha = softmax(F.leaky_relu(source[j] + target[i] + edge, slope), i, num_nodes=targets)
    expected = torch.zeros(targets, heads, width).index_add(0, i, alpha[..., None] * x[j])
    found = head_sum(x, edge_index, edge_attention(*scores, edge_index, slope), targets)
    reference.assert_same_with_gradients(found, expected, [x, *scores])


def test_the_bits_do_not_depend_on_the_number_of_threads(threads):
    edge_index = random_edges(300, 200, 200_000)[0]
    scores, x = scores_of(300, 200, 200_000, 3), torch.randn(300, 3, 8, requires_grad=True)
    results = []
    for count in (1, 3):
        threads(count)
        out = head_sum(x, edge_index, edge_attention(*scores, edge_index, 0.2), 200)
        results.append([out, *torch.autograd.grad(out.square().sum(), [x, *scores])])
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_huge_scores_do_not_overflow_and_a_nan_is_not_hidden():
    source = torch.tensor([[1e4], [1e4], [-1e4], [torch.nan]])
    edge_index = torch.tensor([[0, 1, 2, 2, 3, 0], [0, 0, 0, 1, 2, 2]])
    found = edge_attention(source, torch.zeros(3, 1), None, edge_index, 0.2)
    expected = torch.tensor([0.5, 0.5, 0, 1, torch.nan, torch.nan])
    torch.testing.assert_close(found[:, 0], expected, equal_nan=True)


def test_first_and_second_derivatives_in_double_precision(device):
    edge_index = reference.lopsided_graph(device)[0]
    options = {"dtype": torch.float64, "device": device}
    inputs = torch.randn(6, 2, 2, requires_grad=True, **options), *scores_of(6, 6, 8, 2, **options)

    def layer(x, *scores):
        return head_sum(x, edge_index, edge_attention(*scores, edge_index, 0.2), 6)

    gradients = [
        torch.autograd.grad(layer(*inputs).square().sum(), inputs, create_graph=in_torch)
        for in_torch in (False, True)
    ]
    torch.testing.assert_close(*gradients)
    assert torch.autograd.gradgradcheck(layer, inputs, fast_mode=True)


def test_edges_outside_the_graph_are_refused():
    with pytest.raises(InputError, match="x has 2 rows"):
        edge_attention(torch.ones(3, 1), torch.ones(2, 1), None, torch.tensor([[0], [2]]), 0.2)


def test_the_operator_keeps_torchs_contract(device):
    arguments = *scores_of(6, 7, 8, 2, device=device), reference.lopsided_graph(device)[0], 0.2
    assert set(torch.library.opcheck(attention._attention, arguments).values()) == {"SUCCESS"}
