"""Loads the default procedure's pretrained models, and applies them to a corpus or a tree."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from tg_textgraph._errors import InputError, option
from tg_textgraph._progress import progress_bar
from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.encoders.language_model import LanguageModel
from tg_textgraph.nn import RelationClassifier, hypernymy
from tg_textgraph.taxonomy.mining import MinedCorpus
from tg_textgraph.taxonomy.ranked import network
from tg_textgraph.taxonomy.ranked.candidates import concept_features
from tg_textgraph.taxonomy.ranked.clusters import Clusters
from tg_textgraph.taxonomy.ranked.descriptions import Descriptions
from tg_textgraph.taxonomy.ranked.features import Features
from tg_textgraph.taxonomy.ranked.judge import Judge, JudgedRanker, ask, reads_names
from tg_textgraph.taxonomy.ranked.placement import Placement
from tg_textgraph.taxonomy.ranked.ranker import Ranker, variant
from tg_textgraph.taxonomy.ranked.views import TermViews
from tg_textgraph.taxonomy.tree import Taxonomy

_MOST_TOKENS = 48


class NameEncoder:
    """Gives short texts' vectors at length 1, and keeps those that it has given."""

    def __init__(self, name: str, device: torch.device, folder: Path | None) -> None:
        self.encoder = DocumentEncoder(name, device, cache=folder or False, max_length=_MOST_TOKENS)
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, names: list[str]) -> np.ndarray:
        if new := list(dict.fromkeys(name for name in names if name not in self._known)):
            self._known |= zip(new, self.encoder(list(new)), strict=True)
        return np.array([self._known[name] for name in names])


@dataclass
class Models:
    """The pretrained models of one run.

    Attributes:
        classifier: The relation classifier, whose head the ranker reads, or ``None``.
        encode: The encoder that names are compared with.
        head_encode: The encoder that the classifier's head was trained on, if there is one.
    """

    classifier: RelationClassifier | None
    encode: NameEncoder
    head_encode: NameEncoder | None
    language_model: VectorCache[LanguageModel] | None
    judge: Judge | None

    @classmethod
    def load(
        cls,
        *,
        term_encoder: str,
        relation_encoder: str | None,
        language_model: str | None,
        judge: Judge | None,
        device: torch.device,
        folder: Path | None,
    ) -> "Models":
        classifier = None
        head_encode = None
        if relation_encoder is not None:
            classifier = RelationClassifier(relation_encoder, mask_terms=False).to(device)
            if not classifier.pretrained:
                raise InputError(
                    f"{option('relation_encoder')} must be {hypernymy.ENCODER} or none, since the "
                    f"pretrained head reads no other. To use {relation_encoder}, choose the paper "
                    "preset, or train a RelationClassifier on it and pass that as CoRel's judge."
                )
            head_encode = NameEncoder(relation_encoder, device, folder)
        if head_encode and relation_encoder == term_encoder:
            encode = head_encode
        else:
            encode = NameEncoder(term_encoder, device, folder)
        scorer = None
        if language_model is not None:
            scorer = VectorCache(LanguageModel(language_model).to(device), folder)
        return cls(classifier, encode, head_encode, scorer, judge)

    @cached_property
    def head(self) -> hypernymy.HypernymyHead | None:
        return None if self.classifier is None else self.classifier.head

    def features(self, corpus: MinedCorpus) -> Features:
        names = corpus.index.names
        head_names = self.head_encode(names) if self.head_encode else None
        views = TermViews(
            corpus.index, corpus.statistics, self.encode(names), self.head, head_names
        )
        is_familiar = self.encode.encoder.fingerprint == hypernymy.FINGERPRINT
        encode = self.encode if is_familiar else self.head_encode
        concepts = self._networks(network.SHIPPED)[
            "concepts with vectors" if encode else "concepts"
        ]
        return Features(views, concepts(concept_features(views, encode))[:, 0], self.head)

    def ranker(self, features: Features) -> Ranker:
        networks = self._networks(network.SHIPPED)
        model = None if self.language_model is None else self._continue_lists
        if self.judge is None:
            return Ranker(features, networks, model)
        return JudgedRanker(features, networks, model, self.judge)

    def clusters(self, features: Features) -> Clusters:
        spellings = network.load_networks(network.SHIPPED_SPELLINGS)["spellings"]
        return Clusters(features, self._networks(network.SHIPPED_CLUSTERS)["clusters"], spellings)

    def place(
        self, taxonomy: Taxonomy, terms: Mapping[str, str]
    ) -> tuple[Placement, list[np.ndarray]]:
        """Return every node's probability of being the parent of each name, described or not."""
        placement = Placement(taxonomy, list(terms), self.encode, self.head, self.head_encode)
        networks = self._networks(network.SHIPPED_PLACEMENT)
        descriptions = Descriptions(placement, list(terms.values()), self.encode)
        described = network.load_networks(network.SHIPPED_DESCRIPTIONS)["descriptions"]
        found = []
        for term in progress_bar(
            "Placing terms" if len(terms) > 9 else "", "term", range(len(terms))
        ):
            if descriptions.has(term):
                nodes, columns = descriptions.candidates(term, networks["placement"])
                logits = described(columns)[:, 0]
            else:
                nodes, columns = placement.candidates(term)
                logits = networks["placement"](columns)[:, 0]
            if self.judge is not None and reads_names(self.judge):
                logits = placement.judged(term, nodes, logits, partial(ask, self.judge))
            found.append(placement.probabilities(nodes, logits))
        return placement, found

    def _networks(self, path: Path) -> dict[str, network.Network]:
        return variant(network.load_networks(path), self.head is not None)

    def _continue_lists(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        assert self.language_model is not None
        return self.language_model(self.language_model.encoder.tokenize(pairs), "Continuing lists")
