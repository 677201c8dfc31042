"""Text graphs for PyTorch Geometric.

Importing this package is cheap: torch loads with the subpackages that need it.
"""

from typing import TYPE_CHECKING

from tg_textgraph._errors import InputError
from tg_textgraph._lazy import on_first_use
from tg_textgraph._version import __version__

if TYPE_CHECKING:
    from tg_textgraph.classify.estimator import TextGraphClassifier

__all__ = ["InputError", "TextGraphClassifier", "__version__"]
__getattr__, __dir__ = on_first_use(__name__, TextGraphClassifier="classify.estimator")
