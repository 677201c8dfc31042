"""The estimator's parameters, checked and with their defaults resolved."""

from __future__ import annotations

import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tg_textgraph._errors import (
    InputError,
    check_choice,
    check_integer,
    check_positive,
    check_seed,
    check_share,
    listing,
    option,
)
from tg_textgraph._files import StrPath
from tg_textgraph.classify.families import ENCODERS, MODELS

if TYPE_CHECKING:
    import torch

    from tg_textgraph.encoders.documents import Encoder

Factory = Callable[..., "torch.nn.Module"]


@dataclass(frozen=True)
class FineTuning:
    """The encoder's options that only training reads."""

    fine_tune_epochs: int = 3
    fine_tune_rate: float = 5e-5

    def __post_init__(self) -> None:
        check_integer("fine_tune_epochs", self.fine_tune_epochs, 1)
        check_positive("fine_tune_rate", self.fine_tune_rate)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The parameters of :class:`~tg_textgraph.TextGraphClassifier`, which describes them."""

    #: The parameters as they were given, which a saved model records.
    given: Mapping[str, Any]
    #: The model's name. For a user's own model, it is the name of the ``factory``.
    model: str
    factory: Factory | None
    preset: str | None
    transductive: bool
    val_size: float | None
    topics: int | str
    seed: int
    device: str | torch.device
    graph_options: Mapping[str, Any]
    model_options: Mapping[str, Any]
    encoder: StrPath | None
    #: Those that the encoder itself takes, without the fields of ``fine_tuning``.
    encoder_options: Mapping[str, Any]
    fine_tuning: FineTuning | None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check and resolve the result of the estimator's ``get_params``."""
        preset = given["preset"]
        model, factory = resolve(given["model"] or ("text-gcn" if preset else "skip-gcn"))
        check_seed(given["seed"])
        check_share("val_size", given["val_size"] or 0)
        check_choice("fine_tune", given["fine_tune"], [True, False, None])

        usual_encoder = None if factory else ENCODERS.get(model)
        encoder = given["encoder"] or usual_encoder
        encoder_options = dict(given["encoder_options"] or {})
        names = [field.name for field in fields(FineTuning)]
        tuning = {name: encoder_options.pop(name) for name in names if name in encoder_options}
        fine_tune = bool(usual_encoder) if given["fine_tune"] is None else given["fine_tune"]
        if tuning and not fine_tune:
            raise InputError(f"{next(iter(tuning))} needs {option('fine_tune')}.")
        if fine_tune and encoder_options.get("excerpts"):
            raise InputError(f"Fine-tuning reads no excerpts. Raise {option('max_length')}.")
        if fine_tune and not encoder:
            raise InputError(f"{option('fine_tune')} needs an {option('encoder')}.")
        return cls(
            given=given,
            model=model,
            factory=factory,
            preset=preset,
            transductive=bool(preset if given["transductive"] is None else given["transductive"]),
            val_size=given["val_size"],
            topics=given["topics"],
            seed=given["seed"],
            device=given["device"],
            graph_options=given["graph_options"] or {},
            model_options=given["model_options"] or {},
            encoder=encoder,
            encoder_options=encoder_options,
            fine_tuning=FineTuning(**tuning) if fine_tune else None,
        )

    @cached_property
    def torch_device(self) -> torch.device:
        """The device, which is chosen when first needed: the default model predicts without one."""
        from tg_textgraph.ops.device import choose_device

        return choose_device(self.device)

    def load_encoder(self, saved: Mapping[str, Any] | None = None) -> Encoder | None:
        """Return the encoder, if one is named. ``saved`` is what a saved model recorded of it."""
        if self.encoder is None:
            if self.encoder_options or saved:
                raise InputError("There are options for an encoder, but no encoder is named.")
            return None
        from tg_textgraph.encoders import load_encoder

        options = {"excerpts": not self.fine_tuning, **self.encoder_options}
        if saved:
            options["saved"] = saved
        encoder = load_encoder(self.encoder, self.device, **options)
        if self.fine_tuning and not hasattr(encoder, "model"):
            raise InputError("A file of word vectors cannot be fine-tuned. Name a model instead.")
        return encoder


def resolve(model: Any) -> tuple[str, Factory | None]:
    """Return a model's name and, if the model is the user's own, its factory."""
    if callable(model):
        function = getattr(model, "func", model)  # A partial has the name of its function.
        return getattr(function, "__name__", type(model).__name__), model
    if not isinstance(model, str) or (model not in MODELS and ":" not in model):
        raise InputError(
            f"model must be one of {listing(MODELS, 30)}, or a factory of your own, given as a "
            f"function or as module:function, not {model!r:.60}."
        )
    try:
        return model, None if model in MODELS else _import_factory(model)
    except (ImportError, AttributeError, ValueError, OSError) as error:
        raise InputError(f"Cannot import the factory {model}: {error}.") from error


def _import_factory(name: str) -> Factory:
    """Import ``MODULE:FACTORY`` or ``FILE.py:FACTORY``. A file's module is named after its path."""
    module, _, factory = name.rpartition(":")
    if not module.endswith(".py"):
        return pkgutil.resolve_name(name)
    path = str(Path(module).expanduser().resolve())
    if path not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(path, path)
        sys.modules[path] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[path])
        except BaseException:
            del sys.modules[path]
            raise
    return getattr(sys.modules[path], factory)
