"""Fine-tuning an encoder through a memory bank of document vectors, as BertGCN does.

A model on a graph reads every document's vector at every step, which no encoder could supply with
gradients. So each step encodes one batch of documents anew, and takes the rest from the bank.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify.gnn.batches import Rows, labelled_rows
from tg_textgraph.classify.options import FineTuning, Options
from tg_textgraph.classify.training import TrainingSet
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.ops.device import has_bfloat16, seeded

_BATCH = 32
# The documents of this many batches are sorted by length together, which spares most padding.
_BATCHES_PER_GROUP = 8
_MODEL_RATE = 1e-3
_HEAD_RATE = 0.02
_HEAD_STEPS = 100


class MemoryBank:
    """The latest vector of every document, with the encoder and the model that are trained on them.

    Args:
        documents: The training set, whose encoder is the one to fine-tune.
        model: The module that is trained together with the encoder.
        score: A function from all documents' vectors to their logits, by way of ``model``.
    """

    def __init__(
        self,
        documents: TrainingSet,
        model: torch.nn.Module,
        score: Callable[[Tensor], Tensor],
        device: torch.device,
    ) -> None:
        encoder = documents.features.encoder
        assert isinstance(encoder, DocumentEncoder)
        self.encoder = encoder
        self.documents = documents
        self.model = model
        self.score = score
        self.device = device
        self.tokens = encoder.tokenize(documents.texts)
        self.lengths = torch.tensor([len(text.ids) for text in self.tokens])
        self.mean = torch.from_numpy(documents.features.mean).float().to(device)
        self.bank = torch.from_numpy(documents.vectors).float().to(device)
        self.training, self.validation = _rows_of(documents, device)

    def fine_tune(self, epochs: int, rate: float) -> np.ndarray:
        """Train the encoder and the model, and return the documents' new vectors.

        The weights that validate best are kept, even if they are those from before the first epoch.
        """
        both = torch.nn.ModuleList([self.encoder.model, self.model])
        steps = epochs * math.ceil(len(self.training.nodes) / _BATCH)
        groups = [
            {"params": self.encoder.model.parameters(), "lr": rate},
            {"params": self.model.parameters(), "lr": _MODEL_RATE},
        ]
        optimizer = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (0.1 * steps), 1 - step / steps)
        )
        best = self._merit()
        kept = copy.deepcopy(both.state_dict())
        with progress_bar("Fine-tuning", "batch", total=steps) as bar:
            for _ in range(epochs):
                both.train()
                for places in self._batches():
                    self._loss(self.training.select(places)).backward()
                    torch.nn.utils.clip_grad_norm_(both.parameters(), 1.0)
                    optimizer.step()
                    optimizer.zero_grad()
                    schedule.step()
                    bar.update()
                both.eval()
                self._refresh()
                if (merit := self._merit()) >= best:
                    best = merit
                    kept = copy.deepcopy(both.state_dict())
        both.load_state_dict(kept)
        self.encoder.mark_fine_tuned()
        return self.documents.features.vectors(self.documents.texts)

    def _batches(self) -> Iterator[Tensor]:
        lengths = self.lengths[self.training.nodes.cpu()]
        groups = torch.randperm(len(lengths)).split(_BATCH * _BATCHES_PER_GROUP)
        batches = [b for group in groups for b in group[lengths[group].argsort()].split(_BATCH)]
        return (batches[i].to(self.device) for i in torch.randperm(len(batches)))

    def _loss(self, rows: Rows) -> Tensor:
        vectors = self.bank.index_copy(0, rows.nodes, self._encode(rows.nodes))
        self.bank = vectors.detach()
        return rows.loss(self.score(vectors)[rows.nodes])

    def _encode(self, rows: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device)):
            pooled = self.encoder.model([self.tokens[row] for row in rows.tolist()])
        vectors = self.encoder.head(pooled.flatten(1).float())
        return F.normalize(F.normalize(vectors) - self.mean)

    @torch.no_grad()
    def _refresh(self) -> None:
        for rows in self.lengths.argsort().split(2 * _BATCH):
            self.bank[rows] = self._encode(rows)
        if not self.bank.isfinite().all():
            raise InputError("Fine-tuning gave vectors that are not finite. Lower fine_tune_rate.")

    @torch.no_grad()
    def _merit(self) -> tuple[float, float]:
        """Return the validation accuracy and the negated loss, to be compared in that order.

        Accuracy comes first, because calibration will undo the overconfidence in the loss.
        """
        if not len(self.validation.nodes):
            return 0, 0
        logits = self.score(self.bank)[self.validation.nodes]
        return self.validation.accuracy(logits).item(), -self.validation.loss(logits).item()


def _rows_of(documents: TrainingSet, device: torch.device) -> list[Rows]:
    """Return the training rows and the validation rows."""
    data = documents.targets.attach(Data(num_nodes=len(documents.texts))).to(device)
    weights = torch.from_numpy(documents.weights).float()
    return labelled_rows(data, weights)


def fine_tune_alone(options: Options, documents: TrainingSet, tuning: FineTuning) -> TrainingSet:
    """Fine-tune the encoder under a linear head, and return the documents with their new vectors.

    The head is then dropped. The validation rows of the result are the only labelled ones that the
    encoder did not learn from.
    """
    documents = documents.with_validation(options)
    device = options.torch_device
    with seeded(options.seed, device):
        head = torch.nn.Linear(documents.vectors.shape[1], len(documents.targets.classes))
        run = MemoryBank(documents, head.to(device, torch.float32), head, device)
        # A head that is still random would push the encoder in random directions.
        optimizer = torch.optim.Adam(head.parameters(), _HEAD_RATE)
        for _ in range(_HEAD_STEPS):
            run.training.loss(head(run.bank[run.training.nodes])).backward()
            optimizer.step()
            optimizer.zero_grad()
        vectors = run.fine_tune(tuning.fine_tune_epochs, tuning.fine_tune_rate)
    return replace(documents, vectors=vectors)
