"""Telling a damaged model from the other causes of an error in loading it."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tg_textgraph._errors import DamagedError, InputError
from tg_textgraph._files import StrPath

# The errors that a missing key, or a value of the wrong type or size, leads to. torch also raises
# RuntimeError when memory or a GPU fails, so readers check the sizes before torch sees them.
_SIGNS = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
# The packages that the stored values are passed to.
_READERS = {"tg_textgraph", "numpy", "pandas", "scipy", "sklearn", "torch", "torch_geometric"}


@contextmanager
def reporting_damage(folder: StrPath) -> Iterator[None]:
    """Report an error that the stored values caused as damage, and let any other through."""
    try:
        yield
    except DamagedError as error:
        raise InputError(f"The model.json in {folder} is damaged: {error}.") from error
    except InputError:
        raise
    except _SIGNS as error:
        if _arose_elsewhere(error):
            raise
        raise InputError(f"The model.json in {folder} is damaged: {error!r:.200}.") from error


def _arose_elsewhere(error: Exception) -> bool:
    """Return whether the error came through other code, such as a user's factory or an encoder."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = {frame.f_globals.get("__name__", "") for frame, _ in frames}
    packages = {
        module.partition(".")[0] for module in modules if not module.startswith("namedtuple")
    }
    return bool(packages - _READERS - sys.stdlib_module_names - {""})
