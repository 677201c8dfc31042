"""The package's exception, and the checks that raise it."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """A file, value or option cannot be used. The message gives the cause and the remedy."""


class NoWordsError(InputError):
    """The texts leave a graph no word. Tuning expects this of some folds of a tiny corpus."""


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values for a message, and count the rest."""
    quoted = [text if len(text := repr(value)) <= 60 else f"{text[:57]}..." for value in values]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {listing(choices, 30)}, not {value!r}.")


def check_integer(name: str, value: object, low: int, high: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < low or (high is not None and int(value) > high):  # type: ignore[call-overload]
        bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def check_share(name: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}.")


def check_seed(seed: object) -> None:
    check_integer("seed", seed, 0, 2**32 - 1)
