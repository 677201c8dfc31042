"""Text graphs for PyTorch Geometric.

Importing this package is cheap: torch loads with the subpackages that need it.
"""

from tg_textgraph._errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]
