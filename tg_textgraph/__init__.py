"""Text graphs for PyTorch Geometric.

Importing this package is cheap: torch loads with the subpackages that need it.
"""

from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError

if TYPE_CHECKING:
    from tg_textgraph.classify.estimator import TextGraphClassifier

__version__ = "0.1.0"
__all__ = ["InputError", "TextGraphClassifier", "__version__"]


def __getattr__(name: str) -> Any:
    if name != "TextGraphClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tg_textgraph.classify.estimator import TextGraphClassifier

    return TextGraphClassifier
