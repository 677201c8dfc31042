"""One mini-batch's problem: the least change to a model that fits these documents."""

import copy
from collections.abc import Mapping
from itertools import islice

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from tg_textgraph.classify.linear.conjugate import descend
from tg_textgraph.classify.linear.convolution import blank_model
from tg_textgraph.nn import SkipGCN


class Batch:
    """Attached documents, with a model that has weights for their nodes alone."""

    def __init__(
        self, data: HeteroData, sizes: Mapping[str, int], classes: int, device: torch.device
    ) -> None:
        self.data = copy.copy(data).apply(lambda t: t.float() if t.is_floating_point() else t)
        self.data = self.data.to(device)
        self.nodes = {kind: self.data[kind].n_id for kind in sizes if len(data[kind].n_id)}
        for kind, nodes in self.nodes.items():
            self.data[kind].n_id = torch.arange(len(nodes), device=device)
        used = {kind: len(nodes) for kind, nodes in self.nodes.items()}
        self.model = blank_model(used, data["document"].x.size(1), classes, device)

    def in_whole_graph(self) -> HeteroData:
        """The documents as a model of the whole graph reads them."""
        data = copy.copy(self.data)
        for kind, nodes in self.nodes.items():
            data[kind].n_id = nodes
        return data

    def coefficients(
        self,
        signs: Tensor,
        costs: Tensor,
        variances: Mapping[str, Tensor],
        start: Tensor,
        steps: int,
    ) -> Tensor:
        """Those of the least change to another model, which gives the scores ``start``."""
        gram = _GramProduct(self.model, self.data, variances)
        descent = descend(gram, signs, costs, start)
        return next(islice(descent, steps - 1, None)).coefficients


class _GramProduct:
    """Sets the weights that coefficients stand for, and returns the scores that these give."""

    def __init__(self, model: SkipGCN, data: HeteroData, variances: Mapping[str, Tensor]) -> None:
        self.model, self.data = model, data
        self.parameters = dict(model.named_parameters())
        self.variances = variances
        with torch.enable_grad():
            self.scores = model(data)

    def __call__(self, coefficients: Tensor) -> Tensor:
        gradients = torch.autograd.grad(self.scores, list(self.parameters.values()), coefficients)
        for (name, parameter), gradient in zip(self.parameters.items(), gradients, strict=True):
            torch.mul(gradient, self.variances[name], out=parameter.detach())
        with torch.enable_grad():
            self.scores = self.model(self.data)
        return self.scores.detach()
