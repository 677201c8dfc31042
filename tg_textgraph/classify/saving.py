"""A trained model as the arrays and plain values of a bundle, and back."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tg_textgraph._errors import InputError, check_stored, is_list_of
from tg_textgraph._history import History
from tg_textgraph.classify import parameters
from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.classify.features import Features
from tg_textgraph.classify.labels import INDICATORS, LISTS, SINGLE, Labels
from tg_textgraph.classify.model import Examples, Model, Provenance
from tg_textgraph.classify.plan import Plan
from tg_textgraph.classify.scope import Scope
from tg_textgraph.linear.calibration import Calibration
from tg_textgraph.text.corpus import Document


def to_state(model: Model) -> dict[str, Any]:
    """Return what a bundle stores of the model."""
    parameters.check_labels(model.labels.classes)
    scorer = model.scorer.state_dict()
    summary = model.provenance.summary
    if summary.get("topic_words"):  # A word that the vocabulary hashes must not be named here.
        readable = set(scorer["graph"]["words"])
        topics = [[word for word in words if word in readable] for words in summary["topic_words"]]
        summary = summary | {"topic_words": topics}
    encoder = model.features.encoder
    encoder_state = encoder.state_dict() if encoder else {"fingerprint": None}
    return {
        "parameters": model.provenance.parameters,
        "summary": summary,
        "history": asdict(model.provenance.history),
        "labels": asdict(model.labels),
        "calibration": asdict(model.calibration),
        "abstention": vars(model.abstention),
        "text_columns": model.provenance.text_columns,
        "by_sentence": model.features.by_sentence,
        "priors": model.priors,
        "encoder": encoder_state | {"mean": model.features.mean},
        "examples": vars(model.examples),
        "scope": model.scope and asdict(model.scope),
        "learner": scorer,
    }


def from_state(state: dict[str, Any], plan: Plan, encoder_moved: bool) -> Model:
    """Return the model that :func:`to_state` stored. ``plan`` is that of its parameters."""
    saved = state["encoder"]
    if encoder_moved:  # The revision named a version at the earlier place.
        saved = saved | {"revision": None}
    encoder = plan.options.load_encoder(saved if saved["fingerprint"] else None)
    if (encoder.fingerprint if encoder else None) != saved["fingerprint"]:
        raise InputError("The encoder is not the one that this model was trained with.")
    if encoder:
        encoder.load_state_dict(saved)
    model = Model(
        features=Features(encoder, saved["mean"], state["by_sentence"]),
        scorer=plan.load_scorer(state["learner"], encoder),
        calibration=Calibration(**state["calibration"]),
        priors=state["priors"],
        labels=Labels(**state["labels"]),
        abstention=Abstention(**state["abstention"]),
        examples=Examples(**state["examples"]),
        scope=state["scope"] and Scope(**state["scope"]),
        provenance=Provenance(
            parameters=parameters.to_json(plan.options.given),
            summary=state["summary"],
            history=History(**state["history"]),
            text_columns=state["text_columns"],
        ),
    )
    _check(model)
    return model


def _check(model: Model) -> None:
    """Refuse a model whose ``model.json`` was edited so that it no longer fits the arrays."""
    labels = model.labels
    calibration = model.calibration
    abstention = model.abstention
    numbers = [*calibration.knots, *calibration.slopes, calibration.intercept]
    numbers.append(abstention.floor or 0)
    held_out = [abstention.best, abstention.confidence, abstention.right]
    probe: list[Document] = [model.scorer.words()[:1]]
    width = model.scorer.score(probe, model.features.vectors(probe)).scores.shape[1]
    check_stored(
        classes=is_list_of(labels.classes, str, int, float, bool, type(None))
        and len(set(labels.classes)) == len(labels.classes) == len(model.priors) == width,
        forms_of_labels=labels.form in (SINGLE, LISTS, INDICATORS)
        and calibration.multi_label is labels.multi_label,
        switches=is_list_of(
            [labels.greedy, labels.joint_confidence, model.features.by_sentence], bool
        ),
        parents=labels.parents is None or _is_tree(labels.parents, width),
        calibration_values=is_list_of(numbers, int, float)
        and np.isfinite(numbers).all()
        and len(calibration.slopes) == len(calibration.knots) + 1
        and min(calibration.slopes) > 0
        and isinstance(calibration.nonempty, bool),
        example_ids=is_list_of(model.examples.ids, str)
        and len(model.examples.ids) == len(model.examples.members),
        scope=model.scope is None or model.scope.names.shape[1:] == model.features.mean.shape,
        held_out_rows=all(isinstance(values, np.ndarray) for values in held_out),
    )


def _is_tree(parents: list[int], size: int) -> bool:
    """Return whether a list of this size gives each class a parent that comes before it."""
    if not is_list_of(parents, int) or len(parents) != size:
        return False
    return all(-1 <= parent < max(child, 1) for child, parent in enumerate(parents))
