import pytest
import torch

from tests import reference
from tg_textgraph import InputError
from tg_textgraph.nn import GatedGCN, GatedGCNConv, propagation

SAME = torch.nn.Identity()
RHO_AND_DELTA = {
    "gtu": (torch.tanh, torch.sigmoid),
    "glu-sigmoid": (SAME, torch.sigmoid),
    "glu-tanh": (SAME, torch.tanh),
    "glu-relu": (SAME, torch.relu),
    "bi-glu": (SAME, SAME),
}


@pytest.mark.parametrize("gate_first", [False, True])
@pytest.mark.parametrize("gate", RHO_AND_DELTA)
def test_each_gate_equals_its_dense_formula(gate, gate_first, device):
    edge_index, weights = reference.lopsided_graph(device)
    model = GatedGCN(4, 8, 3, gate=gate, gate_first=gate_first).to(device).eval()
    x = torch.randn(6, 4, device=device, requires_grad=True)
    matrix = reference.normalized(edge_index, weights.requires_grad_(), 6)
    first, second = model.parameters()
    f, h = matrix @ x @ first[:, :8], matrix @ x @ first[:, 8:]
    rho, delta = RHO_AND_DELTA[gate]
    hidden = (rho(f) * delta(h)).relu() if gate_first else rho(f.relu()) * delta(h.relu())
    reference.assert_same_with_gradients(
        model(x, edge_index, weights), matrix @ hidden @ second, [x, weights, first, second]
    )


def test_both_branches_share_one_product(monkeypatch):
    widths, product = [], propagation.neighbour_sum

    def recording(x, *graph, **options):
        widths.append(x.size(1))
        return product(x, *graph, **options)

    monkeypatch.setattr(propagation, "neighbour_sum", recording)
    GatedGCN(4, 8, 3, num_layers=3)(torch.randn(6, 4), *reference.lopsided_graph())
    assert widths == [16, 16, 3]


def test_each_branch_has_its_own_glorot_range():
    largest = GatedGCNConv(100, 200).weight.abs().max().item()
    assert largest == pytest.approx((6 / 300) ** 0.5, rel=0.01)


def test_an_unknown_gate_lists_the_known_ones():
    with pytest.raises(InputError, match="'gtu'"):
        GatedGCNConv(4, 3, gate="lstm")
