"""Loads the default procedure's pretrained models, and applies them to a corpus or a tree."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from tg_textgraph._errors import InputError
from tg_textgraph._progress import progress_bar
from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.encoders.entailment import EntailmentModel
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.nn import RelationClassifier, hypernymy
from tg_textgraph.taxonomy.mining import MinedCorpus
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.candidates import concept_features
from tg_textgraph.taxonomy.ranked.features import Features
from tg_textgraph.taxonomy.ranked.placement import Placement
from tg_textgraph.taxonomy.ranked.ranker import Ranker, variant
from tg_textgraph.taxonomy.tree import Taxonomy

Judge = Callable[[list[tuple[str, str]]], Any]

_PAIRS_AT_ONCE = 64


class NameEncoder:
    """Names' vectors at length 1. It keeps those that it has given."""

    def __init__(self, encoder: SpanEncoder, folder: Path | None) -> None:
        self.cache, self._known = VectorCache(encoder, folder), dict[str, np.ndarray]()

    def __call__(self, names: list[str]) -> np.ndarray:
        if new := list(dict.fromkeys(name for name in names if name not in self._known)):
            vectors = self.cache(self.cache.encoder.tokenize_whole(new), "Encoding terms")
            self._known |= zip(new, normalize(vectors), strict=True)
        return np.array([self._known[name] for name in names])


@dataclass
class Models:
    """``head`` and ``head_encode`` are ``None`` without a pretrained relation classifier."""

    classifier: RelationClassifier | None
    encode: NameEncoder
    head: hypernymy.HypernymyHead | None
    head_encode: NameEncoder | None
    entailment: VectorCache[EntailmentModel] | None
    judge: Judge | None

    @classmethod
    def load(
        cls,
        term_encoder: str,
        relation_encoder: str | None,
        entailment_model: str | None,
        judge: Judge | None,
        device: torch.device,
        folder: Path | None,
    ) -> "Models":
        classifier = head = head_encode = entailment = None
        if relation_encoder is not None:
            classifier = RelationClassifier(relation_encoder, mask_terms=False).to(device)
        if classifier and relation_encoder == term_encoder:
            encode = NameEncoder(classifier.encoder, folder)
        else:
            encode = NameEncoder(SpanEncoder(term_encoder).to(device), folder)
        if classifier and classifier.pretrained:
            head, same = classifier.head, encode.cache.fingerprint == hypernymy.FINGERPRINT
            head_encode = encode if same else NameEncoder(classifier.encoder, folder)
            if entailment_model is not None and judge is None:
                entailment = VectorCache(EntailmentModel(entailment_model).to(device), folder)
        elif classifier:
            warnings.warn(
                f"The relation classifier's head is pretrained for {hypernymy.ENCODER} alone, so "
                f"terms are ranked without {relation_encoder}, and less well.",
                stacklevel=4,
            )
        return cls(classifier, encode, head, head_encode, entailment, judge)

    def ranker(self, corpus: MinedCorpus) -> Ranker:
        index, networks = corpus.index, self._networks(network.SHIPPED)
        head_names = self.head_encode(index.names) if self.head_encode else None
        features = Features(
            index, corpus.statistics, self.encode(index.names), self.head, head_names
        )
        same = self.encode.cache.fingerprint == hypernymy.FINGERPRINT
        encode = self.encode if same else self.head_encode
        concepts = networks["concepts with vectors" if encode else "concepts"]
        is_concept = concepts(concept_features(features, encode))[:, 0] > 0
        return Ranker(features, networks, is_concept, *self._scorers())

    def place(self, taxonomy: Taxonomy, terms: Sequence[str]) -> tuple[Placement, list[np.ndarray]]:
        """For each term, every node's probability of being its parent."""
        placement = Placement(taxonomy, terms, self.encode, self.head, self.head_encode)
        networks = self._networks(network.SHIPPED_PLACEMENT)
        steps = progress_bar("Placing terms" if len(terms) > 9 else "", "term", range(len(terms)))
        return placement, [placement.probabilities(i, networks, *self._scorers()) for i in steps]

    def _networks(self, path: Path) -> dict[str, network.Network]:
        return variant(network.load_networks(path), self.head is not None)

    def _scorers(self) -> tuple[Any, Any]:
        return self.entailment and self._entail, None if self.judge is None else self._ask_judge

    def _entail(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        assert self.entailment is not None
        return self.entailment(self.entailment.encoder.tokenize(pairs), "")[:, 0]

    @torch.no_grad()
    def _ask_judge(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        assert self.judge is not None
        parts = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            given = self.judge(batch := pairs[start : start + _PAIRS_AT_ONCE])
            try:
                answer = torch.as_tensor(given).cpu().double()
            except (TypeError, ValueError, RuntimeError):
                answer = torch.zeros(0)
            answer = (
                answer.softmax(1)[:, 0] if answer.shape == (len(batch), 3) else answer.flatten()
            )
            if len(answer) != len(batch) or not ((answer >= 0) & (answer <= 1)).all():
                raise InputError(
                    "judge must return a probability from 0 to 1 for each (parent, child) pair in "
                    f"a list, or three logits as RelationClassifier does. It gave {given!r:.80}."
                )
            parts.append(answer.numpy())
        return np.concatenate(parts)
