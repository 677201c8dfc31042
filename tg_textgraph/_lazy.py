"""Keeping torch out of the programs that can do without it, since it takes seconds to import."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def on_first_use(package: str, **modules: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A package's ``__getattr__`` and ``__dir__``. ``modules`` has the module of each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find, lambda: sorted({*vars(sys.modules[package]), *modules})


def outside_inference_mode(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As ``torch.inference_mode(False)``. A caller that has not imported torch is not in it."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if (torch := sys.modules.get("torch")) is None:
            return function(*arguments, **keywords)
        with torch.inference_mode(False):
            return function(*arguments, **keywords)

    return call
