"""Which words decided a document's class, according to PyG's GNNExplainer."""

import sys

from torch_geometric.explain import Explainer, GNNExplainer

from tg_textgraph.classify import train
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
builder, corpus = TextGraphBuilder(), sample_corpus()
data = builder.build(corpus).to(device)
model = TextGCN(data.num_nodes, 32, 4).to(device)
train(model, data)

explainer = Explainer(
    model,
    GNNExplainer(epochs=50),
    explanation_type="model",
    edge_mask_type="object",  # Node ids cannot be masked; dense features can.
    model_config={"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"},
)
document = 12
explanation = explainer(data.x, data.edge_index, edge_weight=data.edge_weight, index=document)

incoming = explanation.edge_mask * (data.edge_index[1] == document)
words = [builder.nodes_[node].name for node in data.edge_index[0, incoming.topk(3).indices]]
print(corpus.texts[document], words)
