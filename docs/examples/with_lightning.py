"""Training with a Lightning Trainer and PyG's LightningNodeData."""

import sys

import lightning
import torch
import torch.nn.functional as F
from torch_geometric.data.lightning import LightningNodeData

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
# The graph goes to the device once. A copy at every step would be sorted at every step.
data = TextGraphBuilder().build(sample_corpus()).to(device)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = TextGCN(data.num_nodes, 32, 4)

    def training_step(self, batch):
        logits = self.model(batch.x, batch.edge_index, batch.edge_weight)
        return F.cross_entropy(logits[batch.train_mask], batch.y[batch.train_mask])

    def test_step(self, batch):
        right = self.model(batch.x, batch.edge_index, batch.edge_weight).argmax(1) == batch.y
        self.log("test", right[batch.test_mask].float().mean(), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


module, loaders = Classifier(), LightningNodeData(data, loader="full")
trainer = lightning.Trainer(
    accelerator=device, devices=1, max_epochs=40, logger=False, enable_checkpointing=False
)
trainer.fit(module, loaders)
(accuracy,) = trainer.test(module, loaders)
