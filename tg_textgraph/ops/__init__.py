"""Sparse products and normalisation on CPU and CUDA, independent of any text handling."""

from typing import TYPE_CHECKING

from tg_textgraph._lazy import on_first_use

if TYPE_CHECKING:
    from tg_textgraph.ops.preparation import prepared
    from tg_textgraph.ops.product import neighbour_sum

__all__ = ["neighbour_sum", "prepared"]
__getattr__, __dir__ = on_first_use(__name__, neighbour_sum="product", prepared="preparation")
