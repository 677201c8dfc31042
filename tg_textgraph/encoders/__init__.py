"""Hugging Face encoders: loading, pooling, and the cache of their vectors."""
