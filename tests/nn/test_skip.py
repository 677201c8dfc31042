import pytest
import torch

from tg_textgraph.graph import WordGraph
from tg_textgraph.nn import SkipGCN
from tg_textgraph.text import sample_corpus

TEXTS = ["The team won the match", "roasted garlicky zzyzx", ""]


def dense(data, source, relation, target):
    """``[targets, sources]``."""
    rows = len(data[target].x if target == "document" else data[target].n_id)
    edges, matrix = data[source, relation, target], torch.zeros(rows, len(data[source].n_id))
    return matrix.index_put_(tuple(edges.edge_index.flip(0)), edges.edge_weight.float(), True)


@pytest.mark.parametrize("options", [{}, {"topics": 3}, {"pieces": False, "phrases": False}])
def test_scores_and_gradients_are_those_of_the_dense_formula(options, device):
    graph = WordGraph(**options).fit(sample_corpus())
    data = graph.attach(TEXTS)
    model = SkipGCN(graph.sizes, data["document"].x.size(1), 4)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    expected = data["document"].x.float() @ model.weight + model.bias
    for kind, conv in model.convs.items():
        if kind == "piece":
            edges = dense(data, "word", "spells", "document") @ dense(data, kind, "in", "word")
        else:
            edges = dense(data, kind, "in", "document")
        expected = expected + edges @ conv.weight[data[kind].n_id]
    wanted = torch.autograd.grad(expected.square().sum(), list(model.parameters()))

    found = model.to(device)(data.to(device))
    gradients = torch.autograd.grad(found.square().sum(), list(model.parameters()))
    torch.testing.assert_close(
        [found, *gradients], [expected, *wanted], check_device=False, atol=1e-4, rtol=1e-4
    )


def test_an_empty_document_gets_the_bias_until_the_model_is_reset():
    graph = WordGraph().fit(sample_corpus())
    data = graph.attach(TEXTS)
    model = SkipGCN(graph.sizes, data["document"].x.size(1), 2)
    torch.nn.init.constant_(model.bias, 3)
    assert model(data)[2].tolist() == [3, 3]
    model.reset_parameters()
    assert model(data)[2].tolist() == [0, 0]
