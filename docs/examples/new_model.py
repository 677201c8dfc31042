"""A new model: compared with three of ours, saved, and used on new text."""

import torch

from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import compare
from tg_textgraph.nn import Propagation, TextGCNConv
from tg_textgraph.text import sample_corpus


class Residual(torch.nn.Module):
    def __init__(self, num_nodes, num_classes):
        super().__init__()
        self.first, self.hop = TextGCNConv(num_nodes, 64, dropout=0.5), Propagation()
        self.out = torch.nn.Linear(64, num_classes)

    def forward(self, x, edge_index, edge_weight):
        x = self.first(x, edge_index, edge_weight).relu()
        return self.out(x + self.hop(x, edge_index, edge_weight))


corpus = sample_corpus()  # or read_corpus("reviews.csv")
results = compare(corpus, ["text-gcn", "sgc", "skip-gcn", Residual], seeds=3, labels_per_class=5)
print(results)

TextGraphClassifier(Residual).fit(corpus).save("model")
classifier = TextGraphClassifier.load("model", model=Residual)
print(classifier.predict(["The striker scored twice in the final"]))
