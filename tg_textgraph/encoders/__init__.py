"""Hugging Face encoders: loading, pooling, and the cache of their vectors."""

from tg_textgraph.encoders.documents import load_encoder

__all__ = ["load_encoder"]
