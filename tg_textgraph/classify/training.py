"""What the ways of training share: the rows to learn from, and the making of a ``Model``."""

import time
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tg_textgraph._history import History
from tg_textgraph._lazy import outside_inference_mode
from tg_textgraph.classify import parameters
from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.classify.families import import_part
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import Labels, read_labels
from tg_textgraph.classify.links import training_links
from tg_textgraph.classify.model import Examples, Model, Provenance
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.plan import Plan, family_of
from tg_textgraph.classify.scorer import Outputs, Scorer
from tg_textgraph.classify.weights import row_weights, training_rows
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear.calibration import Calibration, HeldOut
from tg_textgraph.text.corpus import Corpus, Document, as_corpus, select_columns, text_key
from tg_textgraph.text.links import Links

#: The values of a summary's ``history_of``, which says what fit the learning curves describe.
FINAL_FIT = "final fit"
FIRST_FOLD = "first tuning fold"


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Everything to learn from. Each list and array has one row for each document."""

    texts: list[Document]
    ids: list[str]
    #: The encoder's vectors. Without an encoder, there are no columns.
    vectors: np.ndarray
    targets: Targets
    #: One column, or for several labels one for each class. Rows without a label weigh 0.
    weights: np.ndarray
    features: Features
    labels: Labels
    text_columns: list[str]
    #: The value of ``time.perf_counter`` when the training began.
    started: float
    #: The documents' links and names, if they have any, and what a summary says of those.
    links: Links = field(default_factory=Links)
    link_summary: dict[str, Any] = field(default_factory=dict)

    def with_validation(self, options: Options) -> Self:
        """Return a copy with validation rows. Unless some are marked, they are drawn at random."""
        share = 0.1 if options.val_size is None else options.val_size
        random = np.random.default_rng(options.seed)
        return replace(self, targets=self.targets.holding_out("val", share, random))

    def held_out(self, scores: np.ndarray) -> HeldOut:
        """Return the validation rows, given the scores of all rows."""
        rows = self.targets.splits == "val"
        return HeldOut(scores[rows], self.targets.members()[rows], self.weights[rows])


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A trained scorer and its calibration, with the figures that a summary reports.

    Attributes:
        outputs: Those of the training documents.
        held_out: The rows that the calibration was fitted to, if there were any.
        validated: The number of rows that were held out at some time.
        settings: The values that validation chose.
    """

    scorer: Scorer
    outputs: Outputs
    calibration: Calibration
    graph_counts: dict[str, int]
    build_seconds: float
    held_out: HeldOut | None = None
    validated: int = 0
    history: History = field(default_factory=History)
    history_of: str = FINAL_FIT
    settings: dict[str, float] = field(default_factory=dict)

    def provenance(
        self, options: Options, labelled: np.ndarray, text_columns: list[str], started: float
    ) -> Provenance:
        """Return the record of this fit. ``labelled`` marks the documents that had a label."""
        topics = self.scorer.topic_model
        seconds = time.perf_counter() - started
        summary = {
            "model": options.model,
            "graph": self.graph_counts,
            "rows": {
                "labelled": int(labelled.sum()),
                "validated": self.validated,
                "unlabelled": int((~labelled).sum()),
            },
            "settings": self.settings,
            "history_of": self.history_of,
            "topic_words": topics.top_words() if topics else [],
            "device": str(options.torch_device),
            "seconds": {"build": self.build_seconds, "train": seconds - self.build_seconds},
        }
        return Provenance(
            parameters=parameters.to_json(options.given),
            summary=summary,
            history=self.history,
            text_columns=text_columns,
        )


@outside_inference_mode
def train_model(plan: Plan, X: Any, y: Any, unlabelled: Any, sample_weight: Any) -> Model:
    """Return a model that is trained on the arguments of the estimator's ``fit``."""
    options = plan.options
    corpus, labels = read_labels(X, y, options.given["hierarchy"])
    text_columns = corpus.text_columns
    unlabelled = _read_unlabelled(unlabelled, text_columns)
    links, link_summary = training_links(corpus, unlabelled, options.transductive)
    if links:
        plan.check_reads_links()
    corpus, sample_weight = training_rows(corpus, unlabelled, sample_weight, options.transductive)
    # A hierarchy's inner labels need no rows of their own, so its classes are not checked.
    targets = Targets.from_corpus(corpus, 0, 0, options.seed, labels.classes, not labels.parents)
    weights = row_weights(targets, options.given["class_weight"], sample_weight)
    plan.check_effects()
    train = import_part(family_of(options).train)
    encoder = options.load_encoder()
    started = time.perf_counter()  # The imports of torch and of the encoder are not training.
    features, vectors = plan.encode(encoder, corpus.texts)
    documents = TrainingSet(
        texts=corpus.texts,
        ids=_ids(corpus, unlabelled),
        vectors=vectors,
        targets=targets,
        weights=weights,
        features=features,
        labels=replace(labels, classes=targets.classes),
        text_columns=text_columns,
        started=started,
        links=links,
        link_summary=link_summary,
    )
    return train(plan, documents)


def _read_unlabelled(texts: Any, text_columns: list[str]) -> Corpus | None:
    """Return ``fit``'s unlabelled texts as a corpus, or ``None`` if there are none."""
    if text_columns and isinstance(texts, pd.DataFrame):
        texts = select_columns(texts, text_columns)
    if isinstance(texts, Iterator):
        texts = list(texts)
    is_empty = texts is None or (isinstance(texts, Sized) and len(texts) == 0)
    return None if is_empty else as_corpus(texts)


def _ids(rows: Corpus, unlabelled: Corpus | None) -> list[str]:
    """Return the training rows' ids. The last rows are ``unlabelled``, which may have its own."""
    if unlabelled is None or all(unlabelled.unnamed):
        return rows.ids
    return [*rows.ids[: -len(unlabelled)], *unlabelled.ids]


def build_model(options: Options, documents: TrainingSet, fit: Fit) -> Model:
    """Return the model of a scorer that was fitted to the labels of a training set."""
    members = documents.targets.members()
    labelled = documents.targets.splits != ""
    keys = [text_key(text) for text in documents.texts]
    copies = np.flatnonzero(pd.Index(keys, dtype=object).duplicated())
    fit.scorer.graph.count_copies([documents.texts[row] for row in copies])
    usable = documents.features.usable(documents.texts, fit.outputs.usable)
    provenance = fit.provenance(options, labelled, documents.text_columns, documents.started)
    provenance = replace(
        provenance,
        summary=provenance.summary | documents.link_summary,
        text_keys=frozenset(keys[row] for row in np.flatnonzero(labelled)),
        documents=len(usable),
        wordless=int((~usable).sum()),
        outputs=fit.outputs._replace(usable=usable) if options.transductive else None,
    )
    return Model(
        features=documents.features,
        scorer=fit.scorer,
        calibration=fit.calibration,
        priors=documents.labels.priors(members, labelled.astype(int)),
        labels=documents.labels,
        abstention=Abstention.fit(fit.held_out, fit.calibration, documents.labels),
        examples=Examples(documents.ids, members, fit.outputs.embeddings).sampled(labelled),
        provenance=provenance,
    )


def fit_temperature(held_out: HeldOut, multi_label: bool) -> Calibration:
    """Return a calibration of one slope, which suits a model that was trained by cross-entropy."""
    return Calibration([], [1.0], multi_label).fit(held_out)
