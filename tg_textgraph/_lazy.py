"""Lazy imports, so that programs which do not need torch do not wait seconds for it."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def on_first_use(package: str, **modules: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return a ``__getattr__`` and a ``__dir__`` that import a package's names on first use.

    ``modules`` maps each name to the submodule that defines it.
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find, lambda: sorted({*vars(sys.modules[package]), *modules})


def outside_inference_mode(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Return the function wrapped in ``torch.inference_mode(False)``, without importing torch.

    If torch has not been imported, inference mode cannot be on, and the function runs as it is.
    """

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if (torch := sys.modules.get("torch")) is None:
            return function(*arguments, **keywords)
        with torch.inference_mode(False):
            return function(*arguments, **keywords)

    return call
