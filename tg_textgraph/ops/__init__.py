"""Sparse products and normalisation, on CPU and CUDA. Nothing here knows of text."""

from tg_textgraph.ops.product import neighbour_sum

__all__ = ["neighbour_sum"]
