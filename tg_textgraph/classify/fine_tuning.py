"""Fine-tuning an encoder through a memory bank of document vectors, as BertGCN does.

A model on a graph reads every document's vector at every step, which no encoder could supply with
gradients. So each step encodes one batch of documents anew, and takes the rest from the bank.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from tg_textgraph._errors import InputError
from tg_textgraph._progress import progress_bar
from tg_textgraph.classify.gcn.batches import Rows, labelled_rows
from tg_textgraph.classify.learner import FineTuning, Learner, TrainingSet
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.ops.device import has_bfloat16, seeded

_BATCH = 32
# So many batches' documents are sorted by length together, which spares most padding.
_BATCHES_PER_GROUP = 8
_MODEL_RATE = 1e-3
_HEAD_RATE, _HEAD_STEPS = 0.02, 100


@dataclass
class MemoryBank:
    """``score`` gives every document's logits from all their vectors, by way of ``model``."""

    learner: Learner
    documents: TrainingSet
    model: torch.nn.Module
    score: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        encoder, self.device = self.learner.features.encoder, self.learner.device
        assert isinstance(encoder, DocumentEncoder)
        self.encoder, self.tokens = encoder, encoder.tokenize(self.documents.texts)
        self.lengths = torch.tensor([len(text.ids) for text in self.tokens])
        self.mean = torch.from_numpy(self.learner.features.mean).float().to(self.device)
        self.bank = torch.from_numpy(self.documents.vectors).float().to(self.device)
        self.training, self.validation = _rows_of(self.documents, self.device)

    def fine_tune(self, epochs: int, rate: float) -> np.ndarray:
        """Keep the epoch that validates best, which may be none. Return the documents' vectors."""
        both = torch.nn.ModuleList([self.encoder.model, self.model])
        steps = epochs * -(-len(self.training.nodes) // _BATCH)
        rates = zip(both, (rate, _MODEL_RATE), strict=True)
        optimizer = torch.optim.AdamW(
            [{"params": m.parameters(), "lr": r} for m, r in rates], fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (0.1 * steps), 1 - step / steps)
        )
        best, kept = self._merit(), copy.deepcopy(both.state_dict())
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
                    best, kept = merit, copy.deepcopy(both.state_dict())
        both.load_state_dict(kept)
        self.encoder.mark_fine_tuned()
        return self.learner.features(self.documents.texts)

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
        """Accuracy comes first, because calibration will undo the overconfidence in the loss."""
        if not len(self.validation.nodes):
            return 0, 0
        logits = self.score(self.bank)[self.validation.nodes]
        return self.validation.accuracy(logits).item(), -self.validation.loss(logits).item()


def _rows_of(documents: TrainingSet, device: torch.device) -> list[Rows]:
    """The training rows and the validation rows."""
    data = documents.targets.attach(Data(num_nodes=len(documents.texts))).to(device)
    weights = torch.from_numpy(documents.weights).float()
    return labelled_rows(data, weights)


def fine_tune_alone(learner: Learner, documents: TrainingSet, plan: FineTuning) -> TrainingSet:
    """Fine-tune under a linear head, which is then dropped.

    The validation rows of the result are the only labelled ones that the encoder did not learn.
    """
    documents, device = documents.with_validation(learner.options), learner.device
    with seeded(learner.options.seed, device):
        head = torch.nn.Linear(documents.vectors.shape[1], len(documents.targets.classes))
        run = MemoryBank(learner, documents, head.to(device, torch.float32), head)
        # A head that is still random would push the encoder in random directions.
        optimizer = torch.optim.Adam(head.parameters(), _HEAD_RATE)
        for _ in range(_HEAD_STEPS):
            run.training.loss(head(run.bank[run.training.nodes])).backward()
            optimizer.step()
            optimizer.zero_grad()
        return documents._replace(vectors=run.fine_tune(plan.fine_tune_epochs, plan.fine_tune_rate))
