"""The package's exceptions, the checks that raise them, and helpers for their messages."""

import math
import warnings
from collections.abc import Collection, Iterable
from dataclasses import fields
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """Raised when a file, value or option cannot be used.

    The message gives the cause and the remedy.
    """


class NoWordsError(InputError):
    """Raised when no word of the texts is left for the graph.

    Tuning catches it, because it can happen in some folds of a tiny corpus.
    """


class DamagedError(InputError):
    """Raised when the parts of a stored state are inconsistent."""


class UnknownOptionError(InputError):
    """Raised when a model does not take an option.

    A comparison catches it, because another of its models may take the option.
    """


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether the error says that the memory of the CPU or of a GPU ran out."""
    signs = "can't allocate memory", "out of memory", "not enough memory", "bad_alloc"
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, to quote as the cause in a message of ours."""
    return str(error).strip().partition("\n")[0]


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Return the first few values, quoted for a message, and a count of the others."""
    quoted = [text if len(text := repr(value)) <= 60 else f"{text[:57]}..." for value in values]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def option(name: str, value: object = None) -> str:
    """Return an option as both a Python argument and a flag: ``top_k=5 (--top-k 5)``."""
    flag = name.replace("_", "-")
    if value is None or value is False:
        return f"{name} (--{flag})" if value is None else f"{name}=False (--no-{flag})"
    return f"{name}={value} (--{flag} {value})"


def warn_of_wordless(wordless: int, documents: int) -> None:
    if wordless:
        warnings.warn(
            f"{wordless} of {documents} documents have no usable word: they are empty, or hold "
            "only words outside the vocabulary. They keep their rows.",
            stacklevel=3,
        )


def check_options(model: str, options: Iterable[str], *owners: Any, more: Any = ()) -> None:
    """Raise an error if an option is neither a field of the ``owners`` nor in ``more``."""
    known = {*more, *(field.name for owner in owners for field in fields(owner))}
    known -= {"model", "seed", "topics"}
    if unknown := [name for name in options if name not in known]:
        raise UnknownOptionError(
            f"The model {model} takes no option {listing(unknown)} here. Choose another model, or "
            f"among these: {', '.join(sorted(known))}."
        )


def without_effect(name: str, condition: str) -> UnknownOptionError:
    """Return the error for an option that would be ignored under the given ``condition``."""
    return UnknownOptionError(f"{option(name)} has no effect {condition}. Leave it out.")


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


def is_list_of(values: object, *types: type) -> bool:
    return isinstance(values, list) and all(type(value) in types for value in values)


def check_stored(**parts: object) -> None:
    """Raise :class:`DamagedError` if any argument is false.

    Each keyword names a part of a stored state, and its value says whether that part is valid.
    """
    if wrong := [name.replace("_", " ") for name, right in parts.items() if not right]:
        raise DamagedError(f"its {wrong[0]} are of the wrong type or number")
