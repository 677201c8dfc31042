"""torch.compile, autocast, deepcopy and a state_dict round trip."""

import copy
import io
import sys

import torch

from tg_textgraph.classify import train
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import GatedGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
builder = TextGraphBuilder()
data = builder.build(sample_corpus()).to(device)
graph = data.x, data.edge_index, data.edge_weight
model = GatedGCN(data.num_nodes, 32, 4).to(device)
train(model, data)


def outputs_and_gradients(network):
    out = network(*graph)
    return out, *torch.autograd.grad(out.square().mean(), list(network.parameters()))


torch.save(model.state_dict(), file := io.BytesIO())
restored = GatedGCN(data.num_nodes, 32, 4).to(device).eval()
restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))

expected = outputs_and_gradients(model)
for twin in (restored, copy.deepcopy(model), torch.compile(model, fullgraph=True)):
    torch.testing.assert_close(outputs_and_gradients(twin), expected, rtol=1e-4, atol=1e-4)

with torch.autocast(device, dtype=torch.bfloat16):
    logits, *gradients = outputs_and_gradients(model)
accuracy = {"autocast": (logits.argmax(1) == data.y)[data.test_mask].float().mean().item()}
print(accuracy)
